"""Rows of values as aligned plain text."""

from collections.abc import Iterable

from rich.cells import cell_len

from nnexp.utils.wording import printable


def columns(rows: Iterable[Iterable[object]], indent: int = 0) -> str:
    """The first column is aligned left, and the others right. Floats get six decimals."""
    cells = [[_text(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for first, *rest in cells:
        padded = (
            " " * (w - cell_len(cell)) + cell for cell, w in zip(rest, widths[1:], strict=True)
        )
        line = "  ".join([first + " " * (widths[0] - cell_len(first)), *padded])
        lines.append(" " * indent + line.rstrip())
    return "\n".join(lines)


def _text(value: object) -> str:
    return f"{value + 0.0:.6f}" if isinstance(value, float) else printable(value)
