"""Two data sets share a test key if they have the same test rows, and only then."""

import pandas as pd
import pytest

from nnexp.data.settings import DataSettings
from tests.support import load_dataset


def articles(topic="sport"):
    return pd.DataFrame(
        {
            "number": range(40),
            "headline": [f"a headline on {topic} {i}" for i in range(40)],
            "story": [f"a longer story on {topic} {i}" for i in range(40)],
            "label": ["a", "b"] * 20,
        }
    )


def keys(frame=None, **values):
    return set(load_dataset(DataSettings(**values), {"train": frame}).split_keys["test"])


def test_a_frame_is_recognized_after_it_gains_a_column():
    frame = articles()
    before = keys(frame, text_column="headline")
    frame["both"] = frame["headline"] + " " + frame["story"]
    assert before & keys(frame, text_column="both")


def test_naming_the_ids_changes_nothing(tmp_path):
    articles().to_csv(tmp_path / "a.csv", index=False)
    train = str(tmp_path / "a.csv")
    with_ids = keys(train=train, text_column="story", id_column="number")
    assert with_ids & keys(train=train, text_column="headline")


@pytest.mark.parametrize("ids", [None, "number"])
def test_the_same_ids_and_labels_are_not_the_same_rows(ids):
    values = {"text_column": "story", "id_column": ids}
    assert not keys(articles(), **values) & keys(articles("films"), **values)
