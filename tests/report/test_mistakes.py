import csv

from nnexp.report.chapter import chapters_of
from nnexp.report.mistakes import Mistakes, mistakes_of
from nnexp.tasks.one_label import NO_ANSWER, LabelPredictions
from nnexp.tasks.several_labels import LabelSetPredictions
from nnexp.tracking.run import Tag


def ids(examples):
    return [example.id for example in examples]


def places(first, last):
    return [f"#{place}" for place in range(first, last - 1, -1)]


def pairs_of(predictions):
    return [pair[:3] for pair in Mistakes({"model": predictions}).confused_pairs()]


def test_the_surest_mistakes_come_first(swept):
    (chapter,) = chapters_of(swept.store, swept.table())
    confident, disputed = mistakes_of(chapter).listings()
    missed = mistakes_of(chapter).label_errors()
    assert list(confident.examples[0].answers) == ["mlp"]
    assert ids(confident.examples) == places(200, 181)
    assert ids(disputed.examples) == places(190, 181)
    assert ids(missed.examples) == places(200, 191)


def test_the_recommended_row_is_set_against_an_outside_system(lab):
    lab.add("svm", 0.8, dev=0.8, size=20)
    lab.add("logreg", 0.7, dev=0.7, size=20)
    lab.add("ours", 0.9, dev=None, size=20, tags={Tag.ADDED: "true", Tag.NO_MODEL: "added"})
    (chapter,) = chapters_of(lab.store, lab.table())
    assert mistakes_of(chapter).listings()[1].title == "Where svm and ours disagree"


def test_a_recommended_outside_system_is_set_against_the_best_baseline(lab):
    added = {Tag.ADDED: "true", Tag.NO_MODEL: "added"}
    lab.add("svm", 0.6, dev=0.6, size=60)
    lab.add("ours", 0.9, dev=0.95, size=60, tags=added)
    lab.add("theirs", 0.8, dev=None, size=60, tags=added)
    (chapter,) = chapters_of(lab.store, lab.table())
    assert mistakes_of(chapter).listings()[1].title == "Where ours and svm disagree"


def test_the_commonest_confusion_has_examples_however_unsure_the_model_was():
    gold = [*(f"rare {i}" for i in range(40)), "city", "city"]
    predictions = LabelPredictions(gold, gold, ["state"] * 42, [0.99] * 40 + [0.3, 0.4])
    first, *others = Mistakes({"model": predictions}).confused_pairs()
    assert (*first[:3], ids(first.examples)) == ("city", "state", 2, ["#42", "#41"])
    assert len(others) == 9


def test_several_labels_are_missed_added_or_taken_for_others():
    gold, predicted = [("a", "b"), ("a",), ("a",), ()], [("a",), ("a", "c"), ("c",), ("c",)]
    predictions = LabelSetPredictions(["text"] * 4, gold, predicted)
    assert pairs_of(predictions) == [("", "c", 2), ("a", "c", 1), ("b", "", 1)]


def test_an_outside_system_may_give_no_confidence_and_no_answer():
    predictions = LabelPredictions(["one", "two"], ["a", "b"], [NO_ANSWER, "b"])
    assert pairs_of(predictions) == [("a", "", 1)]
    assert Mistakes({"ours": predictions}).csv().splitlines()[1] == "#1,one,a,,"


def test_the_csv_has_every_mistake_and_nothing_that_a_spreadsheet_would_run():
    size = 300
    texts, names = ['=HYPERLINK("x"), then\n\x1b[2J'] * size, [f"@{i}" for i in range(size)]
    predictions = LabelPredictions(
        texts, ["-1"] * size, ["+cmd"] * size, [0.5] * size, metadata={"id": names}
    )
    _, *rows = csv.reader(Mistakes({"model": predictions}).csv().splitlines(keepends=True))
    assert len(rows) == size
    assert rows[0] == ["'@0", """'=HYPERLINK("x"), then\n\\x1b[2J""", "-1", "'+cmd", "0.5"]
