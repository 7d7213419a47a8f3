"""Opening files, and naming the file in whatever goes wrong while it is read."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from nnexp.data.formats.sources import STDIN, Source
from nnexp.data.limits import MAX_EXAMPLE_CHARACTERS, TOO_LONG
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import printable, quote

BOM = "\ufeff"
MOST_LINES_AHEAD = 10_000


@contextmanager
def errors_naming(path: Path | str) -> Iterator[None]:
    name = "standard input" if path == STDIN else printable(path)
    try:
        yield
    except NnexpError as error:
        raise NnexpError(f"{name}: {error}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise NnexpError(f"{name}: this is not a whole gzip file ({error}).") from None
    except zipfile.BadZipFile as error:
        raise NnexpError(f"{name}: this is not a whole zip file ({printable(error)}).") from None
    except OSError as error:
        raise NnexpError(f"{name}: {error.strerror or error}.") from None


@contextmanager
def expecting(format: str) -> Iterator[None]:
    """A damaged binary file makes its library raise errors of any type."""
    try:
        yield
    except NnexpError:
        raise
    except Exception as error:
        raise NnexpError(
            f"this cannot be read as {format} ({quote(str(error), 100)}). "
            f"Export it again, or name its format with {how_to_set('format', 'NAME')}."
        ) from None


def seekable(file: IO[bytes]) -> IO[bytes]:
    return file if file.seekable() else io.BytesIO(file.read())


@contextmanager
def open_text(source: Source, encoding: str) -> Iterator[Iterator[str]]:
    """The file's lines, each with a plain line feed. One over the limit comes in pieces."""
    with source.open() as file:
        stream = io.TextIOWrapper(file, encoding)
        try:
            yield _pieces(stream)
        finally:
            stream.detach()


def _pieces(stream: io.TextIOWrapper) -> Iterator[str]:
    fix = f"name its encoding (cp1252 and utf-16 are common) with {how_to_set('encoding', 'NAME')}."
    number = 1
    try:
        while piece := stream.readline(MAX_EXAMPLE_CHARACTERS + 1):
            if "\0" in piece:
                raise NnexpError(f"line {number} holds a NUL character. Remove it, or {fix}")
            number += piece.endswith("\n")
            # Joined files have a byte-order mark wherever one of them began.
            yield piece.removeprefix(BOM)
    except UnicodeError:
        raise NnexpError(
            f"this is not {stream.encoding} text. Save it as UTF-8, or {fix}"
        ) from None


def whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(pieces, 1):
        if len(line) > MAX_EXAMPLE_CHARACTERS and not line.endswith("\n"):
            raise NnexpError(f"line {number} {TOO_LONG}")
        yield line


def peek(pieces: Iterator[str], count: int) -> tuple[list[str], Iterator[str]]:
    """The lines up to the `count`th that is not blank, and all the lines from the start."""
    head, size = [], 0
    for piece in pieces:
        head.append(piece)
        size += len(piece)
        count -= bool(piece.strip())
        if not count or size > MAX_EXAMPLE_CHARACTERS or len(head) > MOST_LINES_AHEAD:
            break
    return head, chain(head, pieces)
