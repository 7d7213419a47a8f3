"""Measuring a corpus before it is parsed, which takes seconds and holds nothing in memory."""

from collections.abc import Iterator
from typing import IO

from nnexp.data.formats.sources import Source, files_under
from nnexp.data.formats.streams import expecting
from nnexp.data.limits import BLANK_BLOCK_BYTES, MAX_CORPUS_BYTES, MAX_CORPUS_LINES, TOO_LARGE
from nnexp.data.options import ReadOptions
from nnexp.errors import NnexpError


def refuse_oversize(sources: list[Source], options: ReadOptions) -> None:
    if sources[0].path.is_dir():
        sources = list(map(Source, files_under(sources[0].path)))
    size = rows = 0
    # A pipe can be read only once, so it is counted as it is parsed.
    for source in (source for source in sources if source.path.is_file()):
        is_parquet = (options.format or source.extension[1:]) == "parquet"
        with source.open() as file:
            for more_bytes, more_rows in _row_groups(file) if is_parquet else _chunks(file):
                size, rows = size + more_bytes, rows + more_rows
                if size > MAX_CORPUS_BYTES or rows > MAX_CORPUS_LINES:
                    raise NnexpError(TOO_LARGE)


def _chunks(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    while chunk := file.read(BLANK_BLOCK_BYTES):
        if len(chunk) == BLANK_BLOCK_BYTES and chunk.isspace():
            raise NnexpError(
                "it has a million blank lines or spaces in a row, which is over the limit for a "
                "corpus. Remove them."
            )
        line_end = b"\n" if b"\n" in chunk else b"\r"
        yield len(chunk), chunk.count(line_end)


def _row_groups(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    from pyarrow import parquet

    with expecting("Parquet"):
        about = parquet.ParquetFile(file).metadata
        for group in map(about.row_group, range(about.num_row_groups)):
            yield group.total_byte_size, group.num_rows
