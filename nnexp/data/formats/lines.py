"""This module reads plain text, with no quoting: an example a line, or folders of classes."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from nnexp.data.cells import MAX_EXAMPLE_CHARACTERS, MAX_NESTING, TOO_DEEP, TOO_LONG
from nnexp.data.examples import Label
from nnexp.data.formats import sources
from nnexp.data.formats.columns import Record, has_column, name_key
from nnexp.data.formats.layouts import advice_to_name_columns, are_labels, has_label_last
from nnexp.data.formats.sources import FileSource, as_typed, errors_naming, files_under, open_text
from nnexp.data.options import NO_QUOTES, ReadOptions
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import listing, printable, quote

log = logging.getLogger(__name__)

# This is UTF-8's byte-order mark, once it has been read as cp1252 or Latin-1.
_GARBLED_BOM = "ï»¿"
_FILE_OF_LABELS = re.compile(r"(?i)(.*[\W_])?labels?(\..*)?")
_FASTTEXT_LABEL = re.compile(r"__label__(\S*)")
_TREC_LABEL = re.compile(r"\s*([A-Z]+):[a-z]+\s")
# This is ASCII, because a no-break space belongs to its word.
_TREE_TOKEN = re.compile(r"\(\s*([^\s()]*)|(\))|([^\s()]+)", re.ASCII)


def _split_at(separator: str, line: str) -> tuple[str, str]:
    label, found, text = line.partition(separator)
    return (label, text) if found else ("", line)


def _split_fasttext(line: str) -> tuple[Label, str]:
    return tuple(_FASTTEXT_LABEL.findall(line)), _FASTTEXT_LABEL.sub("", line)


def _split_trec(line: str) -> tuple[str, str]:
    match = _TREC_LABEL.match(line)
    return (match[1], line[match.end() :]) if match else ("", line)


# Each returns a line's label and its text.
_SPLITTERS: dict[str, Callable[[str], tuple[Label, str]]] = {
    "labeled": partial(_split_at, "\t"),
    "pipes": partial(_split_at, "|||"),
    "fasttext": _split_fasttext,
    "trec": _split_trec,
}


def plain_lines(lines: Iterable[str]) -> Iterator[Record]:
    return (Record(number, line) for number, line in enumerate(lines, 1))


def bare_labels(lines: Iterable[str], keep_blanks: bool) -> Iterator[Record]:
    """Yield the first tab-separated field of each line as a label."""
    for number, line in enumerate(lines, 1):
        label, _, rest = line.partition("\t")
        if (keep_blanks or line.strip()) and not _is_header(label, rest):
            yield Record(number, label=label)


def labelled_lines(lines: Iterable[str], format: str) -> Iterator[Record]:
    split = _SPLITTERS[format]
    for number, line in enumerate(lines, 1):
        label, text = split(line.rstrip("\n"))
        label_text = "".join(label)
        if (label_text.strip() or text.strip()) and not _is_header(label_text, text):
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


def refuse_other_columns(head: list[str], options: ReadOptions) -> None:
    """Refuse lines that are to be label<TAB>text, but have more columns or the two swapped.

    A tab inside a text is a space, but one inside every text sets off another column.
    """
    rows = [line.strip().split("\t") for line in head if line.strip()]
    if not rows:
        return
    full_rows = [row for row in rows if len(row) == len(rows[0])]
    has_more = len(rows) > 1 and all(len(row) > 2 for row in rows)
    has_swapped_header = len(rows[0]) == 2 and _is_header(label=rows[0][1], text=rows[0][0])
    looks_swapped = not options.format and has_label_last(full_rows)
    if has_more or has_swapped_header or looks_swapped:
        raise NnexpError(
            f"the fields {listing(rows[0], 6, width=24)} are not label<TAB>text. Under a header, "
            f"they can be read with {how_to_set('format', 'tsv')}. "
            f"Without one, {advice_to_name_columns(full_rows, quote_char=NO_QUOTES)}"
        )


def noting_garbled_boms(records: Iterable[Record], place: Callable[[int], str]) -> Iterator[Record]:
    """Yield the records, and then warn of any that begin with a mis-decoded byte-order mark."""
    places = []
    for record in records:
        if record.text.startswith(_GARBLED_BOM) or record.label[:3] == _GARBLED_BOM:
            places.append(place(record.number))
        yield record
    if places:
        log.warning(
            "%s, a byte-order mark in the wrong encoding, is read as text at the start of %s. "
            "Remove it, or check data.encoding (or --encoding).",
            _GARBLED_BOM,
            listing(places, 5, width=200),
        )


def _is_header(label: str, text: str) -> bool:
    return name_key(label) == "label" and has_column([text], "text", ReadOptions())


# Bracketed trees with a label on every node, as in the Stanford Sentiment Treebank


def tree_lines(lines: Iterable[str], every_phrase: bool) -> Iterator[Record]:
    """Yield each tree's sentence or, with `every_phrase`, each phrase where it first occurs."""
    seen = set()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            phrases = _phrases(line, every_phrase)
        except NnexpError as error:
            raise NnexpError(f"line {number} {error}") from None
        for label, text in phrases:
            if (label, text) not in seen:
                yield Record(number, text, label)
            if every_phrase:
                seen.add((label, text))


