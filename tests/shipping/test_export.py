import json
import tarfile

import mlflow
import pytest
from sklearn.metrics import precision_score, recall_score

import nnexp
from nnexp.errors import NnexpError
from nnexp.models.toy_data import skewed, tagged, topics
from tests.support import ROOT, as_labeled

pytestmark = pytest.mark.full


@pytest.fixture
def trained(here):
    here.write("all.labeled", as_labeled(skewed(700, 300)))
    return nnexp.train("model=naive_bayes", "data.dev_fraction=0.3", train="all.labeled")


def card_of(folder):
    return (folder / "README.md").read_text("utf-8")


def test_an_export_is_the_stored_model_with_a_card(trained, command, here):
    (here.folder / "all.labeled").unlink()
    said = command("export", "latest", "-o", "deep/out")
    out, accuracy = here.folder / "deep" / "out", f"{100 * trained.scores['test/accuracy']:.1f}"
    with here.store.artifact(here.runs()[0], "model/weights.safetensors") as weights:
        assert (out / weights.name).read_bytes() == weights.read_bytes()
    [cell] = nnexp.table().to_dict("records")
    ends = f"{100 * cell['ci_low']:.1f}–{100 * cell['ci_high']:.1f}"
    assert f"{accuracy}  " in said
    assert f"| accuracy (%) | {accuracy} | {ends} |" in " ".join(card_of(out).split())
    for fact in trained.run_id, "tested on 200", " MB", " ms for one", "mlflow models serve":
        assert fact in card_of(out)
    assert "--trust-code" not in card_of(out)


def test_a_threshold_holds_wherever_the_model_is_used(trained, command, here, caplog):
    said = command("export", "latest", "-o", "out", "--precision", "rare=0.7")
    test = here.store.predictions(here.runs()[0], "test")
    answers = nnexp.load("out").predict(test.text)
    assert answers != trained.model.predict(test.text) == nnexp.load("latest").predict(test.text)
    assert answers == mlflow.pyfunc.load_model("out").predict(list(test.text))
    assert answers == command("predict", "out", here.write("new", "\n".join(test.text))).split()
    scores = json.loads((here.folder / "out" / "export.json").read_text())["scores"]
    for name, reference in ("precision", precision_score), ("recall", recall_score):
        value, low, high = scores[f"{name}:rare"].values()
        assert low < value == pytest.approx(reference(test.gold, answers, pos_label="rare"))
        assert f"{100 * low:.1f}–{100 * high:.1f}" in said
    assert "too small to promise" in caplog.text
    assert "too small to promise" in card_of(here.folder / "out")


def test_all_data_learns_from_every_example_and_claims_no_score(trained, here):
    done = nnexp.export("latest", "out", all_data=True, precision={"rare": 0.6})
    whole = type(trained.model)(**dict(trained.model.settings)).fit(skewed(700, 300))
    model, texts = nnexp.load("out"), ["p q r", "s s s"]
    assert model.scores(texts) == pytest.approx(whole.scores(texts))
    assert model.calibration.sharpness == trained.model.calibration.sharpness
    assert model.calibration.thresholds == {"rare": done.thresholds["rare"].probability}
    assert not done.scores
    for text in repr(done), card_of(here.folder / "out"):
        assert "all 1,000 labelled" in text
        assert "no test score" in text
        assert "accuracy" not in text


def test_one_of_several_labels_gets_a_threshold_and_the_others_keep_theirs(here):
    before = nnexp.train(train=tagged(300, 3)).model.calibration.thresholds
    done = nnexp.export("latest", "out", precision={"c1": 0.9})
    now = before | {"c1": done.thresholds["c1"].probability}
    assert nnexp.load(done).calibration.thresholds == now != before


def test_only_an_earlier_export_is_replaced_and_a_failure_leaves_it_whole(trained, here):
    def files():
        return {f: f.read_bytes() for f in here.folder.glob("*o*/**/*") if f.is_file()}

    nnexp.export("latest", "out")
    nnexp.export("latest", "out", precision={"rare": 0.6})
    here.write("other/README.md", "mine")
    before = files()
    for folder, precision, message in [
        ("other", {}, "neither empty nor an earlier export"),
        ("all.labeled", {}, "is a file"),
        ("all.labeled/in", {}, "Cannot write"),
        ("out", {"rar": 0.5}, "Did you mean rare"),
    ]:
        with pytest.raises(NnexpError, match=message):
            nnexp.export("latest", folder, precision=precision)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("nnexp.shipping.export.card", lambda *_: 1 / 0)
        nnexp.export("latest", "out")
    assert files() == before
    here.write("out/notes.txt", "mine")
    with pytest.raises(NnexpError, match=r"notes\.txt"):
        nnexp.export("latest", "out")


def test_the_card_keeps_names_as_text(here):
    data = topics(80)
    labels = [label.replace("c0", "<b>[x](y)|\x1b") for label in data.labels]
    nnexp.train("model=naive_bayes", "data.name=<i>*", train=nnexp.Examples(data.texts, labels))
    done = nnexp.export("latest", "out", precision={labels[0]: 0.5})
    card = card_of(here.folder / "out")
    assert not any(markup in card for markup in ("<b>", "<i>", "[x]", ")|", "\x1b"))
    assert "\x1b" not in repr(done)
    with pytest.raises(NnexpError, match="table in memory"):
        nnexp.export("latest", "out", all_data=True)


def test_a_users_class_travels_with_the_folder(moody, command):
    command("train", "model=moody")
    expected = nnexp.load("latest", trust_code=True).predict(["a"])
    (moody.folder / "own_models.py").unlink()
    with pytest.raises(NnexpError, match="--trust-code"):
        command("export", "latest", "-o", "out")
    command("export", "latest", "-o", "out", "--trust-code")
    assert moody.run("predict", "out", "--trust-code", stdin="a").stdout.split() == expected
    assert "--trust-code" in card_of(moody.folder / "out")


def test_the_folder_goes_into_mlflows_registry(trained, here, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", here.store.uri)
    nnexp.export("latest", "out")
    version = mlflow.register_model((here.folder / "out").as_uri(), "filter").version
    registered = mlflow.pyfunc.load_model(f"models:/filter/{version}")
    texts = ["p p q", "s s r s s r s"]
    assert registered.predict(texts) == trained.model.predict(texts) == ["common", "rare"]


def test_a_run_of_format_1_gets_the_new_loader_and_says_what_it_cannot_do(here):
    stored = ROOT / "tests" / "stored" / "runs-1"
    with tarfile.open(stored / "store.tar.xz") as archive:
        archive.extractall(here.folder, filter="data")
    expected = json.loads((stored / "expected.json").read_text())
    runs = {cell["model"]: cell["run_ids"][0] for cell in expected["tables"]["mixed"]}
    run, goals = runs["ensemble"], {"1": 0.8}
    old, texts = nnexp.load(run), expected["texts"]
    assert "not calibrated" in nnexp.export(run, "out").warnings[-1]
    request = [{"id": "a1", "text": text} for text in texts]
    assert mlflow.pyfunc.load_model("out").predict(request) == old.predict(texts)
    assert nnexp.load("out").scores(texts) == pytest.approx(old.scores(texts))
    with pytest.raises(NnexpError, match="no class scores"):
        nnexp.export(run, "out", precision=goals)
    assert nnexp.export(runs["naive_bayes"], "out", all_data=True, precision=goals).thresholds
