"""This module writes the CSV files that the page offers, for a spreadsheet to open."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from nnexp.evaluation.predictions import Predictions
from nnexp.utils.wording import spreadsheet_cell


def as_csv(examples: Predictions, ids: Sequence[str], answers: Mapping[str, Sequence[Any]]) -> str:
    """Write a row for each of the examples, with the columns of `answers` after its texts."""
    columns = {"id": ids, **examples.inputs.text_columns(), **answers}
    if examples.slice:
        columns["slice"] = examples.slice
    file = io.StringIO()
    table = csv.writer(file)
    table.writerow(columns)
    for row in zip(*columns.values(), strict=True):
        table.writerow(spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in row)
    return "\ufeff" + file.getvalue()  # This mark makes Excel read the file as UTF-8.
