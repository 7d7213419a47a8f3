"""Write rows of values as aligned plain text or as a Markdown table."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from nnexp.utils.wording import printable

_SHORTEST_RULE = 3  # some Markdown readers need three characters under a title


def aligned(rows: Iterable[Iterable[object]], indent: int = 0, *, all_left: bool = False) -> str:
    """Return the rows as lines whose columns line up. Floats get six decimals.

    The first column is aligned left and the others right, unless `all_left` is set. Then a row's
    last value is not padded, so a heading or a long name widens no column.
    """
    text_rows = [[_as_text(value) for value in row] for row in rows]
    widths: dict[int, int] = {}
    for row in text_rows:
        measured = row[:-1] if all_left else row
        for i, text in enumerate(measured):
            widths[i] = max(widths.get(i, 0), cell_len(text))

    lines = []
    for row in text_rows:
        padded = [
            _pad(text, widths.get(i, 0), right=i > 0 and not all_left) for i, text in enumerate(row)
        ]
        lines.append(" " * indent + "  ".join(padded).rstrip())
    return "\n".join(lines)


def markdown_table(rows: Iterable[Iterable[object]], left: Sequence[int] = (0,)) -> str:
    """Return a Markdown table whose header is the first row. The values must be escaped already.

    The columns whose positions are in `left` are aligned left, and the others right.
    """
    columns = []
    for i, values in enumerate(zip(*rows, strict=True)):
        right = i not in left
        title, *body = pad_column(map(str, values), right=right, min_width=_SHORTEST_RULE)
        rule = "-" * (cell_len(title) - 1) + (":" if right else "-")
        columns.append([title, rule, *body])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def pad_column(texts: Iterable[str], *, right: bool, min_width: int = 0) -> list[str]:
    """Pad the texts to one width on a screen, where some characters take two places."""
    texts = list(texts)
    width = max(min_width, *map(cell_len, texts))
    return [_pad(text, width, right=right) for text in texts]


def _pad(text: str, width: int, *, right: bool) -> str:
    spaces = " " * (width - cell_len(text))
    return spaces + text if right else text + spaces


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.6f}"  # adding zero turns -0.0 into 0.0
    return printable(value)
