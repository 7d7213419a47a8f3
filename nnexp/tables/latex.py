"""A table for a paper. It needs the booktabs package and nothing else."""

import re
import unicodedata
from itertools import groupby

from nnexp.tables.layout import Column, Entry, lay_out
from nnexp.tables.notes import BETTER, RECOMMENDED, WORSE
from nnexp.tables.table import Table
from nnexp.wording import printable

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


def to_latex(table: Table) -> str:
    layout = lay_out(table)
    columns = layout.columns
    rows = zip(*map(_entries, columns), strict=True)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        f"% Reproduce: {printable(layout.command)}",
        r"\begin{table}",
        r"\centering\small",
        rf"\begin{{tabular}}{{{''.join('r' if c.is_number else 'l' for c in columns)}}}",
        r"\toprule",
        " & ".join(escape(column.title) for column in columns) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{escape(' '.join([layout.caption + '.', *layout.notes]))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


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
