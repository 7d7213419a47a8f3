import pytest

from nnexp.data.diagnostics import diagnose
from nnexp.data.examples import Dataset, Examples


def labelled(*labels, prefix="text"):
    return Examples(tuple(f"{prefix} {i}" for i in range(len(labels))), labels)


def found(train, test):
    return diagnose(Dataset("toy", "classification", train, None, test, "0"))


def test_counts():
    train = Examples(("a b", "a  b", "a b", "c", ""), ("x", "y", "x", "x", "y"))
    report = found(train, Examples(("c", "d e f"), ("x", "y")))
    assert report["splits"]["train"] == {
        "examples": 5,
        "labels": {"x": 3, "y": 2},
        "words": {"min": 0, "median": 2, "max": 2},
        "duplicates": 2,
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
        (list("aaa"), ["a"], "only one class"),
        (list("aaab"), ["a"], "under 3 examples of 'b'"),
        (list("a" * 95 + "b" * 5), ["a"], "95% of the examples are 'a'"),
    ],
)
def test_warnings(train, test, warning):
    assert warning in " ".join(found(labelled(*train), labelled(*test, prefix="new"))["warnings"])


def test_sound_data_gets_no_warning():
    labels = ["c", "c++", "c#", "1", "-1"] * 3
    assert found(labelled(*labels), labelled(*labels, prefix="new"))["warnings"] == []


def test_grading_on_train_is_warned_of_unless_by_design(corpus, load, tmp_path):
    assert diagnose(corpus("xor"))["warnings"] == []
    rows = [("a", "x"), ("b", "y")]
    by_mistake = load(rows, test=str(tmp_path / "train.labeled"), dev_fraction=0)
    assert diagnose(by_mistake)["warnings"] == [
        "test: overlap with train, which has 2 of its 2 texts."
    ]
