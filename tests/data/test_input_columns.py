"""A model reads the columns that it was trained on, or refuses, in a file and in memory alike."""

import pandas as pd
import pytest

from nnexp.data.frames import as_inputs
from nnexp.data.options import ReadOptions
from nnexp.data.reading import stream_batches
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from tests.support import load_dataset

NEWS = pd.DataFrame({"headline": [f"h{i}" for i in range(20)], "label": ["a", "b"] * 10})


def remembered(frame, **keys):
    return load_dataset(DataSettings(text_column="headline", **keys), {"train": frame}).columns


@pytest.fixture(params=["frame", "CSV", "JSON Lines"])
def read(request, save):
    """Read one row, in which each column holds its own name in capitals."""

    def read(names, columns):
        frame = pd.DataFrame([{name: name.upper() for name in names}])
        if request.param == "frame":
            return as_inputs(frame, columns, pairs="pair_column" in columns)[0]
        path = save("a.jsonl", frame.to_json(orient="records", lines=True))
        if request.param == "CSV":
            path = save("a.csv", frame.to_csv(index=False))
        return next(stream_batches(path, ReadOptions(), columns)).texts[0]

    return read


def test_its_own_column_comes_first(read):
    assert read(["text", "body", "Headline"], remembered(NEWS)) == "HEADLINE"


def test_a_column_with_another_usual_name_is_refused(read):
    with pytest.raises(NnexpError, match="'headline'"):
        read(["id", "body"], remembered(NEWS))


def test_so_is_another_second_text(read):
    with pytest.raises(NnexpError, match="'reply'"):
        read(["headline", "hypothesis"], remembered(NEWS.assign(reply="r"), pair_column="reply"))


def test_the_column_that_nnexp_writes_stands_in_with_a_warning(read, caplog):
    assert read(["id", "text"], remembered(NEWS)) == "TEXT"
    assert "no column 'headline', so 'text' is read" in caplog.text


@pytest.mark.parametrize("names", [["id", "text"], ["body"]])
def test_a_column_that_was_left_unread_in_training_never_stands_in(read, names):
    with pytest.raises(NnexpError, match="'headline'"):
        read(names, remembered(NEWS.assign(text="t", body="b")))


def test_the_flag_that_the_refusal_names_reads_the_file(save):
    path, columns = save("piped", "body,label\nx,a\n"), remembered(NEWS)
    with pytest.raises(NnexpError, match="--text-column"):
        next(stream_batches(path, ReadOptions(), columns))
    assert next(stream_batches(path, ReadOptions(text_column="body"), columns)).texts == ("x",)
