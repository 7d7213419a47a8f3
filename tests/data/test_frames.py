"""Data in memory is read as the same data in a file."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow
import pytest

from nnexp.data.examples import Examples, Pair
from nnexp.data.frames import as_inputs
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from tests.support import load_dataset

TEXTS = ["café", "", "1984"]
FRAME = pd.DataFrame({"post": [f" text {i}" for i in range(40)], "stars": [1.0, 2.0] * 20})
KEYS = {"text_column": "post", "label_column": "stars"}


class HubDataset:
    """What is used of a Hugging Face Dataset."""

    column_names = ["text", "label"]
    features = {"label": SimpleNamespace(names=["1", "2"])}

    def __getitem__(self, name):
        return {"text": list(FRAME.post), "label": [0, 1] * 20}[name]


@pytest.mark.parametrize(
    ("given", "keys"),
    [
        (FRAME, KEYS),
        (FRAME.astype({"stars": "category"}).set_axis(range(40, 0, -1)), KEYS),
        (FRAME.reindex(range(41)).convert_dtypes(), KEYS),
        (pyarrow.Table.from_pandas(FRAME), KEYS),
        (HubDataset(), {}),
        (Examples(FRAME.post, FRAME.stars.to_numpy()), KEYS),
    ],
)
def test_the_same_content_has_the_same_fingerprint(load, given, keys):
    from_file = load([(i % 2 + 1, f"text {i}") for i in range(40)])
    dataset = load_dataset(DataSettings(**keys), {"train": given, "dev": None})
    assert (dataset.fingerprint, dataset.test.ids) == (from_file.fingerprint, from_file.test.ids)
    assert dataset.dev_from_train


def test_pairs_and_sets_in_memory():
    train = Examples([("a", "b"), ["c", "d"]], [{"y", "x"}, []])
    test = pd.DataFrame({"text": ["e"], "pair": ["f"], "label": [np.array(["x"])]})
    settings = DataSettings(multi_label=True, pair_column="pair", dev_fraction=0)
    dataset = load_dataset(settings, {"train": train, "test": test})
    assert (dataset.train.labels, dataset.test.labels) == ((("x", "y"), ()), (("x",),))
    assert pickle.loads(pickle.dumps(dataset)).test.texts[0].second == "f"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (FRAME, "The train data: there is no text column among 'post' and 'stars'"),
        (pd.DataFrame({"text": ["x", "y"], "label": ["a", None]}), "no label on row 2"),
        (["x"], "give a pandas DataFrame"),
    ],
)
def test_unusable_training_data(given, message):
    with pytest.raises(NnexpError, match=message):
        load_dataset(DataSettings(), {"train": given})


@pytest.mark.parametrize(
    "given",
    [
        TEXTS,
        ("cafe\u0301 ", None, 1984),
        iter(TEXTS),
        np.array(TEXTS),
        np.array(TEXTS).reshape(3, 1),
        pd.Series(["café", pd.NA, "1984"], index=[5, 1, 0], dtype="string"),
        pd.DataFrame({0: ["café", np.nan, 1984.0]}),
        pd.DataFrame({"id": [1, 2, 3], "text": TEXTS}),
        pd.DataFrame({"text": [*"xyz"], "Post": TEXTS}),
        {"id": [1, 2, 3], "post": TEXTS},
        [{"id": 1, "text": text} for text in TEXTS],
        ({"post": text} for text in TEXTS),
    ],
)
def test_one_text_for_each_item_or_row(given):
    texts = as_inputs(given, {"text_column": "post"}, pairs=False)
    assert texts == tuple(TEXTS)
    assert as_inputs(texts, {}, pairs=False) is texts


@pytest.mark.parametrize(
    "given",
    [
        [("x", "y")],
        np.array([["x", "y"]]),
        pd.DataFrame([["x", "y"]]),
        pd.DataFrame({"b": ["y"], "a": ["x"]}),
        [{"id": 1, "text": "x", "pair": "y"}],
    ],
)
def test_pairs(given):
    texts = as_inputs(given, {"text_column": "a", "pair_column": "b"}, pairs=True)
    assert [(text.first, text.second) for text in texts] == [("x", "y")]
    assert as_inputs(texts, {}, pairs=True) is texts


@pytest.mark.parametrize(
    ("given", "pairs", "message"),
    [
        ("one text", False, r"\[text]"),
        (b"one text", False, "not a bytes"),
        (None, False, "list of texts"),
        ({"x", "y"}, False, "not a set"),
        (["x", b"y"], False, "item 2"),
        (pd.DataFrame({"id": [1], "words": ["x"]}), False, "Rename a column"),
        ([{"text": "x"}, {"id": 1}], False, "record 2"),
        ([("x", "y")], False, "single texts"),
        ([Pair("x", "y")], False, "single texts"),
        (["x", "y"], True, "pairs of texts"),
        (pd.DataFrame({"id": [1], "text": ["x"]}), True, "'text' and 'pair'"),
    ],
)
def test_what_is_not_texts(given, pairs, message):
    with pytest.raises(NnexpError, match=message):
        as_inputs(given, {}, pairs=pairs)


def test_examples_take_what_users_have():
    examples = Examples(pd.Series(["x", "y", "z"]), [np.int64(1), 2.0, True])
    assert examples == Examples(("x", "y", "z"), ("1", "2", "true"))
    assert Examples(examples.texts).texts == examples.texts


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (["x", "y"], ["a"], "2 texts but 1 labels"),
        (["x"], [None], "item 1 is missing"),
        ("xy", "ab", "not a str"),
        (FRAME, FRAME.stars, "one column"),
        (["x", ("y", "z")], ["a", "b"], "Some of the texts are pairs"),
    ],
)
def test_impossible_examples(texts, labels, message):
    with pytest.raises(NnexpError, match=message):
        Examples(texts, labels)
