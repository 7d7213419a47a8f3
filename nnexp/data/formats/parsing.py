"""A Parser tells a file's format, by its name or else by its first lines, and reads it as that."""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from nnexp.data.formats import corrected, delimited
from nnexp.data.formats import lines as line_formats
from nnexp.data.formats.binary import read_arrow, read_parquet, read_xlsx
from nnexp.data.formats.columns import ANSWERS, MARGIN, Parsed, Record, has_column, name_key
from nnexp.data.formats.json_records import read_json
from nnexp.data.formats.sources import (
    PART,
    FileSource,
    Pipe,
    errors_naming,
    open_text,
    peek,
    refuse_oversize,
    sources,
    whole_lines,
)
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import quote

log = logging.getLogger(__name__)

_BATCH_RECORDS = 1000
_BATCH_CHARACTERS = 1_000_000

_UNREAD_EXTENSION = re.compile(r"\.(xls|ods|numbers|tar|tgz|bz2|xz|zst|7z|rar|zip)")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_JSON_ROWS_START = re.compile(r'\s*(\[\s*)?\[\s*("|\d+\s*,\s*")')

# This is how a labelled line starts in each format, in the order in which they are tried.
_LINE_STARTS = {
    "fasttext": re.compile(r".*?(?<!\S)__label__"),
    "pipes": re.compile(r"[^\t|]+\t?\|\|\|"),
    "labeled": re.compile(r" *\S[^\t]*\t"),
    "trees": re.compile(r"\s*\(\d+ \(\d+ "),
    "trec": re.compile(r"[A-Z]+:[a-z]+ "),
}


@dataclass(frozen=True)
class Parser:
    """A Parser opens files as records that have the `roles` that are needed.

    With `phrases`, a treebank gives every phrase. Lines that are all among `classes` are bare
    labels, even if they look like a header or markup. With `blank_labels`, a blank line among bare
    labels counts. With a `pipe`, a stream that pauses is judged by the lines that have arrived.
    """

    options: ReadOptions
    roles: Roles
    phrases: bool = False
    classes: Collection[str] = ()
    blank_labels: bool = False
    pipe: Pipe | None = None

    @contextmanager
    def open(self, path: str | Path, *, streaming: bool = False) -> Iterator[Parsed]:
        """Open a file, of any size if it is `streaming`. Errors inside the block name the file."""
        with errors_naming(Path(path)):
            files = sources(Path(path))
            if not streaming:
                refuse_oversize(files, self.options.format)
            if len(files) > 1:
                yield self._join_shards(files)
            else:
                with self._parse(files[0]) as parsed:
                    yield parsed

    def next_batch(self, records: Iterator[Record]) -> list[Record]:
        """Take a stream's records until the batch is full, or until no more are waiting."""
        batch, size = [], 0
        for record in records:
            batch.append(record)
            size += len(record.text) + sum(map(len, record.metadata.values()))
            is_full = len(batch) == _BATCH_RECORDS or size >= _BATCH_CHARACTERS
            if is_full or (self.pipe and self.pipe.has_paused()):
                break
        return batch

    def _join_shards(self, shards: list[FileSource]) -> Parsed:
        # The layout is that of the user's own largest file, since some may be empty.
        for shard in sorted(shards, key=lambda shard: -shard.path.stat().st_size):
            with errors_naming(shard.path.name), self._parse(shard) as parsed:
                layout = parsed
            if MARGIN not in layout.header:
                break

        def records_of(shard: FileSource) -> Iterator[Record]:
            with errors_naming(shard.path.name), self._parse(shard) as parsed:
                if MARGIN in parsed.header:
                    yield from corrected.records_beside(layout, parsed, self.options)
                elif parsed.label_names == layout.label_names:
                    yield from parsed.records
                else:
                    raise NnexpError("it names its labels otherwise than the other shards do.")

        records = chain.from_iterable(map(records_of, shards))
        renumbered = (record._replace(number=n) for n, record in enumerate(records, 1))
        return replace(layout, records=renumbered, unit="example")

    @contextmanager
    def _parse(self, source: FileSource) -> Iterator[Parsed]:
        options, roles = corrected.options_for(source, self.options), self.roles
        format = options.format or _format_by_name(source)
        if format == "folder":
            records = line_formats.read_folder(source.path, options)
            yield _select_part(Parsed(format, records, "example"), source)
        elif format == "xlsx":
            with source.open() as file:
                yield read_xlsx(file, roles, options, sheet=PART.join(source.parts) or None)
        elif format == "parquet":
            with source.open() as file:
                yield _select_part(read_parquet(file, roles, options, source.partition), source)
        elif format == "arrow":
            with source.open() as file:
                yield _select_part(read_arrow(file, roles, options), source)
        else:
            with open_text(source, options.encoding, self.pipe) as pieces:
                parsed = replace(self, options=options)._parse_text(pieces, format, source)
                place = f"{source.path.name}, {parsed.unit} "
                records = line_formats.noting_garbled_boms(parsed.records, lambda n: f"{place}{n}")
                yield replace(parsed, records=records)

    def _parse_text(self, pieces: Iterator[str], format: str | None, source: FileSource) -> Parsed:
        head, pieces = peek(pieces, delimited.HEADER_SEARCH_ROWS, self.pipe)
        options = self.options
        if format in (None, "csv", "tsv"):
            options = delimited.with_remembered_layout(head, options)
        if self.classes and all(line.strip() in self.classes for line in head if line.strip()):
            format = "text"
        elif not options.format and format == "labeled" and (options.columns or options.delimiter):
            format = "tsv"
        format = format or _format_by_content(head, self.roles, options)
        if format not in ("json", "jsonl"):
            parser = replace(self, options=options)
            return _select_part(parser._parse_lines(head, whole_lines(pieces), format), source)
        if "split" in self.roles:
            return _select_part(read_json(pieces, self.roles, options), source)
        return read_json(pieces, self.roles, options, keys=source.parts)

    def _parse_lines(self, head: list[str], lines: Iterator[str], format: str) -> Parsed:
        if "text" not in self.roles and self._holds_bare_labels(head, format):
            # Among label<TAB>text lines, as for `predict`, a blank one is no example.
            keep_blanks = self.blank_labels and not any("\t" in line.strip() for line in head)
            if format in ("csv", "tsv") and self.options.quote == '"':
                lines = map(_unquoted, lines)
            return Parsed(format, line_formats.bare_labels(lines, keep_blanks))
        if format in ("csv", "tsv"):
            return delimited.read_delimited(head, lines, format, self.roles, self.options)
        if format == "text":
            read = line_formats.pair_lines if "pair" in self.roles else line_formats.plain_lines
            return Parsed(format, read(lines))
        if format == "trees":
            return Parsed(format, line_formats.tree_lines(lines, self.phrases))
        if format == "labeled":
            line_formats.refuse_other_columns(head, self.options)
        return Parsed(format, line_formats.labelled_lines(lines, format))

    def _holds_bare_labels(self, head: list[str], format: str) -> bool:
        if format not in ("csv", "tsv"):
            return format in ("labeled", "text")
        if self.options.columns or _has_header(head, self.roles, self.options):
            return False
        # `nnexp predict > answers.csv` leaves no header, and one column or a set of labels.
        cells = delimited.header_names(head, self.options)
        if len(cells) <= 1:
            return True
        starts_a_set = cells[0] in self.classes or cells[0].startswith(("('", "['", "{'"))
        return self.options.task.has_label_sets and starts_a_set


