"""The same labelled data gives the same examples, or the same refusal, however it comes in.

Each seed makes up some data and its right labels. The libraries themselves then hold and save it.
"""

import random
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import pytest
from scipy.sparse import csr_matrix

from nnexp import Examples, NnexpError, TextClassifier, TextRegressor
from nnexp.data.files import read_splits
from nnexp.data.label_files import read_answers, read_gold
from nnexp.data.options import ReadOptions
from nnexp.data.settings import DataSettings
from nnexp.tasks import ONE_LABEL, REGRESSION, SEVERAL_LABELS, task_for

NAMES = ["food", "hand tool", "it's", 'a "b"', "café", "x, y", "(none)", "a\\b", "猫", "🙂", "007"]
ROWS, SPOILT = 12, 7  # A spoilt example is on row 7, which is line 8 under a header.
SEEDS = range(3)


@dataclass
class Case:
    task: str
    values: list  # as a user has them
    labels: list  # as nnexp must read them, or None if it must refuse them

    texts = [f" text number {i}" for i in range(ROWS)]

    @property
    def columns(self):
        return {"text": self.texts, "label": self.values}


def one_of(values, spell):
    def make(rng):
        chosen = rng.sample(values, min(3, len(values)))
        drawn = chosen + rng.choices(chosen, k=ROWS - len(chosen))
        return Case(ONE_LABEL, drawn, list(map(spell, drawn)))

    return make


def some_of(values):
    def make(rng):
        drawn = [rng.sample(values, size % 4) for size in range(1, ROWS + 1)]
        return Case(SEVERAL_LABELS, drawn, [tuple(sorted(map(str, row))) for row in drawn])

    return make


def indicators(width, kind):
    def make(rng):
        rows = np.eye(width, dtype=int).tolist()
        rows += [rng.choices([0, 1], k=width) for _ in range(ROWS - width)]
        labels = [tuple(sorted(map(str, np.flatnonzero(row)))) for row in rows]
        return Case(SEVERAL_LABELS, [list(map(kind, row)) for row in rows], labels)

    return make


def numbers(rng):
    drawn = [round(rng.uniform(-9, 9), rng.randrange(3)) * 10.0 ** (i % 3) for i in range(ROWS)]
    drawn = [round(number, 2) for number in drawn]
    return Case(REGRESSION, drawn, drawn)


def spoilt(make, spoil):
    def make_spoilt(rng):
        case = make(rng)
        case.values[SPOILT - 1] = spoil(case.values[SPOILT - 1])
        return Case(case.task, case.values, None)

    return make_spoilt


KINDS = {
    "names": one_of(NAMES, str),
    "numbered": one_of([-2, 0, 1, 2, 10], str),
    "lists of names": some_of(NAMES),
    "lists of numbers": some_of([0, 1, 2, 10]),
    "0/1 lists of two": indicators(2, int),
    "0/1 lists of eleven": indicators(11, int),
    "0/1 lists of floats": indicators(3, float),
    "0/1 lists of booleans": indicators(3, bool),
    "numbers": numbers,
    "a missing name": spoilt(one_of(NAMES, str), lambda _: None),
    "a missing class number": spoilt(one_of([1.0, 2.0], str), lambda _: np.nan),
    "a missing number": spoilt(numbers, lambda _: np.nan),
    "a gap in a 0/1 list": spoilt(indicators(3, float), lambda row: [np.nan, *row[1:]]),
    "a 2 in a 0/1 list": spoilt(indicators(3, int), lambda row: [2, *row[1:]]),
    "a short 0/1 list": spoilt(indicators(3, int), lambda row: row[1:]),
}


def saved(path, write, **options):
    write(path, **options)
    return path


