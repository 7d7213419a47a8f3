"""Writing a classifier's answers, one record each."""

import csv
import json
from collections.abc import Callable, Sequence
from typing import TextIO

from nnexp.arrays import Array
from nnexp.wording import csv_text

Write = Callable[[str, Array], object]
"""Takes a label and every class's score."""


def answer_writer(out: TextIO, classes: Sequence[str], scores_as: str | None) -> Write:
    if scores_as is None:
        return lambda label, _: out.write(f"{label}\n")

    def rounded(scores: Array) -> list[float]:
        return scores.round(6).tolist()

    if scores_as == "jsonl":

        def write_object(label: str, scores: Array) -> None:
            answer = {"label": label, "scores": dict(zip(classes, rounded(scores), strict=True))}
            print(json.dumps(answer, ensure_ascii=False), file=out)

        return write_object

    table = csv.writer(out, delimiter="\t" if scores_as == "tsv" else ",", lineterminator="\n")
    table.writerow(["label", *(f"score:{name}" for name in classes)])
    return lambda label, scores: table.writerow([csv_text(label), *rounded(scores)])
