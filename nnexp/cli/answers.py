"""Writing a model's answers, one record each, in forms that `grade` reads back."""

import csv
import json
from collections.abc import Sequence
from typing import TextIO

from nnexp.data.examples import Label
from nnexp.data.labels import LabelRules
from nnexp.utils.arrays import Array
from nnexp.utils.wording import csv_text, printable


class AnswerWriter:
    """Bare labels, or with ids or scores a table under a header, or JSON Lines."""

    def __init__(
        self,
        out: TextIO,
        task: LabelRules,
        classes: Sequence[str],
        scores_as: str | None,
        *,
        has_ids: bool,
    ) -> None:
        self._out, self._task, self._has_ids = out, task, has_ids
        self._classes = classes if scores_as else ()
        self._format = scores_as or ("tsv" if has_ids else "lines")
        delimiter = "," if self._format == "csv" else "\t"
        self._table = csv.writer(out, delimiter=delimiter, lineterminator="\n")
        if self._format in ("csv", "tsv"):
            scores = (f"score:{printable(name)}" for name in self._classes)
            self._table.writerow([*["id"] * has_ids, "label", *scores])

    def write(self, id: str, label: Label, probabilities: Array) -> None:
        ids = [id] * self._has_ids
        scores = probabilities.round(6).tolist() if self._classes else []
        if self._format == "lines":
            print(self._task.label_text(label, printable), file=self._out)
        elif self._format == "jsonl":
            answer = {"label": label, "scores": dict(zip(self._classes, scores, strict=True))}
            print(_json({"id": id} | answer if ids else answer), file=self._out)
        else:
            labels = self._task.label_text(label, csv_text)
            self._table.writerow([*map(csv_text, ids), labels, *scores])


def _json(value: object) -> str:
    """JSON's own escapes lose nothing, and keep a terminal safe."""
    line = json.dumps(value, ensure_ascii=False)
    return line if printable(line) == line else json.dumps(value)
