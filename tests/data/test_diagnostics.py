import pytest

from nnexp.data.diagnostics import diagnose
from nnexp.data.examples import Examples
from nnexp.data.loading import Dataset
from nnexp.data.settings import DataSettings
from nnexp.tasks import ONE_LABEL
from tests.support import load_dataset


def labelled(*labels, prefix="text"):
    return Examples(tuple(f"{prefix} {i}" for i in range(len(labels))), labels)


def found(train, test):
    return diagnose(Dataset("toy", ONE_LABEL, train, None, test, "0"))


def test_counts():
    train = Examples(("a b", "a  b", "a b", "c", ""), ("x", "y", "x", "x", "y"))
    report = found(train, Examples(("c", "d e f"), ("x", "y")))
    assert report["splits"]["train"] == {
        "examples": 5,
        "labels": {"x": 3, "y": 2},
        "words": {"min": 0, "median": 2, "max": 2},
        "duplicates": 2,
        "near_copies": 0,
        "conflicts": 1,
    }
    assert report["overlap"] == {"test": 1}
    for expected in "1 example with an empty", "1 text with conflicting", "2 duplicates", "overlap":
        assert expected in " ".join(report["warnings"])


@pytest.mark.parametrize(
    ("train", "test", "warning"),
    [
        (["ant", "bee", "cat"], ["bee", "cat", "dog"], "count as wrong: 'dog'"),
        (["ant", "bee", "cat"], ["bee", "cat", "dog"], "no examples of 'ant'"),
        (["Spam", "spam"], ["spam"], "'Spam' and 'spam' look alike"),
        (["1", "0"], ["1.0", "+1"], "'+1', '1' and '1.0' look alike"),
        (["pos", "pos.", "ｐｏｓ"], ["pos"], "'pos', 'pos.' and 'ｐｏｓ' look alike"),
        (['"a"', '"b"'], ['"a"'], "in quotes"),
        (list("abcdefghii"), ["a"], "columns swapped"),
        (["0,15", "3,27", "4"], ["4"], "data.multi_label=true"),
        (["a|b", "a", "b"], ["a"], "data.label_separator='|'"),
        (["['a', 'b']", "['b', 'c']"], ["a"], "look like sets"),
        (["yes", "no", "-"], ["no"], "data.relabel={-:null}"),
        (["\x1b[2J", "a"], ["a"], r"no examples of '\x1b[2J'"),
        (list("aaa"), ["a"], "only one class"),
        (list("aaab"), ["a"], "under 3 examples of 'b'"),
        (list("a" * 95 + "b" * 5), ["a"], "95% of the examples are 'a'"),
    ],
)
def test_warnings(train, test, warning):
    assert warning in " ".join(found(labelled(*train), labelled(*test, prefix="new"))["warnings"])


def test_sound_data_gets_no_warning():
    labels = ["c", "c++", "c#", "1", "-1", "very c", "Arts, crafts"] * 3
    assert found(labelled(*labels), labelled(*labels, prefix="new"))["warnings"] == []


def test_grading_on_train_is_warned_of_unless_by_design(corpus, load, tmp_path):
    assert diagnose(corpus("xor"))["warnings"] == []
    rows = [("a", "x"), ("b", "y")]
    by_mistake = load(rows, test=str(tmp_path / "train.labeled"), dev_fraction=0)
    [warning] = diagnose(by_mistake)["warnings"]
    assert warning.startswith("test: overlap with train, which has 2 of its 2 texts.")


def test_every_pair_of_splits_is_compared():
    train, held = labelled(*"ab" * 3), labelled(*"ab" * 3, prefix="new")
    report = diagnose(Dataset("toy", ONE_LABEL, train, held, held.take(range(6)), "0"))
    [leak] = report["leaks"]
    assert report["warnings"] == [leak]
    assert leak.startswith("test: overlap with dev, which has 6 of its 6 texts. One is 'new 0'.")
    assert "100%, so test scores may be too high" in leak


def test_a_slight_overlap_is_no_leak_and_case_hides_none(corpus):
    train = labelled(*"ab" * 50)
    slight = found(train, labelled(*"ab" * 50, prefix="new") + labelled("a", prefix="TEXT"))
    assert "1 of them differing only in case" in slight["warnings"][0]
    assert slight["leaks"] == diagnose(corpus("xor"))["leaks"] == []
    assert found(train, labelled("a", "b", prefix="TEXT"))["leaks"]


@pytest.mark.parametrize(("other", "warned"), [("sarcasm", True), ("user_id", False)])
def test_a_guessed_label_column_is_named(save, other, warned):
    rows = "".join(f"text {i},{i % 3},{i % 2}\n" for i in range(60))
    path = str(save("a.csv", f"text,{other},sentiment\n{rows}"))
    report = diagnose(load_dataset(DataSettings(train=path)))
    assert (report["columns"]["label"], report["guessed"]) == ("sentiment", ["label"])
    assert ("'sentiment', beside 'sarcasm'" in " ".join(report["warnings"])) == warned
    assert not diagnose(load_dataset(DataSettings(train=path, label_column=other)))["warnings"]


@pytest.mark.parametrize("key", ["split_column=split", "pair_column=sentence2"])
def test_a_telling_column_that_is_not_read(save, key):
    rows = "".join(f"text {i},{i % 2},x\n" for i in range(60))
    path = str(save("a.csv", f"text,label,{key.partition('=')[2]}\n{rows}"))
    assert f"data.{key}" in diagnose(load_dataset(DataSettings(train=path)))["warnings"][0]
