"""What an export learns from, and how its card spells a label."""

import re

import pytest
from markdown_it import MarkdownIt

import nnexp
from nnexp.models.toy_data import tagged, topics
from nnexp.utils.wording import quote


@pytest.mark.full
def test_all_data_forgets_the_size_of_the_runs_sample(here, caplog):
    data = tagged(400, 4)
    lines = (f"{text}\t{','.join(y)}\n" for text, y in zip(data.texts, data.labels, strict=True))
    here.write("all.tsv", "text\tlabel\n" + "".join(lines))
    words = "model=naive_bayes", "data.multi_label=true"
    whole = nnexp.train(*words, train="all.tsv")
    small = nnexp.train(*words, "data.train_size=20", train="all.tsv")
    shipped = nnexp.load(nnexp.export(small.run_id, "out", all_data=True))
    assert shipped.calibration == whole.model.calibration != small.model.calibration
    assert "has changed" not in caplog.text


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("a\\b", "'a\\b'"),
        ("it's", '"it\'s"'),
        ("é\n\x1b\u200b", "'é\\n\\x1b\\u200b'"),
    ],
)
def test_a_quoted_text_is_as_typed_but_for_what_cannot_be_seen(text, quoted):
    assert quote(text) == quoted


@pytest.mark.full
def test_the_card_shows_a_backslash_once(here):
    data, label = topics(80), "in\\out"
    labels = [y.replace("c0", label) for y in data.labels]
    nnexp.train("model=naive_bayes", train=nnexp.Examples(data.texts, labels))
    done = nnexp.export("latest", "out", precision={label: 0.5})
    page = MarkdownIt().enable("table").render((here.folder / "out" / "README.md").read_text())
    for shown in page, repr(done):
        assert set(re.findall(r"in\\+out", shown)) == {label}
