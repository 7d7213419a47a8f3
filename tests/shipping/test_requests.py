"""Requests go through the code of MLflow's own server. test_serving has it over HTTP."""

import json
import subprocess
import sys

import mlflow.pyfunc
import pandas
import pytest
from mlflow import MlflowException
from mlflow.pyfunc import scoring_server

from nnexp.data.examples import Examples
from nnexp.models.folder import save_model
from nnexp.models.toy_data import paired, rated, tagged, topics
from nnexp.tracking.packaging import add_mlflow_flavor
from tests.support import configured

TEXTS, LABELS = ["c1x1 c1x2", "c0x1 c0x2"], ["c1", "c0"]
IDS = TEXTS[::-1]  # a model that read these would get both wrong


def served(folder, examples, keys=("model=naive_bayes",), **columns):
    model = configured(*keys).fit(examples, examples)
    model.text_columns = columns
    save_model(model, folder)
    add_mlflow_flavor(folder, model)
    return mlflow.pyfunc.load_model(str(folder))


def post(model, body):
    kind = "text/csv" if isinstance(body, str) else "application/json"
    data = body if isinstance(body, str) else json.dumps(body)
    answer = scoring_server.invocations(
        data.encode(), kind, model, model.metadata.get_input_schema()
    )
    return json.loads(answer.response)["predictions"]


