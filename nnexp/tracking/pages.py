"""These texts are for people, on a run's page in MLflow's UI. nnexp reads none of them back."""

import json
import re
from collections.abc import Sequence
from statistics import median
from typing import Any

from nnexp.data.loading import Dataset
from nnexp.evaluation.predictions import Confusion, Predictions
from nnexp.tracking.run import Artifact
from nnexp.utils.text_tables import markdown_table
from nnexp.utils.wording import printable

# Without this the UI opens in its view for generative AI, which shows no runs.
TRAINING_VIEW = "workflowType=machine_learning"
# Runs take these in turn. Left to MLflow, a colour comes from a hash of the run's id.
COLOURS = (
    "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#f781bf", "#17becf",
    "#bcbd22", "#222222", "#1a1ad6", "#d400d4", "#00543c", "#999999", "#7a0035", "#3ddc97",
)  # fmt: skip
LOGGED_MODEL = json.dumps([{"artifact_path": Artifact.MODEL, "flavors": {"python_function": {}}}])

_DIVIDER = "<!-- nnexp rewrites what is above this line. Your own notes go below it. -->"
_LONGEST_DESCRIPTION, _ROOM_FOR_NOTES = 8000, 2000  # the first is MLflow's limit
_WIDEST_MATRIX = 20
_MOST_PAIRS = 20
_PROFILED_TEXTS = 1000


def escaped(text: object) -> str:
    """Write Markdown's signs as entities, which both of the UI's readers leave as text."""
    return re.sub(r"[\\`*_\[\]<>&|~#$:@]", lambda sign: f"&#{ord(sign[0])};", printable(text))


def link(title: str, experiment_id: str, run_id: str, artifact: str = "") -> str:
    page = f"#/experiments/{experiment_id}/runs/{run_id}"
    if artifact:
        page += f"/artifacts/{artifact}"
    return f"[{escaped(title)}]({page}?{TRAINING_VIEW})"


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

    def cell(gold: str, predicted: str) -> object:
        count = counts[gold, predicted]
        return f"**{count}**" if gold == predicted else count or "·"

    rows = ([escaped(gold), *(cell(gold, label) for label in labels)] for gold in labels)
    header = ["Gold ↓ Predicted →", *map(escaped, labels)]
    return f"## Confusion matrix\n\n{markdown_table([header, *rows])}"
