"""What a run's page in MLflow's UI shows people. nnexp itself reads none of it back."""

import json
import re
from collections.abc import Sequence
from itertools import accumulate, compress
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

_OWN_NOTES = "<!-- nnexp rewrites what is above this line. Your own notes go below it. -->"
_LONGEST_DESCRIPTION, _ROOM_FOR_NOTES = 8000, 2000  # the first is MLflow's limit
_WIDEST_MATRIX = 20
_MOST_PAIRS = 20
_PROFILED_TEXTS = 1000


def escaped(text: object) -> str:
    """As entities, which both of the UI's Markdown readers leave as text."""
    return re.sub(r"[\\`*_\[\]<>&|~#$:@]", lambda mark: f"&#{ord(mark[0])};", printable(text))


def link(title: str, experiment_id: str, run_id: str, artifact: str = "") -> str:
    page = f"#/experiments/{experiment_id}/runs/{run_id}{artifact and f'/artifacts/{artifact}'}"
    return f"[{escaped(title)}]({page}?{TRAINING_VIEW})"


def description(paragraphs: Sequence[str], earlier: str) -> str:
    """As many paragraphs as fit, above whatever the user wrote in the `earlier` description."""
    end = f"{_OWN_NOTES}\n\n{earlier.rpartition(_OWN_NOTES)[2].strip()}"
    room = _LONGEST_DESCRIPTION - max(len(end), _ROOM_FOR_NOTES)
    sizes = accumulate(len(text) + 2 for text in paragraphs)
    return "\n\n".join([*compress(paragraphs, (size <= room for size in sizes)), end])


def profile(dataset: Dataset) -> dict[str, Any]:
    """Every run sends this, so it looks at few texts."""
    texts = dataset.train.texts
    sample = texts[:: len(texts) // _PROFILED_TEXTS + 1]
    return {
        "train": len(dataset.train),
        "dev": len(dataset.dev or ()),
        "test": len(dataset.test),
        "classes": len(dataset.task.classes(dataset.train.labels)),
        "median_words": median(len(text.split()) for text in sample),
    }


def confusion_page(said: Predictions) -> str:
    by_class = (
        [escaped(label), *(f"{100 * x:.1f}" for x in (s.precision, s.recall, s.f1)), s.support]
        for label, s in said.per_class().items()
    )
    parts = _confusions(said.confusion) if said.confusion else []
    header = ["Class", "Precision (%)", "Recall (%)", "F1 (%)", "Examples"]
    return "\n\n".join([*parts, "## By class", markdown_table([header, *by_class])]) + "\n"


def _confusions(confusion: Confusion) -> list[str]:
    """A matrix of many classes is too wide to read, so it gives way to its largest cells."""
    labels, counts = confusion.labels, confusion.counts
    if len(labels) > _WIDEST_MATRIX:
        pairs = [[*map(escaped, pair), n] for pair, n in counts.most_common() if len(set(pair)) > 1]
        header = ["Gold", "Predicted", "Examples"]
        table = markdown_table([header, *pairs[:_MOST_PAIRS]], left=(0, 1))
        return ["## The commonest confusions", table]

    def cell(gold: str, predicted: str) -> object:
        count = counts[gold, predicted]
        return f"**{count}**" if gold == predicted else count or "·"

    rows = ([escaped(gold), *(cell(gold, label) for label in labels)] for gold in labels)
    header = ["Gold ↓ Predicted →", *map(escaped, labels)]
    return ["## Confusion matrix", markdown_table([header, *rows])]
