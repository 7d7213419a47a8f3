"""A table for the terminal. It reads the same without colour, and no number is ever cut."""

import io
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from nnexp.tables.columns import Column, Entry
from nnexp.tables.layout import Grid, lay_out
from nnexp.tables.table import Table
from nnexp.utils.wording import printable

_PIPED_WIDTH = 100


def to_text(table: Table) -> str:
    page = io.StringIO()
    _print(table, Console(file=page, width=_PIPED_WIDTH, color_system=None))
    return "".join(f"{line.rstrip()}\n" for line in page.getvalue().splitlines())


def show(table: Table) -> None:
    console = Console()
    if console.is_terminal:
        _print(table, console)
    else:
        print(to_text(table), end="")


def _print(table: Table, console: Console) -> None:
    def say(text: str, style: str = "", *, is_copied: bool = False) -> None:
        console.print(Text(printable(text), style), soft_wrap=is_copied)

    layout = lay_out(table, bold="*")
    for grid in layout, *layout.slices:
        console.print(Text(printable(grid.caption), "bold"), end="\n\n")
        for header, *rows in _blocks(grid, console.width):
            for line in header, Text("─" * header.cell_len, "dim"), *rows, Text():
                console.print(line, soft_wrap=True)
    for note in layout.notes:
        say(note, "dim")
    for heading, lines in ("Reproduce: ", layout.reproduce), ("Data: ", layout.sources):
        for i, text in enumerate(lines):
            say((" " * len(heading) if i else heading) + text, "dim", is_copied=True)
    for verdict in layout.verdicts:
        console.print()
        say(verdict.text, "bold")
        if verdict.command:
            say(f"  {verdict.command}", is_copied=True)


def _blocks(layout: Grid, width: int) -> Iterator[list[Text]]:
    """A table that is too wide is set tighter, or else goes on in another block below."""
    for tight in False, True:
        if (lines := _lines(layout.columns, tight))[0].cell_len <= width:
            yield from [lines] * bool(layout.groups)
            return

    def fits(columns: Sequence[Column]) -> bool:
        return _lines([layout.names, *columns])[0].cell_len <= width

    if not fits(layout.columns[1:2]):
        yield lines
        return
    block: list[Column] = []
    for group in layout.groups:
        for piece in [group] if fits(group) else [[column] for column in group]:
            if block and not fits(block + piece):
                yield _lines([layout.names, *block])
                block = []
            block += piece
    yield _lines([layout.names, *block])


def _lines(columns: Sequence[Column], tight: bool = False) -> list[Text]:
    gap = Text(" " if tight else "  ")
    return [gap.join(row) for row in zip(*(_align(c, tight) for c in columns), strict=True)]


def _align(column: Column, tight: bool) -> list[Text]:
    """Marks hang to the right, so that the digits stay in line, which rich's tables cannot do."""
    entries = [Entry(column.title), *column.entries]
    texts = [Text(printable(e.text).replace(" ± ", "±" if tight else " ± ")) for e in entries]
    marks = ["*" * entry.bold + entry.marks for entry in entries]
    width, overhang = max(text.cell_len for text in texts), max(map(len, marks))
    for text, mark, entry in zip(texts, marks, entries, strict=True):
        text.align("right" if column.is_number else "left", width)
        text.append(mark.ljust(overhang))
        text.stylize("bold" * entry.bold)
    return texts
