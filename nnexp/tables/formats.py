"""A table as text, Markdown, LaTeX, CSV or JSON."""

import csv
import io
import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

from nnexp.errors import NnexpError, suggest
from nnexp.tables import terminal
from nnexp.tables.columns import Entry
from nnexp.tables.latex import to_latex
from nnexp.tables.layout import Grid, lay_out
from nnexp.tables.notes import caveats
from nnexp.tables.table import Table
from nnexp.utils.wording import csv_text, markdown_text, printable


def render(table: Table, format: str) -> str:
    if format not in _RENDERERS:
        raise NnexpError(f"There is no table format {format!r}. {suggest(format, _RENDERERS)}")
    return _RENDERERS[format](table)


def print_table(table: Table, format: str = "text") -> None:
    if format == "text":
        terminal.show(table)
    else:
        print(render(table, format), end="")
    if format in ("csv", "json"):
        for note in caveats(table):
            print(printable(note), file=sys.stderr)


def _to_markdown(table: Table) -> str:
    layout = lay_out(table)
    paragraphs = [
        *(part for grid in [layout, *layout.slices] for part in _markdown_grid(grid)),
        "  \n".join(map(markdown_text, layout.notes)),
        "Reproduce:",
        _markdown_code(layout.reproduce),
        "  \n".join(f"Data: {markdown_text(source)}" for source in layout.sources),
    ]
    for verdict in layout.verdicts:
        paragraphs += [markdown_text(verdict.text), _markdown_code([verdict.command])]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _markdown_grid(grid: Grid) -> tuple[str, str]:
    columns = []
    for column in grid.columns:
        texts = [_markdown(Entry(column.title)), *map(_markdown, column.entries)]
        width = max(3, *map(len, texts))
        texts = [text.rjust(width) if column.is_number else text.ljust(width) for text in texts]
        rule = "-" * (width - 1) + (":" if column.is_number else "-")
        columns.append([texts[0], rule, *texts[1:]])
    lines = (f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
    return markdown_text(grid.caption), "\n".join(lines)


def _markdown_code(commands: Iterable[str | None]) -> str:
    return "\n".join(f"    {printable(command)}" for command in commands if command)


def _markdown(entry: Entry) -> str:
    text = markdown_text(entry.text)
    return f"**{text}** {entry.marks}".rstrip() if entry.bold else f"{text} {entry.marks}".rstrip()


def _to_csv(table: Table) -> str:
    records = table.records()
    page = io.StringIO()
    fields = list(dict.fromkeys(field for record in records for field in record))
    writer = csv.DictWriter(page, fields, lineterminator="\n")
    writer.writeheader()
    writer.writerows({field: _csv_value(v) for field, v in record.items()} for record in records)
    return page.getvalue()


def _csv_value(value: Any) -> Any:
    if isinstance(value, list):
        return " ".join(value)
    return csv_text(value) if isinstance(value, str) else value


def _to_json(table: Table) -> str:
    return json.dumps(table.records(), indent=2) + "\n"


_RENDERERS: dict[str, Callable[[Table], str]] = {
    "text": terminal.to_text,
    "markdown": _to_markdown,
    "latex": to_latex,
    "csv": _to_csv,
    "json": _to_json,
}