def _unquoted(line: str) -> str:
    """Return a line that is a single CSV cell without its quotes."""
    cell = re.fullmatch(r'"((?:[^"]|"")*)"\s*', line)
    return cell[1].replace('""', '"') if cell else line


def _select_part(parsed: Parsed, source: FileSource) -> Parsed:
    """For FILE::PART, keep only the rows that have that value in the split column."""
    if not source.parts:
        return parsed
    part = PART.join(source.parts)
    if "split" not in parsed.columns:
        raise NnexpError(
            f"it has no part {quote(part)}. FILE::PART names a zip's member, a JSON key, a "
            "sheet, a split's shards, or a value in the column that data.split_column names."
        )
    records = (r._replace(split="") for r in parsed.records if name_key(r.split) == name_key(part))
    columns = {role: name for role, name in parsed.columns.items() if role != "split"}
    return replace(parsed, records=records, columns=columns)


def _format_by_name(source: FileSource) -> str | None:
    if source.path.is_dir():
        return "folder"
    if _UNREAD_EXTENSION.fullmatch(source.extension):
        raise NnexpError(
            f"nnexp does not read {source.extension} files. Unpack it, or save it as .xlsx or .csv."
        )
    return source.format


def _format_by_content(head: list[str], roles: Roles, options: ReadOptions) -> str:
    lines = [line for line in head if line.strip()]
    start = "".join(lines[:3])
    if _JSON_START.match(start) or (options.columns and _JSON_ROWS_START.match(start)):
        return "json"
    if options.columns or options.delimiter:
        return "tsv"
    if _has_header(head, roles, options):
        return "csv"
    needs_labels = "label" in roles
    if not needs_labels and (options.labels or options.pairs):
        return "text"
    for format, line_start in _LINE_STARTS.items():
        labelled = [line for line in lines if line_start.match(line)]
        if not labelled:
            continue
        # Where labels are needed, the lines without one are reported; elsewhere they are prose.
        if needs_labels and 2 * len(labelled) >= len(lines):
            return format
        if labelled == lines and not (format == "labeled" and _is_prose(lines)):
            log.warning(
                "The lines look labelled (format %s), so the labels are left out. "
                "To keep whole lines, use %s.",
                format,
                how_to_set("format", "text"),
            )
            return format
    if needs_labels and "text" in roles and delimited.is_table(head, options):
        return "csv"  # It has no usual header, and that reader's error says what to do.
    return "labeled" if needs_labels else "text"


def _is_prose(lines: list[str]) -> bool:
    """Say whether what precedes the tabs is no label, which is one word or else comes again."""
    starts = [line.partition("\t")[0].strip() for line in lines]
    return len(set(starts)) == len(starts) and any(" " in start for start in starts)


def _has_header(head: list[str], roles: Roles, options: ReadOptions) -> bool:
    """Say whether a line names both a text and a label column, or the very column asked for."""
    names = delimited.header_names(head, options)
    name_keys = set(map(name_key, names))
    if delimited.header_score(names, options) == delimited.FULL_HEADER:
        return True
    if "text" not in roles:
        if options.label_column and has_column(names, "label", options):
            return True
        # Synonyms do not count here: a first line such as `topic` may well be a label itself.
        usual = {"label", *options.task.label_columns}
        if options.are_answers:
            usual |= ANSWERS
        return not name_keys.isdisjoint(usual)
    if name_keys.intersection(map(name_key, options.kept_columns)):
        return True
    for role in "text", "label", "pair", "id":
        if options.column(role) and has_column(names, role, options):
            return True
    # Beside other short names, the text's column is no line of prose.
    are_short = len(names) > 1 and all(len(name.split()) < 2 for name in names)
    remembered = options.remembered.get("text_column") or []
    if isinstance(remembered, str):
        remembered = [remembered]
    names_text = not name_keys.isdisjoint({"text", *map(name_key, remembered)})
    return "label" not in roles and are_short and names_text
