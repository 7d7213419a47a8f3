"""Opening a file with the parser for its format."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from nnexp.data.formats import lines
from nnexp.data.formats.columns import fold
from nnexp.data.formats.delimited import as_remembered, header_names, read_delimited
from nnexp.data.formats.detection import format_by_content, format_by_name, has_header
from nnexp.data.formats.folders import read_folder
from nnexp.data.formats.headers import HEADER_SEARCH_ROWS
from nnexp.data.formats.json_records import read_json
from nnexp.data.formats.parquet import read_parquet
from nnexp.data.formats.records import Parsed, Record
from nnexp.data.formats.sizes import refuse_oversize
from nnexp.data.formats.sources import PART, Source, sources
from nnexp.data.formats.streams import errors_naming, open_text, peek, whole_lines
from nnexp.data.formats.workbooks import read_xlsx
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError
from nnexp.utils.wording import quote


@dataclass(frozen=True)
class Parser:
    """How to read a file, and which of its `roles` are needed.

    Lines that are all among `classes` are bare labels, even if they look like a header or markup.
    With `blank_labels`, a blank line among bare labels counts.
    """

    options: ReadOptions
    roles: Roles
    phrases: bool = False
    classes: Collection[str] = ()
    blank_labels: bool = False

    @contextmanager
    def open(self, path: str | Path, *, streaming: bool = False) -> Iterator[Parsed]:
        """The file's records. Errors inside the block name the file."""
        with errors_naming(Path(path)):
            found = sources(Path(path))
            if not streaming:
                refuse_oversize(found, self.options)
            with self._parse(found[0]) if len(found) == 1 else self._shards(found) as parsed:
                yield parsed

    @contextmanager
    def _shards(self, shards: list[Source]) -> Iterator[Parsed]:
        def records(shard: Source) -> Iterator[Record]:
            with errors_naming(shard.path.name), self._parse(shard) as parsed:
                if parsed.label_names != first.label_names:
                    raise NnexpError("it names its labels otherwise than the other shards do.")
                yield from parsed.records

        largest = max(shards, key=lambda shard: shard.path.stat().st_size)  # Some may be empty.
        with errors_naming(largest.path.name), self._parse(largest) as first:
            pass
        numbered = enumerate(chain.from_iterable(map(records, shards)), 1)
        yield replace(first, records=(r._replace(number=n) for n, r in numbered), unit="example")

    @contextmanager
    def _parse(self, source: Source) -> Iterator[Parsed]:
        options, roles = self.options, self.roles
        format = options.format or format_by_name(source)
        if format == "folder":
            records = read_folder(source.path, options.encoding)
            yield self._part(Parsed(format, records, "example"), source)
        elif format == "xlsx":
            with source.open() as file:
                yield read_xlsx(file, roles, options, PART.join(source.parts) or None)
        elif format == "parquet":
            with source.open() as file:
                yield self._part(read_parquet(file, roles, options, source.partition), source)
        else:
            with open_text(source, options.encoding) as pieces:
                yield self._parse_text(pieces, format, source)

    def _parse_text(self, pieces: Iterator[str], format: str | None, source: Source) -> Parsed:
        head, pieces = peek(pieces, HEADER_SEARCH_ROWS)
        options = self.options
        if format in (None, "csv", "tsv"):
            options = as_remembered(head, options)
        if self.classes and all(line.strip() in self.classes for line in head if line.strip()):
            format = "text"
        elif not options.format and format == "labeled" and (options.columns or options.delimiter):
            format = "tsv"
        format = format or format_by_content(head, self.roles, options)
        if format in ("json", "jsonl"):
            if "split" in self.roles:
                return self._part(read_json(pieces, self.roles, options), source)
            return read_json(pieces, self.roles, options, source.parts)
        parser = replace(self, options=options)
        return self._part(parser._parse_lines(head, whole_lines(pieces), format), source)

    def _parse_lines(self, head: list[str], whole: Iterator[str], format: str) -> Parsed:
        if "text" not in self.roles and self._holds_bare_labels(head, format):
            return Parsed(format, lines.bare_labels(whole, self._counts_blanks(head)))
        if format in ("csv", "tsv"):
            return read_delimited(whole, format, self.roles, self.options)
        if format == "text":
            read = lines.pair_lines if "pair" in self.roles else lines.plain_lines
            return Parsed(format, read(whole))
        if format == "trees":
            return Parsed(format, lines.tree_lines(whole, self.phrases))
        if format == "labeled":
            lines.refuse_columns(head)
        return Parsed(format, lines.labelled_lines(whole, format))

    def _holds_bare_labels(self, head: list[str], format: str) -> bool:
        if format not in ("csv", "tsv"):
            return format in ("labeled", "text")
        if self.options.columns or has_header(head, self.roles, self.options):
            return False
        # What `nnexp predict > answers.csv` leaves: no header, and one column or a set of labels.
        names = header_names(head, self.options)
        return len(names) <= 1 or (self.options.task.has_label_sets and names[0] in self.classes)

    def _counts_blanks(self, head: list[str]) -> bool:
        """Among label<TAB>text lines, as for `predict`, a blank one is no example."""
        return self.blank_labels and not any("\t" in line.strip() for line in head)

    def _part(self, parsed: Parsed, source: Source) -> Parsed:
        """A plain table's part is the rows that have that value in the split column."""
        if not source.parts:
            return parsed
        part = PART.join(source.parts)
        if "split" not in parsed.columns:
            raise NnexpError(
                f"it has no part {quote(part)}. FILE::PART names a zip's member, a JSON key, a "
                "sheet, a split's shards, or a value in the column that data.split_column names."
            )
        rows = (r._replace(split="") for r in parsed.records if fold(r.split) == fold(part))
        columns = dict(parsed.columns)
        del columns["split"]
        return replace(parsed, records=rows, columns=columns)
