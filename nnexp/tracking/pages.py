"""These texts are for people, on a run's page in MLflow's UI. nnexp reads none of them back."""

import colorsys
import json
import re
from collections.abc import Sequence
from statistics import median
from typing import Any

from nnexp.data.loading import Dataset
from nnexp.evaluation.predictions import Confusion, Predictions
from nnexp.tracking.run import Artifact
from nnexp.utils.text_tables import aligned, markdown_table
from nnexp.utils.wording import printable

# Without this the UI opens in its view for generative AI, which shows no runs.
TRAINING_VIEW = "workflowType=machine_learning"
_FIRST_COLOURS = (
    "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#f781bf", "#17becf",
    "#bcbd22", "#222222", "#1a1ad6", "#d400d4", "#00543c", "#999999", "#7a0035", "#3ddc97",
)  # fmt: skip
LOGGED_MODEL = json.dumps([{"artifact_path": Artifact.MODEL, "flavors": {"python_function": {}}}])

_DIVIDER = "<!-- nnexp rewrites what is above this line. Your own notes go below it. -->"
_LONGEST_DESCRIPTION, _ROOM_FOR_NOTES = 8000, 2000  # the first is MLflow's limit
_TABLE_LINK_TITLE = "The sweep's table"
_WIDEST_MATRIX = 20
_WIDEST_HEADER = 50  # letters
_MOST_MISTAKES = 50
_MOST_PAIRS = 20
_PROFILED_TEXTS = 1000


def colour(number: int) -> str:
    """Return the colour of an experiment's nth run. MLflow would pick one of a few, by chance."""
    if number < len(_FIRST_COLOURS):
        return _FIRST_COLOURS[number]
    # Irrational steps never come back to a value, and keep neighbours far apart.
    hue, lightness = number * 0.618034 % 1, 0.3 + 0.4 * (number * 0.414214 % 1)
    channels = colorsys.hls_to_rgb(hue, lightness, 0.75)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def escaped(text: object) -> str:
    """Write Markdown's signs as entities, which both of the UI's readers leave as text."""
    return re.sub(r"[\\`*_\[\]<>&|~#$:@]", lambda sign: f"&#{ord(sign[0])};", printable(text))


def link(title: str, experiment_id: str, run_id: str, artifact: str = "") -> str:
    page = f"#/experiments/{experiment_id}/runs/{run_id}"
    if artifact:
        page += f"/artifacts/{artifact}"
    return f"[{escaped(title)}]({page}?{TRAINING_VIEW})"


def table_link(experiment_id: str, run_id: str) -> str:
    """Return the link that starts the description of each run in this sweep's table."""
    return link(_TABLE_LINK_TITLE, experiment_id, run_id, Artifact.TABLE)


def with_table_link(text: str, new_link: str) -> str:
    """Return a run's description with `new_link`, which may be "", as its only link to a table."""
    rest = re.sub(rf"( · )?\[{_TABLE_LINK_TITLE}\]\(.*?\)( · )?", "", text)
    return " · ".join(part for part in (new_link, rest) if part)


def description(paragraphs: Sequence[str], earlier: str) -> str:
    """Join as many paragraphs as fit, above what the user wrote in the `earlier` description."""
    _, _, users_notes = earlier.rpartition(_DIVIDER)
    end = f"{_DIVIDER}\n\n{users_notes.strip()}"
    room = _LONGEST_DESCRIPTION - max(len(end), _ROOM_FOR_NOTES)
    start = ""
    for paragraph in paragraphs:
        longer = f"{start}{paragraph}\n\n"
        if len(longer) > room:
            break
        start = longer
    return start + end


def profile(dataset: Dataset) -> dict[str, Any]:
    """Return a data set's sizes. Every run sends them, so this looks at few texts."""
    texts = dataset.train.texts
    sample = texts[:: len(texts) // _PROFILED_TEXTS + 1]
    return {
        "train": len(dataset.train),
        "dev": len(dataset.dev or ()),
        "test": len(dataset.test),
        "classes": len(dataset.task.classes(dataset.train.labels)),
        "median_words": median(len(text.split()) for text in sample),
    }


def mistakes_page(mistakes: Predictions) -> str:
    """Return the first of the mistakes with their whole texts, which the UI's tables cut short."""
    count = min(len(mistakes), _MOST_MISTAKES)
    columns = mistakes.take(range(count)).columns()
    texts = {name: columns.pop(name) for name in ("text", "pair") if name in columns}
    columns.pop("correct", None)
    paragraphs = [f"## Mistakes, the worst first ({count} of {len(mistakes):,})"]
    for i in range(count):
        facts = " · ".join(_named(name, cells[i]) for name, cells in columns.items())
        lines = [_named(name, " ".join(cells[i].split())) for name, cells in texts.items()]
        paragraphs.append("  \n".join([facts, *lines]))
    return "\n\n".join(paragraphs) + "\n"


def _named(name: str, value: object) -> str:
    if isinstance(value, float):
        value = round(value, 4)
    if isinstance(value, tuple | list):
        value = ", ".join(value) or "(none)"
    return f"**{escaped(name)}:** {escaped(value)}"


def confusion_page(predictions: Predictions) -> str:
    rows: list[list[object]] = [["Class", "Precision (%)", "Recall (%)", "F1 (%)", "Examples"]]
    for label, scores in predictions.per_class().items():
        percentages = [f"{100 * x:.1f}" for x in (scores.precision, scores.recall, scores.f1)]
        rows.append([escaped(label), *percentages, scores.support])
    by_class = f"## By class\n\n{markdown_table(rows)}\n"
    if not predictions.confusion:
        return by_class
    return f"{_confusion_section(predictions.confusion)}\n\n{by_class}"


def _confusion_section(confusion: Confusion) -> str:
    """Return the matrix or, if it has too many classes to read, its largest mistakes."""
    labels, counts = confusion.labels, confusion.counts
    if len(labels) > _WIDEST_MATRIX:
        pairs = [
            [escaped(gold), escaped(predicted), count]
            for (gold, predicted), count in counts.most_common()
            if gold != predicted
        ]
        header = ["Gold", "Predicted", "Examples"]
        table = markdown_table([header, *pairs[:_MOST_PAIRS]], left=(0, 1))
        return f"## The commonest confusions\n\n{table}"

    names = headers = [printable(label).replace("`", "'") for label in labels]
    if len("".join(names)) > _WIDEST_HEADER:
        headers = [str(number) for number in range(1, len(labels) + 1)]
        names = [f"{number:>2} {name}" for number, name in zip(headers, names, strict=True)]
    rows: list[list[object]] = [["Gold ↓ Predicted →", *headers]]
    for name, gold in zip(names, labels, strict=True):
        rows.append([name, *(counts[gold, predicted] or "·" for predicted in labels)])
    # The UI's tables show nine rows and columns at a time, and its blocks of code shift their lines
    # from the tenth on. So each line is a span of code, with spaces that do not collapse.
    lines = aligned(rows).replace(" ", "\N{NO-BREAK SPACE}").split("\n")
    return "## Confusion matrix\n\n" + "  \n".join(f"`{line}`" for line in lines)
