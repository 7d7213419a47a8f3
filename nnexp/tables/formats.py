"""Write a table as text for a terminal, Markdown, LaTeX, CSV or JSON."""

import csv
import io
import json
import math
import re
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby, zip_longest
from typing import Any

from rich.console import Console
from rich.text import Text

from nnexp.errors import NnexpError, suggest
from nnexp.tables.layout import Column, Entry, Grid, lay_out
from nnexp.tables.notes import BETTER, RECOMMENDED, TEXT_ONLY, WORSE, caveats
from nnexp.tables.table import Table
from nnexp.utils.text_tables import markdown_table, pad_column
from nnexp.utils.wording import csv_text, markdown_text, printable


def render(table: Table, format: str) -> str:
    renderers: dict[str, Callable[[Table], str]] = {
        "text": _to_text,
        "markdown": _to_markdown,
        "latex": _to_latex,
        "csv": _to_csv,
        "json": _to_json,
    }
    if format not in renderers:
        raise NnexpError(f"There is no table format {format!r}. {suggest(format, renderers)}")
    return renderers[format](table)


def print_table(table: Table, format: str = "text") -> None:
    """Print the table. CSV and JSON have no room for caveats, so those go to standard error."""
    console = Console()
    if format == "text" and console.is_terminal:
        _print_to_console(table, console)
    else:
        print(render(table, format), end="")
    if format in ("csv", "json"):
        for note in [*table.leaks, *caveats(table)]:
            print(printable(note), file=sys.stderr)


# Text reads the same without colour, and no number in it is ever cut.

_PIPED_WIDTH = 100
_WRAPPING_WIDTHS = (70, 60, 50, 40, 30, 20)


def _to_text(table: Table) -> str:
    page = io.StringIO()
    _print_to_console(table, Console(file=page, width=_PIPED_WIDTH, color_system=None))
    return "".join(f"{line.rstrip()}\n" for line in page.getvalue().splitlines())


def _print_to_console(table: Table, console: Console) -> None:
    def show(text: str, style: str = "", *, wrap: bool = True) -> None:
        console.print(Text(printable(text), style), soft_wrap=not wrap)

    layout = lay_out(table, bold="*")
    for grid in layout, *layout.slices:
        show(grid.caption, "bold")
        console.print()
        for header, *rows in _text_blocks(grid, console.width):
            rule = Text("─" * header.cell_len, "dim")
            for line in header, rule, *rows, Text():
                console.print(line, soft_wrap=True)
    for note in layout.notes:
        show(note, "dim")
    # Commands and paths are not wrapped, so that they can be copied.
    for heading, lines in ("Reproduce: ", layout.reproduce), ("Data: ", layout.sources):
        for i, text in enumerate(lines):
            prefix = heading if i == 0 else " " * len(heading)
            show(prefix + text, "dim", wrap=False)
    for leak in layout.leaks:
        console.print()
        show(leak, "bold yellow")
    for verdict in layout.verdicts:
        console.print()
        show(verdict.text, "bold")
        if verdict.command:
            show(f"  {verdict.command}", wrap=False)


