"""A table for a paper. It needs the booktabs package and nothing else."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from nnexp.tables.columns import Column, Entry
from nnexp.tables.layout import Grid, lay_out
from nnexp.tables.notes import BETTER, RECOMMENDED, WORSE
from nnexp.tables.table import Table
from nnexp.utils.wording import printable

_MARKS = {RECOMMENDED: r"\dagger", BETTER: r"\uparrow", WORSE: r"\downarrow"}
_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    # After `\\`, a bracket or a star would be read as its argument.
    **{char: f"{{{char}}}" for char in "[]*`"},
    **{mark: f"${command}$" for mark, command in _MARKS.items()},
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
}
# How many characters fit across the text of LaTeX's article class, in each size.
_SIZES = {r"\small": 76, r"\footnotesize": 84, r"\scriptsize": 94, r"\tiny": math.inf}
_ROWS_TO_A_PAGE = 40


def to_latex(table: Table) -> str:
    layout = lay_out(table)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% Reproduce: {printable(command)}" for command in layout.reproduce),
        *(f"% Data: {printable(source)}" for source in layout.sources),
        *[f"% This table: {printable(layout.command)}"] * (layout.command not in layout.reproduce),
    ]
    rows = _rows(layout)
    if layout.quoted_rows:
        rows.insert(-layout.quoted_rows, r"\midrule")
    lines += _float(layout, rows, layout.notes)
    for grid in layout.slices:
        rows = _rows(grid)
        for start in range(0, len(rows), _ROWS_TO_A_PAGE):
            lines += _float(grid, rows[start : start + _ROWS_TO_A_PAGE], ["Continued."][:start])
    return "\n".join(lines) + "\n"


def _float(grid: Grid, rows: Sequence[str], notes: Sequence[str]) -> list[str]:
    columns = grid.columns
    width = sum(_width(column) + 2 + any(e.marks for e in column.entries) for column in columns)
    size = next(size for size, fits in _SIZES.items() if width <= fits)
    return [
        r"\begin{table}",
        rf"\centering{size}\setlength{{\tabcolsep}}{{0.5em}}",
        rf"\begin{{tabular}}{{{''.join(map(_alignment, columns))}}}",
        r"\toprule",
        " & ".join(map(_heading, columns)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{escape(' '.join([grid.caption + '.', *notes]))}}}",
        r"\end{table}",
    ]


def _alignment(column: Column) -> str:
    """Marks hang into the gap after their column, so that the digits stay in line."""
    has_marks = any(entry.marks for entry in column.entries)
    return ("r" if column.is_number else "l") + r"@{\hspace{1.5em}}" * has_marks


def _rows(grid: Grid) -> list[str]:
    return [" & ".join(row) + r" \\" for row in zip(*map(_entries, grid.columns), strict=True)]


def _title_lines(column: Column) -> list[str]:
    """A title that is wider than its numbers takes two lines."""
    widest = max((len(entry.text) for entry in column.entries), default=0)
    is_wide = column.is_number and len(column.title) > widest + 2
    return re.split(r"(?<!^p) ", column.title, maxsplit=1) if is_wide else [column.title]


def _width(column: Column) -> int:
    return max(map(len, [*_title_lines(column), *(entry.text for entry in column.entries)]))


def _heading(column: Column) -> str:
    first, *rest = map(escape, _title_lines(column))
    return rf"\shortstack[r]{{\strut {first}\\\strut {rest[0]}}}" if rest else first


def escape(text: str) -> str:
    parts = []
    for known, run in groupby(printable(text), _pdflatex_knows):
        chars = "".join(run)
        if known:
            escaped = (_ESCAPES.get(char, char) for char in re.sub("-(?=-)", "-\0", chars))
            parts.append("".join(escaped).replace("\0", "{}"))
        else:
            # XeLaTeX and LuaLaTeX take any script. pdfLaTeX would stop, so it gets code points.
            points = " ".join(f"U+{ord(char):04X}" for char in chars)
            parts.append(rf"\ifdefined\Umathcode {chars}\else({points})\fi{{}}")
    return "".join(parts)


def _pdflatex_knows(char: str) -> bool:
    accented = re.fullmatch(
        "[a-zA-Z][\u0300-\u0303\u0308\u030c]", unicodedata.normalize("NFD", char)
    )
    return (
        char.isascii() or char in _ESCAPES or char in "ßæøåçÆØÅÇ" or bool(accented and char < "ƀ")
    )


def _entries(column: Column) -> list[str]:
    def typeset(entry: Entry) -> str:
        text = rf"\textbf{{{escape(entry.text)}}}" if entry.bold else escape(entry.text)
        marks = "".join(_MARKS[mark] for mark in entry.marks)
        return rf"{text}\rlap{{$^{{{marks}}}$}}" if marks else text

    return list(map(typeset, column.entries))