def forms(columns):
    frame = pandas.DataFrame(columns)
    records = frame.to_dict("records")
    return [
        frame.to_csv(index=False),
        frame.to_csv(index=False, sep=";"),
        {"dataframe_records": records},
        {"dataframe_split": frame.to_dict("split")},
        {"inputs": records},
        {"inputs": columns},
        {"instances": records},
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("model")


@pytest.fixture(scope="module")
def model(folder):
    odd = Examples(["007", "null", "NA", "1.50", "TRUE"] * 5, ["odd"] * 25)
    return served(folder, topics(90) + odd, text_column="said", other_columns=["note"])


@pytest.mark.parametrize(
    "columns",
    [
        {"id": IDS, "text": TEXTS},
        {"text": IDS, "said": TEXTS},
        {"anything": TEXTS},
    ],
)
def test_the_texts_are_found_in_a_table_of_any_form(model, columns):
    for body in forms(columns):
        assert post(model, body) == LABELS, body
    assert model.predict(pandas.DataFrame(columns, index=["x", "y"])) == LABELS


def test_bare_texts(model):
    assert post(model, {"inputs": TEXTS}) == model.predict(TEXTS) == LABELS
    assert post(model, {"inputs": [[text] for text in TEXTS]}) == LABELS
    assert post(model, {"inputs": TEXTS[0]}) == model.predict(TEXTS[0]) == LABELS[:1]
    assert post(model, {"inputs": {"id": IDS[0], "text": TEXTS[0]}}) == LABELS[:1]
    assert post(model, {"inputs": []}) == []
    assert post(model, {"inputs": [None]}) == post(model, {"inputs": [""]})


@pytest.mark.parametrize("texts", [["007", "1.50"], ["null", "NA"], ["TRUE", "TRUE"]])
def test_a_csv_cell_is_the_text_that_was_sent(model, texts):
    for columns in {"id": IDS, "text": texts}, {"anything": texts}:
        assert post(model, forms(columns)[0]) == ["odd", "odd"] != model.predict(["7", ""])


@pytest.mark.parametrize(
    "body",
    [
        *forms({"id": IDS, "other": TEXTS}),
        *forms({"id": IDS, "message": TEXTS}),
        *forms({"note": TEXTS}),
        "text\nc0x1, c1x1\nc1x1, c0x1\n",
        {"dataframe_records": [{"id": "a", "text": "b"}, {"id": "c"}]},
        {"dataframe_records": [{"id": "c"}, {"id": "a", "text": "b"}]},
        {"inputs": [TEXTS, TEXTS]},
    ],
)
def test_a_request_that_predict_would_refuse_gets_status_400_and_the_cause(model, body):
    with pytest.raises(MlflowException, match=r"column|cells where|the key|pairs") as refusal:
        post(model, body)
    assert refusal.value.get_http_status_code() == 400
    assert "unexpected error" not in refusal.value.message


def test_scores_come_on_request(model):
    answers = post(model, {"inputs": TEXTS, "params": {"scores": True}})
    assert [max(a["scores"], key=a["scores"].get) for a in answers] == LABELS
    assert [a["label"] for a in answers] == LABELS
    assert sum(answers[0]["scores"].values()) == pytest.approx(1)


def test_pairs(tmp_path):
    model = served(tmp_path, paired(90), text_column="a", pair_column="b")
    pairs = {"inputs": [*map(list, zip(IDS, TEXTS, strict=True))]}
    for body in [pairs, *forms({"id": IDS, "b": TEXTS, "a": IDS})]:
        assert post(model, body) == LABELS, body
    for body in [{"inputs": TEXTS}, *forms({"a": TEXTS})]:
        with pytest.raises(MlflowException, match="pair"):
            post(model, body)


def test_several_labels(tmp_path):
    model = served(tmp_path, tagged(150))
    texts = ["w1 w2 w3 w4 c0x1 c0x2 c1x1 c1x2", "w1 w2 w3 w4 c1x1 c1x2"]
    assert model.predict(texts) == post(model, {"inputs": texts}) == [["c0", "c1"], ["c1"]]


@pytest.fixture(scope="module")
def rater(tmp_path_factory):
    """A served regressor that adds 20 for the plan 007."""
    toy, plans = rated(90), ["007", "7", ""] * 30
    labels = [float(y) + 20 * (plan == "007") for y, plan in zip(toy.labels, plans, strict=True)]
    examples = Examples(
        toy.texts, labels, features={"plan": plans, "age": range(90)}, task="regression"
    )
    keys = "model=ridge", "data.task=regression"
    return served(tmp_path_factory.mktemp("rater"), examples, keys)


def test_a_regressor_reads_its_feature_columns_in_any_form(rater):
    columns = {"age": [30, 30, 45], "text": [TEXTS[0]] * 3, "plan": ["007", "7", "new"]}
    expected = rater.predict(columns)
    assert expected[0] - expected[1] == pytest.approx(20, abs=2)
    for body in forms(columns):
        assert post(rater, body) == expected, body
    assert rater.metadata.get_output_schema().input_types()[0].name == "double"


def test_a_missing_value_is_a_blank_cell_or_null(rater):
    records = [{"text": "c1x1", "plan": None, "age": None}, {"text": "a", "plan": "7", "age": 3}]
    expected = post(rater, "text,plan,age\nc1x1,,\na,7,3\n")
    assert post(rater, {"dataframe_records": records}) == expected
    assert post(rater, {"inputs": records}) == expected


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        *((body, "'age'") for body in forms({"text": TEXTS, "plan": ["7", "7"]})),
        ({"inputs": TEXTS}, "'plan' and 'age'"),
        ("text\nc1x1\n", "'plan'"),
        ("text,plan,age\nc1x1,7,old\n", "'age' has 'old'"),
        ({"inputs": TEXTS, "params": {"scores": True}}, "Leave out the parameter scores"),
    ],
)
def test_a_regressor_refuses_what_it_cannot_answer(rater, body, cause):
    with pytest.raises(MlflowException, match=cause) as refusal:
        post(rater, body)
    assert refusal.value.get_http_status_code() == 400


def test_the_folder_has_all_of_nnexp_that_serving_imports(model, folder):
    script = f"""if True:
        import sys
        sys.path.insert(0, "code/source.zip")
        from nnexp.data import reading
        from nnexp.models import ensemble, folder
        print(reading.__file__, folder.load_model(folder.Path()).predict({TEXTS}))
    """
    said = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True
    )
    assert said.stdout == f"code/source.zip/nnexp/data/reading.py {LABELS}\n", said.stderr
