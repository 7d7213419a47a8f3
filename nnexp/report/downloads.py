"""This module writes the CSV files that the page offers, for a spreadsheet to open."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from nnexp.evaluation.predictions import Predictions
from nnexp.utils.wording import csv_cell, printable

# A spreadsheet's cell holds 32,767 characters of UTF-16, in which an emoji counts twice.
_MOST_IN_A_CELL = 32_767
_CUT = "… [cut to fit a spreadsheet]"


def as_csv(examples: Predictions, ids: Sequence[str], answers: Mapping[str, Sequence[Any]]) -> str:
    """Write a row for each of the examples, with the columns of `answers` after its texts."""
    columns = {"id": ids, **examples.inputs.text_columns(), **answers}
    if examples.slice:
        columns["slice"] = examples.slice
    file = io.StringIO()
    table = csv.writer(file)
    table.writerow(columns)
    table.writerows(map(_cell, row) for row in zip(*columns.values(), strict=True))
    return "\ufeff" + file.getvalue()  # This mark makes Excel read the file as UTF-8.


def _cell(value: object) -> object:
    """Keep a text's line breaks and tabs, but nothing that a spreadsheet would run or refuse."""
    if not isinstance(value, str):
        return value
    text = re.sub(r"\r\n?", "\n", csv_cell(value))
    text = re.sub(r"[^\n\t]+", lambda run: printable(run[0]), text)
    encoded = text.encode("utf-16-le")
    if len(encoded) <= 2 * _MOST_IN_A_CELL:
        return text
    return encoded[: 2 * (_MOST_IN_A_CELL - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
