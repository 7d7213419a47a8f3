"""Each kind of leak is planted in made-up texts, for each kind of label."""

import random
import subprocess
import sys

import pytest

from nnexp.data import corpora
from nnexp.data.diagnostics import compare, diagnose
from nnexp.data.near_copies import near_copies_among
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from tests.support import load_dataset

WORDS = [f"w{i}" for i in range(3000)]
HAN = [chr(0x4E00 + 7 * i) for i in range(2000)]
KINDS_OF_LABEL = {
    "one": ({}, "abc".__getitem__),
    "several": ({"multi_label": True}, lambda k: ["abc"[k], "z"]),
    "numbers": ({"task": "regression"}, lambda k: k + 0.5),
    "pairs": ({"pair_column": "pair"}, "abc".__getitem__),
}


def made_up(size=120, length=14, words=WORDS):
    """Rows whose `k`, from 0 to 2, is to become the label."""
    generator = random.Random(0)
    return [
        {"text": generator.choices(words, k=length), "k": generator.randrange(3)}
        for _ in range(size)
    ]


def rewritten(row, share, words=WORDS):
    generator = random.Random(str(row))
    text = [generator.choice(words) if generator.random() < share else w for w in row["text"]]
    return {**row, "text": [*text, "again"]}


def loaded(rows, kind="one", space=" ", **keys):
    of_kind, label = KINDS_OF_LABEL[kind]
    table = [row | {"text": space.join(row["text"]), "label": label(row["k"])} for row in rows]
    for row in table:
        del row["k"]
        if kind == "pairs":
            row |= {"text": "Is it so?", "pair": row["text"]}
    return load_dataset(DataSettings(**of_kind, **keys), {"train": table})


def found(rows, *arguments, **keys):
    findings = diagnose(loaded(rows, *arguments, **keys))["findings"]
    return {finding["kind"]: finding for finding in findings}


def with_mark(rows, mark):
    return [row | {"text": mark(row["text"])} if row["k"] == 2 else row for row in rows]


@pytest.mark.parametrize("kind", KINDS_OF_LABEL)
def test_each_leak_is_found_for_each_kind_of_label(kind):
    rows = made_up()
    assert found(rows, kind) == {}
    copies = rows + [rewritten(row, 0) for row in rows]
    headed = with_mark(rows, lambda text: ["Level:", "hard", *text])
    footed = with_mark(rows, lambda text: [*text, "\nSent by the desk"])
    for leak, planted, shown in [
        ("near copies", copies, "data.group_similar=true"),
        ("header", headed, "start with 'Level: hard'"),
        ("footer", footed, r"\nSent by the desk'"),
    ]:
        [finding] = found(planted, kind).values()
        assert (finding["kind"], finding["serious"]) == (leak, True)
        assert shown in finding["text"]

    with_columns = [
        row | {"status": "xyz"[row["k"]], "cost": row["k"] + i / 1000, "plan": i % 4}
        for i, row in enumerate(rows)
    ]
    for column in "status", "cost":
        finding = found(with_columns, kind, feature_columns=[column])["feature"]
        assert finding["serious"]
        assert f"'{column}'" in finding["text"]
    assert found(with_columns, kind, feature_columns=["plan"]) == {}

    [order] = found(sorted(rows, key=lambda row: row["k"]), kind).values()
    assert (order["kind"], order["serious"]) == ("order", False)


@pytest.mark.parametrize(("words", "space", "share"), [(WORDS, " ", 0.5), (HAN, "", 0.25)])
def test_rewritten_articles_are_found_and_kept_together(words, space, share):
    articles = made_up(30, 300, words)
    rows = [rewritten(row, share * (k > 0), words) | {"k": k} for row in articles for k in (0, 1)]
    finding = found(rows, space=space)["near copies"]
    assert finding["serious"]
    assert "labels differ" in finding["text"]
    assert "too low" in finding["text"]
    assert found(rows, space=space, group_similar=True) == {}
    test = loaded(rows, space=space, group_similar=True).test
    assert len(set(test.groups)) == len(test) / 2


def test_a_word_that_long_texts_have_once_is_a_leak_but_their_topic_is_not():
    topical = with_mark(
        made_up(90, 60), lambda text: [*text[:20], "team", *text[20:], "team", text[0]]
    )
    assert not found(topical)["word"]["serious"]
    stamped = found(with_mark(topical, lambda text: [*text[:30], "reuters", *text[30:]]))
    assert stamped["word"]["serious"]
    assert "have 'reuters'" in stamped["word"]["text"]


