"""Examples, texts or labels from a file in any format, the same however it was saved."""

import unicodedata
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from nnexp.data.examples import Examples
from nnexp.data.formats.parsing import parse
from nnexp.data.formats.records import Parsed, Record, Role, Roles
from nnexp.data.limits import MAX_CLASSES, MAX_EXAMPLE_CHARACTERS, TOO_LONG
from nnexp.data.options import ReadOptions, spellings
from nnexp.errors import NnexpError
from nnexp.wording import listing, quote

AS_IT_COMES = ReadOptions()


@dataclass(frozen=True)
class DataFile:
    """A file's examples, and how it was understood."""

    examples: Examples
    groups: tuple[str, ...]
    format: str
    columns: dict[Role, str]


def read_file(
    path: str | Path,
    options: ReadOptions = AS_IT_COMES,
    *,
    labelled: bool = True,
    phrases: bool = False,
) -> DataFile:
    """Every example, in the file's order. Text without labels loses its blank lines."""
    roles: Roles = ("text", "label") if labelled else ("text",)
    if options.group_column:
        roles += ("group",)
    with parse(Path(path), options, roles, phrases) as parsed:
        if options.group_column and not parsed.columns:
            raise NnexpError(f"data.group_column needs a table, not the format {parsed.format}.")
        records = list(_labelled(parsed) if labelled else (r for r in _cleaned(parsed) if r.text))
        if not records:
            raise NnexpError("there are no examples: it is empty, or holds only a header.")
        _, texts, labels, groups = zip(*records, strict=True)
        _refuse_labels_without_texts(records, parsed.unit)
    examples = Examples(texts, labels if labelled else ())
    return DataFile(examples, groups, parsed.format, parsed.columns)


def stream_texts(path: str | Path, options: ReadOptions = AS_IT_COMES) -> Iterator[str]:
    """A text for each record, or for each plain line, even an empty one. `-` is standard input."""
    with parse(Path(path), options, ("text",)) as parsed:
        for record in _cleaned(parsed):
            yield record.text


def read_labels(
    path: str | Path, options: ReadOptions = AS_IT_COMES, classes: Container[str] = ()
) -> list[str]:
    """The labels of a labelled file, or of a file with a bare label a line.

    Lines that are all among `classes` are bare labels, even if they look like a header or markup.
    """
    with parse(Path(path), options, ("label",), classes=classes) as parsed:
        return [record.label for record in _labelled(parsed)]


def _cleaned(parsed: Parsed) -> Iterator[Record]:
    for number, text, label, group in parsed.records:
        if len(text) > MAX_EXAMPLE_CHARACTERS:
            raise NnexpError(f"{parsed.unit} {number} {TOO_LONG}")
        try:
            record = Record(number, _normalized(text), _label(label), group and _normalized(group))
        except UnicodeError as error:
            raise NnexpError(
                f"{parsed.unit} {number} holds half a character, as a cut-off emoji leaves "
                f"({error}). Remove it."
            ) from None
        yield record


@lru_cache(maxsize=MAX_CLASSES)
def _label(label: str) -> str:
    """A label is printed in one field of one line, so it holds no tab or line break."""
    return " ".join(_normalized(label).split())


def _normalized(text: str) -> str:
    if not text.isascii():
        text.encode()  # Fails on a lone surrogate, which JSON allows and no output could hold.
        text = unicodedata.normalize("NFC", text)
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def _labelled(parsed: Parsed) -> Iterator[Record]:
    """The records, and after the last an error that names all those without a label."""
    classes = set()
    unlabelled: list[int] = []
    first_text = ""
    for record in _cleaned(parsed):
        if not record.label:
            unlabelled.append(record.number)
            first_text = first_text or record.text
            continue
        classes.add(record.label)
        if len(classes) > MAX_CLASSES:
            raise NnexpError(
                f"it has more labels than the limit of {MAX_CLASSES:,} classes, such as "
                f"{quote(record.label)}. Are the text and label columns swapped?"
            )
        yield record
    if unlabelled:
        place = _places(parsed.unit, unlabelled)
        shown = f" ({quote(first_text)})" if first_text else ""
        raise NnexpError(f"no label on {place}{shown}. {_label_advice(parsed, bool(classes))}")


def _refuse_labels_without_texts(records: list[Record], unit: str) -> None:
    """An empty text is an example, but a title or a row of totals must not become a class."""
    classes = {record.label for record in records if record.text}
    if strays := [record for record in records if record.label not in classes]:
        raise NnexpError(
            f"no text on {_places(unit, [stray.number for stray in strays])}, nor anywhere for "
            f"the label {quote(strays[0].label)}. Remove whatever is not an example."
        )


def _places(unit: str, numbers: list[int]) -> str:
    return f"{unit}{'s' if len(numbers) > 1 else ''} {listing(numbers)}"


def _label_advice(parsed: Parsed, any_labelled: bool) -> str:
    if any_labelled:
        return "Give every example a label, and remove whatever is not an example."
    if parsed.columns:
        return f"If the labels are in another column, use {spellings('label_column', 'NAME')}."
    expected = "label<TAB>text" if parsed.format == "labeled" else f"the format {parsed.format}"
    return f"It was read as {expected}; name another format with {spellings('format', 'NAME')}."