def pandas_forms(case, folder):
    frame = pd.DataFrame(case.columns, index=range(ROWS, 0, -1))
    variants = {"as given": frame}
    if case.task.has_label_sets:
        variants["tuples"] = frame.assign(label=frame.label.map(tuple))
        variants["arrays"] = frame.assign(label=frame.label.map(np.array))
        variants["scalars"] = frame.assign(label=frame.label.map(lambda row: [*np.array(row)]))
        if case.labels and len(set(map(len, case.values))) > 1:
            variants["sets"] = frame.assign(label=frame.label.map(set))
            variants["frozen sets"] = frame.assign(label=frame.label.map(frozenset))
    else:
        variants["nullable"] = frame.convert_dtypes()
        variants["categories"] = frame.astype({"label": "category"})
    for name, variant in variants.items():
        yield name, variant
        yield f"{name} in CSV", saved(folder / f"{name}.csv", variant.to_csv)
    yield "records", frame.to_dict("records")
    yield "dict", frame.to_dict()
    yield "Arrow", pyarrow.Table.from_pandas(frame)
    yield "Parquet", saved(folder / "a.parquet", frame.to_parquet)
    yield "JSON", saved(folder / "a.json", frame.to_json, orient="records")
    yield "JSON Lines", saved(folder / "a.jsonl", frame.to_json, orient="records", lines=True)


def polars_forms(case, folder):
    frame = pl.DataFrame(case.columns)
    yield "frame", frame
    yield "lazy", frame.lazy()
    yield "Parquet", saved(folder / "a.parquet", frame.write_parquet)
    yield "JSON Lines", saved(folder / "a.jsonl", frame.write_ndjson)
    if not case.task.has_label_sets:
        yield "CSV", saved(folder / "a.csv", frame.write_csv)


def hugging_face_forms(case, folder):
    import datasets

    dataset = datasets.Dataset.from_dict(case.columns)
    yield "Dataset", dataset
    yield "batch", dataset[:]
    yield "stream", dataset.to_iterable_dataset()
    yield "pandas", dataset.to_pandas()
    yield "Parquet", saved(folder / "a.parquet", dataset.to_parquet)
    yield "JSON Lines", saved(folder / "a.jsonl", dataset.to_json)
    yield "CSV", saved(folder / "a.csv", dataset.to_csv)
    if case.task is ONE_LABEL and case.labels:
        encoded = dataset.class_encode_column("label")
        yield "ClassLabel", encoded
        yield "ClassLabel in Parquet", saved(folder / "b.parquet", encoded.to_parquet)


def columns_of(case):
    """Yield the labels as one column of each library, and as scikit-learn's matrices."""
    yield "list", case.values
    yield "tuple", tuple(case.values)
    yield "pandas", pd.Series(case.values, index=range(ROWS, 0, -1))
    yield "polars", pl.Series(case.values)
    yield "Arrow", pyarrow.chunked_array([case.values])
    if not case.task.has_label_sets or len(set(map(len, case.values))) == 1:
        yield "numpy", np.array(case.values)


def check(case, door, read):
    if case.labels is None:
        with pytest.raises(NnexpError, match=rf"(row|item|record|line) {SPOILT}|line {SPOILT + 1}"):
            pytest.fail(f"{door} gave {read()}")
    else:
        assert list(read()) == case.labels, door


def labels_to_train_on(task, form):
    is_file = hasattr(form, "is_file")
    settings = DataSettings(train=str(form) if is_file else None, task=task.name)
    given = {} if is_file else {"train": form}
    examples = read_splits(settings, task_for(settings), given)["train"].examples
    assert list(examples.texts) == [text.strip() for text in Case.texts]
    return examples.labels


@pytest.fixture
def offline(monkeypatch, tmp_path):
    # The hub's library reads its variables once, and later tests must not get these.
    with suppress(ImportError):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hugging-face"))
    for name in "HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY":
        monkeypatch.setenv(name, "1")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "forms", [pandas_forms, polars_forms, pytest.param(hugging_face_forms, marks=pytest.mark.full)]
)
@pytest.mark.usefixtures("offline")
def test_tables_and_their_files(tmp_path, forms, kind):
    for seed in SEEDS:
        case = KINDS[kind](random.Random(seed))
        options, classes = ReadOptions(task=case.task), case.task.classes(case.labels or [])
        (folder := tmp_path / str(seed)).mkdir()
        for door, form in forms(case, folder):
            check(case, door, lambda: labels_to_train_on(case.task, form))  # noqa: B023
            # In grading, polars' NaN is a class like any other, so that such an answer is wrong.
            is_nan = (forms, kind, door) == (polars_forms, "a missing class number", "CSV")
            if hasattr(form, "is_file") and not is_nan:
                check(case, door, lambda: read_gold(form, options).labels)  # noqa: B023
                check(case, door, lambda: read_answers(form, classes, {}, options).labels)  # noqa: B023


