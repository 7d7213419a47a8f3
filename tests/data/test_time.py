"""With `data.time_column`, cuts follow time."""

import os
import random
from datetime import datetime
from pathlib import Path

import pytest

from nnexp.data.diagnostics import diagnose
from nnexp.data.settings import DataSettings
from nnexp.data.times import parse_times
from nnexp.errors import NnexpError
from tests.support import load_dataset


@pytest.fixture
def timed(save):
    """Write a shuffled file with an example for each of these times."""

    def write(times, name="a.csv"):
        rows = [f"{name} {i},{i % 2},{time},u{i % 7}\n" for i, time in enumerate(times)]
        random.Random(0).shuffle(rows)
        return str(save(name, "text,label,when,author\n" + "".join(rows)))

    return write


def load(train, **values):
    return load_dataset(DataSettings(train=train, time_column="when", **values))


def spans(dataset):
    splits = (split for split in (dataset.train, dataset.dev, dataset.test) if split)
    return [(min(map(int, split.times)), max(map(int, split.times))) for split in splits]


def test_train_comes_first_then_dev_then_test_and_ties_stay_together(timed):
    dataset = load(timed([*range(1, 101)] * 3))
    assert spans(dataset) == [(1, 72), (73, 80), (81, 100)]
    assert diagnose(dataset)["warnings"] == []


def test_each_fold_tests_a_later_period_than_it_trains_on(timed):
    path = timed([*range(1, 41)] * 2)
    folds = [load(path, folds=3, fold=fold) for fold in range(3)]
    assert list(map(spans, folds)) == [
        [(1, 9), (10, 10), (11, 20)],
        [(1, 18), (19, 20), (21, 30)],
        [(1, 27), (28, 30), (31, 40)],
    ]
    at_random = load_dataset(DataSettings(train=path, folds=3, fold=0))
    assert len({fold.fingerprint for fold in folds}) == 1
    assert folds[0].fingerprint != at_random.fingerprint
    assert not {*folds[0].split_keys["test"]} & {*at_random.split_keys["test"]}


def test_every_split_gets_a_time_however_uneven_they_are_or_the_error_says_why(timed):
    path = timed([1] * 90 + [2, 3, 4])
    assert spans(load(path, folds=2, fold=0)) == [(1, 1), (2, 2), (3, 3)]
    assert spans(load(path, folds=3, fold=0, dev_fraction=0)) == [(1, 1), (2, 2)]
    with pytest.raises(NnexpError, match=r"4 distinct times, too few to cut 3 folds"):
        load(path, folds=3, fold=0)
    with pytest.raises(NnexpError, match=r"1 distinct time, too few to cut a test split"):
        load(timed([2015] * 20))


def test_time_overrules_groups_and_a_warning_says_so(timed):
    path = timed(range(100))
    grouped = load(path, group_column="author")
    assert spans(grouped) == spans(load(path))
    assert "test: 20 of its 20 examples are of groups" in " ".join(diagnose(grouped)["warnings"])


def test_a_given_split_is_kept_and_warned_of_if_it_is_not_later(timed, save):
    train = timed(range(100))
    dataset = load(train, test=timed(range(85, 105), "b.csv"))
    assert spans(dataset) == [(0, 89), (90, 99), (85, 104)]
    [warning] = diagnose(dataset)["warnings"]
    assert warning.startswith("test: 4 of its 20 examples are earlier")
    timeless = save("c.csv", "text,label\nx,0\ny,1\n")
    assert len(load(train, test=str(timeless)).test) == 2