def _phrases(tree: str, every_node: bool) -> list[tuple[str, str]]:
    """Return the label and the words of the root or, with `every_node`, of each node up to it."""
    words: list[str] = []
    open_nodes: list[tuple[str, int]] = []  # the label, and the index of the first word
    closed_nodes: list[tuple[str, int, int]] = []  # the same, and the index past the last word
    for label, closing, word in _TREE_TOKEN.findall(tree):
        if label and (open_nodes or not closed_nodes):
            open_nodes.append((label, len(words)))
            if len(open_nodes) > MAX_NESTING:
                raise NnexpError(TOO_DEEP)
        elif word and open_nodes:
            words.append(word)
        elif closing and open_nodes:
            closed_nodes.append((*open_nodes.pop(), len(words)))
        else:
            raise _not_a_tree(tree)
    if open_nodes or not closed_nodes:
        raise _not_a_tree(tree)
    nodes = closed_nodes if every_node else closed_nodes[-1:]
    return [(label, " ".join(words[start:end])) for label, start, end in nodes]


def _not_a_tree(line: str) -> NnexpError:
    example = "(3 (2 It) (3 works))"
    return NnexpError(f"is not one whole tree such as {example}: {quote(line.strip())}.")


# Folders


def read_folder(folder: Path, options: ReadOptions) -> Iterator[Record]:
    """Read a file per class, with a text a line, or a folder per class, with a text a file."""
    entries = _entries_by_class(folder, options)
    records: list[Record] = []
    files: list[Path] = []  # of each record
    for label, entry in entries.items():
        own_files = files_under(entry)
        nested = [str(file.relative_to(folder)) for file in own_files if entry in file.parents[1:]]
        if nested:
            log.warning(
                "The class %s holds a further folder, whose files count as its examples too: %s.",
                quote(label),
                listing(nested, 5),
            )
        start = len(records)
        for file in own_files:
            metadata = {} if file == entry else {"file": printable(file.name)}
            for text in _texts_in(file, folder, options.encoding):
                records.append(Record(len(records) + 1, text, label, metadata=metadata))
                files.append(file)
        if not any(record.text.strip() for record in records[start:]):
            raise NnexpError(f"the class {quote(entry.name)} has no examples. Fill or remove it.")
    yield from noting_garbled_boms(records, lambda number: str(files[number - 1]))


def _entries_by_class(folder: Path, options: ReadOptions) -> dict[str, Path]:
    entries = [
        entry
        for entry in sources.visible_entries(folder)
        if entry.is_dir() or not sources.README_OR_LICENCE.fullmatch(entry.name)
    ]
    files = [entry.name for entry in entries if not entry.is_dir()]
    if 0 < len(files) < len(entries):
        raise NnexpError(
            f"beside its folders it holds {listing(files)}. "
            "Keep either a folder per class or a file per class in it."
        )
    if files and not options.format:
        _refuse_parallel_files(
            {file: _texts_in(file, folder, options.encoding) for file in entries}
        )
    labels = _labels_of_files(files) if files else [entry.name for entry in entries]
    if len(sources.splits_named_in(" ".join(labels))) > 1:
        raise NnexpError(
            f"{listing(labels)} look like splits, not classes. "
            "Name each itself, with data.train, data.dev and data.test."
        )
    return dict(zip(labels, entries, strict=True))


def _refuse_parallel_files(lines: dict[Path, list[str]]) -> None:
    """Refuse files that are no classes, since one has a label for each line of another."""
    for labels in lines:
        is_named = _FILE_OF_LABELS.fullmatch(labels.name)
        if not is_named and not are_labels(lines[labels]):
            continue
        as_long = [f for f in lines if f != labels and len(lines[f]) == len(lines[labels])]
        if candidates := [file for file in as_long if is_named or not are_labels(lines[file])]:
            # A file of tags may stand beside them, which has few different words.
            texts = max(candidates, key=lambda file: len(set("".join(lines[file]).split())))
            raise NnexpError(
                f"{quote(labels.name)} looks like the labels of {quote(texts.name)}, not a class. "
                f"Name the texts' file, as in data.train={as_typed(texts)}, and add "
                f"{how_to_set('train_labels', as_typed(labels))}. Dev and test have such keys too. "
                f"If each file is a class, use {how_to_set('format', 'folder')}."
            )


def _labels_of_files(names: list[str]) -> list[str]:
    """Return the part of each name that differs: `pos` for both pos.txt and reviews.pos."""
    paths = [Path(re.sub(r"(?i)\.gz$", "", name)) for name in names]
    stems = [path.stem for path in paths]
    extensions = [path.suffix[1:] for path in paths]
    for labels in stems, extensions:
        if len(set(labels)) == len(names) and all(labels):
            return labels
    raise NnexpError(f"the files {listing(names)} do not each name a class. Rename them.")


def _texts_in(file: Path, folder: Path, encoding: str) -> list[str]:
    source = FileSource(file)
    with errors_naming(file.relative_to(folder)), open_text(source, encoding) as pieces:
        if source.format not in (None, "text"):
            raise NnexpError(
                "a folder of classes holds plain text. Name this file itself instead, "
                f"or all such files with a pattern: FOLDER/*{file.suffix}"
            )
        if file.parent == folder:
            return [line for line in sources.whole_lines(pieces) if line.strip()]
        lines, size = [], 0
        for line in sources.whole_lines(pieces):
            lines.append(line)
            size += len(line)
            if size > MAX_EXAMPLE_CHARACTERS:
                raise NnexpError(f"this file {TOO_LONG}")
        return ["".join(lines)]