def _text_blocks(grid: Grid, width: int) -> list[list[Text]]:
    """Return the grid's lines, in one block if they can fit the width.

    A grid that is too wide is set tighter, or has its names wrapped, or else is cut into blocks.
    """
    if not grid.groups:
        return []
    for tight in False, True:
        whole = _text_lines(grid.columns, tight)
        if whole[0].cell_len <= width:
            return [whole]
    for name_width in _WRAPPING_WIDTHS:
        whole = _text_lines(_wrapped(grid.columns, name_width))
        if whole[0].cell_len <= width:
            return [whole]

    def lines(columns: Sequence[Column]) -> list[Text]:
        return _text_lines(_wrapped([grid.names, *columns], width // 2))

    def fits(columns: Sequence[Column]) -> bool:
        return lines(columns)[0].cell_len <= width

    if not fits(grid.groups[0][:1]):
        return [whole]
    blocks: list[list[Column]] = [[]]
    for group in grid.groups:
        pieces = [group] if fits(group) else [[column] for column in group]
        for piece in pieces:
            if blocks[-1] and not fits(blocks[-1] + piece):
                blocks.append([])
            blocks[-1] += piece
    return [lines(block) for block in blocks]


def _wrapped(columns: Sequence[Column], width: int) -> list[Column]:
    """Return the columns with names and settings broken at spaces, onto further indented lines."""
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    lines: list[tuple[Entry, ...]] = []
    for row in zip(*(column.entries for column in columns), strict=True):
        pieces = [
            [entry] if column.is_number else map(Entry, wrapper.wrap(printable(entry.text)))
            for column, entry in zip(columns, row, strict=True)
        ]
        lines += zip_longest(*pieces, fillvalue=Entry(""))
    return [replace(c, entries=[line[i] for line in lines]) for i, c in enumerate(columns)]


def _text_lines(columns: Sequence[Column], tight: bool = False) -> list[Text]:
    gap = Text(" " if tight else "  ")
    padded = [_text_column(column, tight) for column in columns]
    return [gap.join(row) for row in zip(*padded, strict=True)]


def _text_column(column: Column, tight: bool) -> list[Text]:
    """Pad a column. Marks hang to the right so that digits line up, which rich cannot do."""
    entries = [Entry(column.title), *column.entries]
    texts = [printable(entry.text) for entry in entries]
    if tight:
        texts = [text.replace(" ± ", "±") for text in texts]
    texts = pad_column(texts, right=column.is_number)
    marks = pad_column((f"*{e.marks}" if e.bold else e.marks for e in entries), right=False)
    return [
        Text(text + mark, "bold" if entry.bold else "")
        for entry, text, mark in zip(entries, texts, marks, strict=True)
    ]


# Markdown


def _to_markdown(table: Table) -> str:
    layout = lay_out(table)
    paragraphs = []
    for grid in layout, *layout.slices:
        paragraphs += [markdown_text(grid.caption), _markdown_grid(grid)]
    paragraphs += [
        "  \n".join(map(markdown_text, layout.notes)),
        "Reproduce:",
        _markdown_code(layout.reproduce),
        "  \n".join(f"Data: {markdown_text(source)}" for source in layout.sources),
        *(f"**{markdown_text(leak)}**" for leak in layout.leaks),
    ]
    for verdict in layout.verdicts:
        paragraphs += [markdown_text(verdict.text), _markdown_code([verdict.command])]
    return "\n\n".join(text for text in paragraphs if text) + "\n"


def _markdown_grid(grid: Grid) -> str:
    columns = [[markdown_text(c.title), *map(_markdown_entry, c.entries)] for c in grid.columns]
    left = [i for i, column in enumerate(grid.columns) if not column.is_number]
    return markdown_table(zip(*columns, strict=True), left)


def _markdown_entry(entry: Entry) -> str:
    text = markdown_text(entry.text)
    if entry.bold:
        text = f"**{text}**"
    return f"{text} {entry.marks}".rstrip()


def _markdown_code(commands: Iterable[str | None]) -> str:
    return "\n".join(f"    {printable(command)}" for command in commands if command)


# LaTeX needs the booktabs package and nothing else.

_LATEX_MARKS = {
    RECOMMENDED: r"\dagger",
    BETTER: r"\uparrow",
    WORSE: r"\downarrow",
    TEXT_ONLY: r"\ddagger",
}
_LATEX_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    # After `\\`, a bracket or a star would be read as its argument.
    **{char: f"{{{char}}}" for char in "[]*`"},
    **{mark: f"${command}$" for mark, command in _LATEX_MARKS.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "–": "--",
    "…": r"\ldots{}",
}
# How many characters fit across the text of LaTeX's article class, in each size.
_FONT_SIZES = {r"\small": 76, r"\footnotesize": 84, r"\scriptsize": 94, r"\tiny": math.inf}
_ROWS_TO_A_PAGE = 40


def _to_latex(table: Table) -> str:
    layout = lay_out(table)
    lines = [r"% Needs \usepackage{booktabs}."]
    lines += [f"% Reproduce: {printable(command)}" for command in layout.reproduce]
    lines += [f"% Data: {printable(source)}" for source in layout.sources]
    if layout.command not in layout.reproduce:
        lines.append(f"% This table: {printable(layout.command)}")

    rows = _latex_rows(layout)
    if layout.quoted_rows:
        rows.insert(-layout.quoted_rows, r"\midrule")
    lines += _latex_table(layout, rows, [*layout.leaks, *layout.notes])
    for grid in layout.slices:
        rows = _latex_rows(grid)
        for start in range(0, len(rows), _ROWS_TO_A_PAGE):
            notes = ["Continued."] if start else []
            lines += _latex_table(grid, rows[start : start + _ROWS_TO_A_PAGE], notes)
    return "\n".join(lines) + "\n"


def _latex_table(grid: Grid, rows: Sequence[str], notes: Sequence[str]) -> list[str]:
    width, alignment = 0, ""
    for column in grid.columns:
        texts = [*_title_lines(column), *(entry.text for entry in column.entries)]
        width += max(map(len, texts)) + 2
        alignment += "r" if column.is_number else "l"
        if any(entry.marks for entry in column.entries):
            # Marks hang into the gap after their column, so that the digits stay in line.
            width += 1
            alignment += r"@{\hspace{1.5em}}"
    font_size = next(size for size, room in _FONT_SIZES.items() if width <= room)
    caption = " ".join([f"{grid.caption}.", *notes])
    return [
        r"\begin{table}",
        rf"\centering{font_size}\setlength{{\tabcolsep}}{{0.5em}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(_latex_title, grid.columns)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{_latex_text(caption)}}}",
        r"\end{table}",
    ]


def _latex_rows(grid: Grid) -> list[str]:
    rows = zip(*(column.entries for column in grid.columns), strict=True)
    return [" & ".join(map(_latex_entry, row)) + r" \\" for row in rows]


def _latex_entry(entry: Entry) -> str:
    text = _latex_text(entry.text)
    if entry.bold:
        text = rf"\textbf{{{text}}}"
    if entry.marks:
        marks = "".join(_LATEX_MARKS[mark] for mark in entry.marks)
        text += rf"\rlap{{$^{{{marks}}}$}}"
    return text


def _latex_title(column: Column) -> str:
    lines = [_latex_text(line) for line in _title_lines(column)]
    if len(lines) == 1:
        return lines[0]
    return rf"\shortstack[r]{{\strut {lines[0]}\\\strut {lines[1]}}}"


def _title_lines(column: Column) -> list[str]:
    """Break a title that is wider than its numbers at its first space, but keep `p vs` whole."""
    widest = max((len(entry.text) for entry in column.entries), default=0)
    if column.is_number and len(column.title) > widest + 2:
        return re.split(r"(?<!^p) ", column.title, maxsplit=1)
    return [column.title]


def _latex_text(text: str) -> str:
    """Escape the text, so that any engine prints it as it is."""
    parts = []
    for is_known, chars in groupby(printable(text), _pdflatex_knows):
        stretch = "".join(chars)
        if is_known:
            stretch = re.sub("-(?=-)", "-\0", stretch)  # two hyphens would join into a dash
            escaped = "".join(_LATEX_ESCAPES.get(char, char) for char in stretch)
            parts.append(escaped.replace("\0", "{}"))
        else:
            # XeLaTeX and LuaLaTeX take any script. pdfLaTeX would stop, so it gets code points.
            code_points = " ".join(f"U+{ord(char):04X}" for char in stretch)
            parts.append(rf"\ifdefined\Umathcode {stretch}\else({code_points})\fi{{}}")
    return "".join(parts)


def _pdflatex_knows(char: str) -> bool:
    if char.isascii() or char in _LATEX_ESCAPES or char in "ßæøåçÆØÅÇ":
        return True
    decomposed = unicodedata.normalize("NFD", char)
    has_common_accent = re.fullmatch("[a-zA-Z][\u0300-\u0303\u0308\u030c]", decomposed)
    return bool(has_common_accent) and char < "ƀ"  # where Latin Extended-B starts


# CSV and JSON


def _to_csv(table: Table) -> str:
    records = table.records()
    fields = list(dict.fromkeys(field for record in records for field in record))
    page = io.StringIO()
    writer = csv.DictWriter(page, fields, lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({field: _csv_value(value) for field, value in record.items()})
    return page.getvalue()


def _csv_value(value: Any) -> Any:
    if isinstance(value, list):
        return " ".join(value)
    return csv_text(value) if isinstance(value, str) else value


def _to_json(table: Table) -> str:
    return json.dumps(table.records(), indent=2) + "\n"