@pytest.mark.parametrize("kind", KINDS)
def test_examples(kind):
    def read(case, column):
        examples = Examples(tuple(case.texts), column)
        labels = labels_to_train_on(case.task, examples)
        assert case.task is REGRESSION or labels == examples.labels
        return labels

    for seed in SEEDS:
        case = KINDS[kind](random.Random(seed))
        for door, column in columns_of(case):
            check(case, door, lambda: read(case, column))  # noqa: B023


@pytest.mark.parametrize("kind", [kind for kind in KINDS if not kind.startswith("lists")])
def test_estimators(kind, monkeypatch):
    from nnexp import estimator
    from nnexp.models.majority import Majority

    def read(case, y):
        kind = TextRegressor if case.task is REGRESSION else TextClassifier
        kind(Majority, dev_fraction=0).fit(case.texts, y)
        return case.task.parse_labels(learnt.pop().labels, str)

    def fit(model, train, dev, refit_on):
        learnt.append(train)
        model.fit(train)

    learnt = []
    monkeypatch.setattr(estimator, "fit", fit)
    for seed in SEEDS:
        case = KINDS[kind](random.Random(seed))
        columns = dict(columns_of(case))
        if case.task.has_label_sets and case.labels:
            columns["sparse"] = csr_matrix(columns["numpy"])
        if case.task.has_label_sets and "numpy" in columns:
            columns["pandas frame"] = pd.DataFrame(columns["numpy"])
            columns["polars frame"] = pl.DataFrame(columns["numpy"])
        for door, y in columns.items():
            check(case, door, lambda: read(case, y))  # noqa: B023


@pytest.mark.full
@pytest.mark.usefixtures("offline")
class TestHuggingFace:
    @staticmethod
    def encoded(labels):
        import datasets

        columns = {"text": [f"text {i}" for i in range(len(labels))], "label": labels}
        return datasets.Dataset.from_dict(columns).class_encode_column("label")

    @pytest.mark.parametrize("task", [ONE_LABEL, REGRESSION])
    @pytest.mark.parametrize("labels", [[1, 2, 3], [*range(12)], [5, 10, 1]])
    def test_encoded_numbers_meet_plain_ones_in_either_split(self, task, labels):
        encoded = self.encoded(labels)
        frame = encoded.to_pandas().assign(label=labels)
        for train, test in (encoded, frame), (frame, encoded), (encoded, encoded):
            files = read_splits(DataSettings(), task, {"train": train, "test": test})
            for file in files.values():
                assert list(map(int, file.examples.labels)) == labels

    def test_a_frame_of_the_codes_is_read_as_codes(self):
        encoded = self.encoded([1, 2, 3])
        for train, test in (encoded, encoded.to_pandas()), (encoded.to_pandas(), encoded):
            files = read_splits(DataSettings(), ONE_LABEL, {"train": train, "test": test})
            assert files["train"].examples.labels == files["test"].examples.labels

    def test_labels_that_could_be_codes_or_names_are_names_with_a_warning(self, caplog):
        given = {"train": self.encoded([1, 2, 3]), "test": {"text": [*"xy"], "label": [1, 2]}}
        assert read_splits(DataSettings(), ONE_LABEL, given)["test"].examples.labels == ("1", "2")
        assert "read as the names" in caplog.text

    def test_a_dataset_dict_brings_its_splits(self, here):
        import datasets

        import nnexp

        sizes = {"train": 10, "validation": 3, "test": 4}
        splits = datasets.DatasetDict(
            {name: self.encoded(["a"] * size + ["b"]) for name, size in sizes.items()}
        )
        result = nnexp.train("model=majority", train=splits)
        assert (result.scores["dev/accuracy"], result.scores["test/accuracy"]) == (3 / 4, 4 / 5)
        with pytest.raises(NnexpError, match="holds the splits"):
            result.model.predict(splits)