def test_an_intents_keywords_are_no_leak():
    rows = with_mark(made_up(length=6), lambda text: [*text[:2], "routing", *text[2:]])
    assert not found(rows)["word"]["serious"]
    rows = with_mark(rows, lambda text: [text[0], *["bank"] * (text[0] < "w23"), *text[1:]])
    assert found(rows) == {}


def test_dates_and_authors_are_found_until_the_cuts_follow_them():
    rows = [
        row | {"sent": f"{i % 12 + 1}/{i % 11 + 1}/2020", "at": 1000 + i, "tags": [{"a": i}]}
        for i, row in enumerate(made_up())
    ]
    dates = [f for f in diagnose(loaded(rows))["findings"] if f["kind"] == "dates"]
    assert ["data.time_column=at" in finding["text"] for finding in dates] == [False, True]
    assert not any(finding["serious"] for finding in dates)
    assert found(rows, time_column="at") == {}

    anyone = [row | {"user_id": i % 20} for i, row in enumerate(made_up())]
    assert not found(anyone)["authors"]["serious"]
    partisan = [row | {"user_id": 3 * (i % 9) + row["k"]} for i, row in enumerate(made_up())]
    assert found(partisan)["authors"]["serious"]
    assert "data.group_column=user_id" in found(partisan)["authors"]["text"]
    assert found(partisan, group_column="user_id") == {}


@pytest.mark.full
def test_near_copies_do_not_depend_on_the_process_or_on_the_order():
    texts = ["the cat sat on the mat today", "The cat sat on the mat, today!", "a dog", "", "?"]
    expected = {texts[1]: 3, texts[0]: 3}
    assert near_copies_among(texts).families == expected
    code = f"from nnexp.data.near_copies import *; print(near_copies_among({texts[::-1]}).families)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.strip() == str(expected)


def test_a_pattern_groups_a_folders_files(save):
    for i in range(20):
        for level in "easy", "hard":
            folder = save(f"articles/{level}/story{i}-{level}.txt", f"{level} {i}").parent.parent
    plain = load_dataset(DataSettings(train=str(folder)))
    dataset = load_dataset(DataSettings(train=str(folder), group_pattern=r"^(.+)-\w+\.txt"))
    assert sorted(dataset.test.groups) == sorted(f"story{t.split()[1]}" for t in dataset.test.texts)
    assert not {*dataset.test.groups} & {*dataset.train.groups, *dataset.dev.groups}
    assert (plain.test.groups, plain.grouping) == ((), "")
    assert dataset.grouping


def test_a_pattern_and_a_column_join_their_groups(caplog):
    rows = [row | {"id": f"d{i // 2}_{i}", "by": (i + 1) // 2} for i, row in enumerate(made_up(60))]
    for row in rows[4:]:
        row["by"] = ""
    rows[-1]["id"] = "odd"
    dataset = loaded(rows, id_column="id", group_column="by", group_pattern=r"d\d+(?=_)")
    everything = dataset.train + dataset.dev + dataset.test
    group_of = dict(zip(everything.ids, everything.groups, strict=True))
    assert group_of["d0_0"] == group_of["d1_3"] != group_of["d2_4"] == group_of["d2_5"] == "d2"
    assert group_of["odd"] == ""
    assert "does not match 'odd'" in caplog.text


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"group_pattern": "x"}, "data.id_column=NAME"),
        ({"group_pattern": "(", "id_column": "id"}, "no regular expression"),
        ({"group_pattern": "x", "id_column": "id"}, "does not match '0', '1', '2' and 7 more"),
    ],
)
def test_a_pattern_that_cannot_work_is_refused(keys, error):
    with pytest.raises(NnexpError, match=error):
        loaded([row | {"id": i} for i, row in enumerate(made_up(10))], **keys)


@pytest.mark.full
@pytest.mark.parametrize("name", ["banking77", "clinc150", "sick"])
def test_templated_corpora_get_no_serious_alarm(corpus, name):
    dataset = corpus(name)
    assert diagnose(dataset)["leaks"] == []
    assert compare({"train": dataset.train}, dataset.task)["leaks"] == []


@pytest.mark.full
def test_the_airline_tweets():
    path = corpora.locate("corpus:airline/tweets.csv")
    if not path.exists():
        pytest.skip("The airline tweets are not in NNEXP_DATA_DIR.")
    keys = {"label_column": "airline_sentiment", "feature_columns": ["airline", "negativereason"]}
    report = diagnose(load_dataset(DataSettings(train=str(path), **keys)))
    [leak] = report["leaks"]
    assert "'negativereason'" in leak
    for key in "data.time_column=tweet_created", "data.group_column=author":
        assert key in " ".join(report["warnings"])