@pytest.mark.parametrize(
    "in_order",
    [
        ["-5", "9", "10", "10.5"],
        ["2015-02-24 12:00:00 +0100", "2015-02-24 11:30", "2015-02-24T04:00-08:00"],
        ["13/02/2015", "2015-03-04", "01/04/2015", "2.5.2015"],
        ["2/13/15 9:00", "2/13/15 1:00 PM", "3/1/15"],
        ["Tue Feb 24 11:35:52 +0000 2015", "1 April 2015"],
        ["13/02/2015", "20/03/2015", "2015-04-03 11:00 PM"],
        ["31/12/69", "24/02/99", "01/03/01"],
        ["3-Mar-70", "24-Feb-15"],
        ["24.02.15", "01.03.15"],
        ["11/2014", "2015-02", "March 2015"],
        ["2015.2", "2015.10"],
        ["24022015", "01032015"],
        ["400000000000", "700000000000"],
    ],
)
def test_times_are_ordered_by_what_they_mean(in_order):
    times = parse_times(in_order, str)
    assert times == sorted(set(times))


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["3/4/2015", "5/6/2015"], "day-first or month-first. Write every date with its year"),
        (["13/4/2015", "4/13/2015"], "day-first or month-first"),
        (["15-02-24", "15-03-01"], "day-first or month-first"),
        (["15/02/01", "16/03/01"], "day-first or month-first"),
        (["03 04 2015", "05 06 2015"], "day-first or month-first"),
        (["Feb-15", "Mar-14"], "has no clear year"),
        (["11:35", "12:00"], "has no clear year"),
        (["2015-01-01 11:35 XYZ"], "whose time zone, XYZ, is unknown"),
        (["2015-01-01", ""], r"a\.csv: line \d has no time"),
        (["2015-01-01", "now"], "'now' as its time"),
        (["2015-01-01", "2015-02-30"], "'2015-02-30', which is no date"),
    ],
)
def test_a_time_in_doubt_is_refused(timed, times, message):
    with pytest.raises(NnexpError, match=message):
        load(timed(times))


@pytest.mark.parametrize(
    "written",
    [
        "2015-02-24 11:35 PST",
        "Tue Feb 24 14:35:00 EST 2015",
        "Tue, 24 Feb 2015 11:35:00 -0800 (PST)",
        "Tue Feb 24 2015 11:35:00 GMT-0800 (Pacific Standard Time)",
        "2015-02-24 20:35 GMT+1",
        "2015-02-24T20:35+01:00[Europe/Paris]",
        "February 24th, 2015 at 7:35 p.m.",
        "7:35 PM - 24 Feb 15",
        "24/Feb/2015:19:35:00 +0000",
        "02 24, 2015 19:35",
        "2015年2月24日 19:35",
        "1424806500",
        "1424806500000",
    ],
)
def test_one_moment_is_the_same_however_it_is_written(written):
    assert parse_times([written], str) == [1424806500]
    assert parse_times([written, "2015-02-24 19:35"], str) == [1424806500] * 2


def test_dates_of_a_workbook_and_of_parquet_are_read(tmp_path):
    import pandas as pd

    days = pd.date_range("2015-01-01", periods=50, freq="12h")[::-1]
    table = pd.DataFrame({"text": [f"t{i}" for i in range(50)], "label": [0, 1] * 25, "when": days})
    table.to_excel(tmp_path / "a.xlsx", index=False)
    table.assign(when=days.tz_localize("Asia/Tokyo")).to_parquet(tmp_path / "a.parquet")
    for name in "a.xlsx", "a.parquet":
        assert load(str(tmp_path / name)).test.texts == tuple(f"t{i}" for i in range(10))


def test_the_airline_tweets_are_tested_on_the_latest():
    tweets = Path(os.environ.get("NNEXP_DATA_DIR", ""), "airline", "tweets.csv")
    if not tweets.exists():
        pytest.skip("NNEXP_DATA_DIR has no airline/tweets.csv")
    columns = {"label_column": "airline_sentiment", "time_column": "tweet_created"}
    dataset = load_dataset(DataSettings(train=str(tweets), **columns))
    train, dev, test = (
        [datetime.strptime(time, "%Y-%m-%d %H:%M:%S %z") for time in split.times]
        for split in (dataset.train, dataset.dev, dataset.test)
    )
    assert max(train) < min(dev) < max(dev) < min(test)
    assert len(test) / len(train + dev + test) == pytest.approx(0.2, abs=0.001)
