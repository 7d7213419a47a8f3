"""Formats with an example a line, in which quotes are plain characters."""

import re
from collections.abc import Callable, Iterable, Iterator

from nnexp.data.examples import Label
from nnexp.data.formats.columns import fold, has_column
from nnexp.data.formats.headers import name_them
from nnexp.data.formats.records import Record
from nnexp.data.formats.trees import phrases
from nnexp.data.options import ReadOptions
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import listing, quote

FASTTEXT_LABEL = re.compile(r"__label__(\S*)")
TREC_LABEL = re.compile(r"\s*([A-Z]+):[a-z]+\s")


def _at(separator: str) -> Callable[[str], tuple[str, str]]:
    def split(line: str) -> tuple[str, str]:
        label, found, text = line.partition(separator)
        return (label, text) if found else ("", line)

    return split


def _fasttext(line: str) -> tuple[Label, str]:
    return tuple(FASTTEXT_LABEL.findall(line)), FASTTEXT_LABEL.sub("", line)


def _trec(line: str) -> tuple[str, str]:
    found = TREC_LABEL.match(line)
    return (found[1], line[found.end() :]) if found else ("", line)


# Each gives a line's label and its text.
SPLITTERS: dict[str, Callable[[str], tuple[Label, str]]] = {
    "labeled": _at("\t"),
    "pipes": _at("|||"),
    "fasttext": _fasttext,
    "trec": _trec,
}


def plain_lines(lines: Iterable[str]) -> Iterator[Record]:
    return (Record(number, line) for number, line in enumerate(lines, 1))


def bare_labels(lines: Iterable[str], keep_blanks: bool) -> Iterator[Record]:
    """The first tab-separated field of each line."""
    for number, line in enumerate(lines, 1):
        label, _, rest = line.partition("\t")
        if (keep_blanks or line.strip()) and not _is_header(label, rest):
            yield Record(number, label=label)


def labelled_lines(lines: Iterable[str], format: str) -> Iterator[Record]:
    split = SPLITTERS[format]
    for number, line in enumerate(lines, 1):
        label, text = split(line.rstrip("\n"))
        if ("".join(label).strip() or text.strip()) and not _is_header("".join(label), text):
            yield Record(number, text, label)


def pair_lines(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        first, *rest = line.split("\t")
        if len(rest) != 1 and line.strip():
            raise NnexpError(
                f"line {number} is not a pair of texts, first<TAB>second: {quote(line.strip())}. "
                f"For a table, name its columns with {how_to_set('pair_column', 'NAME')}."
            )
        yield Record(number, first, pair="".join(rest))


def tree_lines(lines: Iterable[str], every_phrase: bool) -> Iterator[Record]:
    """Each tree's sentence, or each labelled phrase where it first occurs."""
    seen = set()
    for number, line in enumerate(lines, 1):
        try:
            found = phrases(line, every_phrase) if line.strip() else []
        except NnexpError as error:
            raise NnexpError(f"line {number} {error}") from None
        for label, text in found:
            if (label, text) not in seen:
                yield Record(number, text, label)
            if every_phrase:
                seen.add((label, text))


def refuse_columns(head: list[str]) -> None:
    """A tab inside a text is a space, but one inside every text sets off another column."""
    fields = [line.strip().split("\t") for line in head if line.strip()]
    too_many = len(fields) > 1 and all(len(row) > 2 for row in fields)
    if too_many or any(len(row) == 2 and _is_header(row[1], row[0]) for row in fields[:1]):
        raise NnexpError(
            f"the fields {listing(fields[0], 6, width=24)} are not label<TAB>text. Under a header, "
            f"they can be read with {how_to_set('format', 'tsv')}. Without one, {name_them(fields)}"
        )


def _is_header(label: str, text: str) -> bool:
    return fold(label) == "label" and has_column([text], "text", ReadOptions())
