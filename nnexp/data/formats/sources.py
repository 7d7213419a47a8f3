"""A path stands for a file, a part of one or several shards. Here they are found and opened."""

import gzip
import io
import os
import re
import select
import shlex
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, cast
from urllib.parse import unquote

from nnexp.data import cells
from nnexp.data.cells import MAX_CORPUS_BYTES, MAX_CORPUS_LINES, MAX_EXAMPLE_CHARACTERS
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import listing, printable, quote

STDIN = Path("-")
PART = "::"
MAX_LINES_AHEAD = 10_000
README_OR_LICENCE = re.compile(r"(README|LICEN[CS]E)(\.\w+)?|[Rr]eadme\.md")

SPLIT_ALIASES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_ALIASES |= dict.fromkeys(["dev", "development", "val", "valid", "validation", "trial"], "dev")

_FORMAT_BY_EXTENSION = {
    ".labeled": "labeled",
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".arrow": "arrow",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".word": "text",
}
_LEFT_BY_PROGRAMS = re.compile(r"\..*|.*~|__MACOSX|_SUCCESS|Thumbs\.db|desktop\.ini")
_SHARD = re.compile(r"(?i).*\.parquet|part-\d+.*\.(csv|json)(\.gz)?")
_LIST = re.compile(r"(.*/)?\[([^][]*,[^][]*)\]")
_BOM = "\ufeff"
# Read as UTF-8, Latin letters in UTF-16 or UTF-32 have NULs between them.
_WIDE_LETTERS = re.compile(r"[^\0](\0{1,3}[^\0]){3}")
_CHUNK_BYTES = 1_000_000
_PAUSE_SECONDS = 0.5


@dataclass(frozen=True)
class FileSource:
    """This is a file, or a zip's `member`. `parts` lead to a sheet, a JSON key or a split in it."""

    path: Path
    member: str | None = None
    parts: tuple[str, ...] = ()

    @property
    def extension(self) -> str:
        return PurePath(self._lowercase_name.removesuffix(".gz")).suffix

    @property
    def format(self) -> str | None:
        """The format that its extension stands for, if any."""
        return _FORMAT_BY_EXTENSION.get(self.extension)

    @property
    def partition(self) -> dict[str, str]:
        """The columns that Spark wrote as the names of folders, such as label=spam."""
        folders = (name.partition("=") for name in self.path.parent.parts)
        return {name: unquote(value) for name, equals, value in folders if equals}

    @property
    def _lowercase_name(self) -> str:
        return (self.member or self.path.name).lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            file: IO[bytes]
            if self.member:
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                try:
                    file = stack.enter_context(archive.open(self.member))
                except RuntimeError:
                    raise NnexpError("it is locked, or packed unusually. Unpack it.") from None
            elif self.path == STDIN:
                file = sys.stdin.buffer
            else:
                file = stack.enter_context(self.path.open("rb"))
            if self._lowercase_name.endswith(".gz"):
                file = cast(IO[bytes], stack.enter_context(gzip.open(file)))
            yield file


class Pipe:
    """A Pipe tells when the program that feeds a stream has paused, and may await its answers."""

    def __init__(self) -> None:
        self._file: io.BufferedReader | None = None
        self._first_lines = 0

    def watch(self, file: IO[bytes]) -> None:
        """Watch a file that has just been opened. Only a pipe or a terminal ever pauses."""
        self._file = None
        if os.name == "posix" and isinstance(file, io.BufferedReader) and not file.seekable():
            self._file = file
            self._first_lines = file.peek().count(b"\n")

    def has_paused(self, seconds: float = 0) -> bool:
        """Say whether nothing new arrives within this time."""
        return self._file is not None and not select.select([self._file], [], [], seconds)[0]

    def ends_head(self, line_count: int) -> bool:
        """Say whether these many lines are all that there is to tell the stream's layout by."""
        return line_count >= self._first_lines and self.has_paused(_PAUSE_SECONDS)


# Finding files


def sources(name: Path) -> list[FileSource]:
    """Return what a name stands for: one source, unless it is a list, a pattern or shards."""
    if listed := listed_files(name):
        return [source for file in listed for source in sources(file)]
    path, parts = _path_and_parts(name)
    if path.is_dir() and (shards := _shards(path, parts)):
        return list(map(FileSource, shards))
    keys = re.fullmatch(r"\[(.+,.+)]", parts[-1]) if parts else None
    if keys and FileSource(path).extension == ".json":
        return [FileSource(path, parts=(*parts[:-1], key.strip())) for key in keys[1].split(",")]
    is_pattern = re.search(r"[*?[]", str(path)) and not path.exists()
    files = _files_matching(path) if is_pattern else [path]
    return [
        _zip_member(file, parts) if file.suffix.lower() == ".zip" else FileSource(file, parts=parts)
        for file in files
    ]


def listed_files(name: Path) -> list[Path]:
    """Return the files in a name such as [first.csv,next.csv], or else nothing."""
    match = _LIST.fullmatch(name.as_posix())
    if not match or os.path.exists(name):  # noqa: PTH110  (never raises)
        return []
    # Making the name absolute has put a folder before the whole list.
    folder, files = match[1] or "", map(str.strip, match[2].split(","))
    return [Path(folder, os.path.expanduser(file)) for file in files if file]  # noqa: PTH111


def saved_splits(folder: str) -> dict[str, str]:
    """Return the folder of each split of a `DatasetDict` saved with a train split, or else {}."""
    if not os.path.isfile(Path(folder, "dataset_dict.json")):  # noqa: PTH113  (never raises)
        return {}
    splits = {SPLIT_ALIASES.get(entry.name): str(entry) for entry in Path(folder).iterdir()}
    if "train" not in splits:
        return {}
    return {split: splits[split] for split in ("train", "dev", "test") if split in splits}


def files_under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for entry in visible_entries(path) for file in files_under(entry)]


def visible_entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _LEFT_BY_PROGRAMS.fullmatch(path.name))


def splits_named_in(name: str) -> set[str]:
    words = re.findall(r"[a-z]+", name.lower())
    return {SPLIT_ALIASES[word] for word in words if word in SPLIT_ALIASES}


def _path_and_parts(name: Path) -> tuple[Path, tuple[str, ...]]:
    """Cut FILE::PART apart, but not at a `::` that is really in the file's name."""
    pieces = name.as_posix().split(PART)  # Windows has turned the slashes in a part too.
    cut = len(pieces)
    while not Path(PART.join(pieces[:cut])).exists() and cut > 1:
        cut -= 1
    return Path(PART.join(pieces[:cut])), tuple(pieces[cut:])


def _files_matching(pattern: Path) -> list[Path]:
    # The folders that exist are taken as they are, whatever signs their names hold.
    folder = next(parent for parent in pattern.parents if parent.is_dir())
    try:
        paths = sorted(folder.glob(str(pattern.relative_to(folder))))
    except ValueError:
        paths = []
    paths = [path for path in paths if path.is_file() and path.stem.lower() != "readme"]
    if files := [path for path in paths if not _LEFT_BY_PROGRAMS.fullmatch(path.name)]:
        return files
    raise NnexpError("No such file, and no file matches it as a pattern.")


def _shards(folder: Path, parts: tuple[str, ...]) -> list[Path]:
    """Return the folder's Parquet, Arrow or Spark files, of the split that `parts` names."""
    names = [
        file.relative_to(folder).as_posix()
        for file in files_under(folder)
        if _is_shard(file)
        and not any(name.startswith("_") for name in file.relative_to(folder).parts)
    ]
    if names and parts:
        split = SPLIT_ALIASES.get(parts[0].lower())
        if split:
            chosen = [name for name in names if split in splits_named_in(name)]
        else:
            chosen = [name for name in names if parts[0] in name]
        if not chosen:
            raise NnexpError(f"no shard is named {quote(parts[0])}: {listing(names, 4)}.")
        names = chosen

    # A folder such as split=test is a column, which data.split_column can name.
    unpartitioned = [re.sub(r"[^/]*=[^/]*/", "", name) for name in names]
    splits = splits_named_in(" ".join(unpartitioned))
    if len(splits) > 1 and not parts:
        keys = [f"data.{s}={as_typed(folder)}{PART}{s}" for s in sorted(splits, reverse=True)]
        raise NnexpError(f"it holds the shards of several splits. Name each: {' '.join(keys)}")
    folders = sorted({name.rpartition("/")[0] or "." for name in unpartitioned})
    if len(folders) > 1:
        raise NnexpError(
            f"it holds shards in {listing(folders)}. Name one folder, or all with a pattern."
        )
    return [folder / name for name in names]


def _is_shard(file: Path) -> bool:
    """Say whether a file is a shard. `save_to_disk` lists its own, and may leave others there."""
    if file.suffix == ".arrow" and file.with_name("state.json").is_file():
        return f'"{file.name}"'.encode() in file.with_name("state.json").read_bytes()
    return bool(_SHARD.fullmatch(file.name))


def as_typed(name: object) -> str:
    """Return a path or a name as it must be typed in a shell."""
    return shlex.quote(printable(name))


def _zip_member(file: Path, parts: tuple[str, ...]) -> FileSource:
    """Return the member that is named, with or without its folder, or the only one with data."""
    with zipfile.ZipFile(file) as archive:
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
    names = [name for name in names if not any(map(_LEFT_BY_PROGRAMS.fullmatch, name.split("/")))]
    if parts:
        exact = [name for name in names if name == parts[0]]
        matches = exact or [name for name in names if name.endswith(f"/{parts[0]}")]
    else:
        matches = [n for n in names if not README_OR_LICENCE.fullmatch(PurePath(n).name.upper())]
    if len(matches) == 1:
        return FileSource(file, matches[0], parts[1:])
    choices = matches or names
    example = choices[0] if choices else "MEMBER"
    raise NnexpError(
        f"this zip holds {listing(choices) or 'nothing'}. "
        f"Name one member, as in {as_typed(f'{file}{PART}{example}')}."
    )


# Reading them


@contextmanager
def errors_naming(path: Path | str) -> Iterator[None]:
    """Put the file's name before whatever goes wrong inside the block."""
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
def reading_as(format: str) -> Iterator[None]:
    """Report any error in the block as a damaged file, since libraries raise all kinds for one."""
    try:
        yield
    except NnexpError:
        raise
    except Exception as error:
        raise NnexpError(
            f"this cannot be read as {format} ({quote(str(error), 100)}). "
            f"Export it again, or name its format with {how_to_set('format', 'NAME')}."
        ) from None


@contextmanager
def open_text(
    source: FileSource, encoding: str, pipe: Pipe | None = None
) -> Iterator[Iterator[str]]:
    """Open a file as pieces: its lines, with plain line feeds, but cut where one is too long."""
    with source.open() as file:
        if pipe:
            pipe.watch(file)
        stream = io.TextIOWrapper(file, encoding)
        try:
            yield _pieces(stream)
        finally:
            stream.detach()


def whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    """Yield the pieces from `open_text`, but refuse one that is only part of a line."""
    for number, line in enumerate(pieces, 1):
        if len(line) > MAX_EXAMPLE_CHARACTERS and not line.endswith("\n"):
            raise NnexpError(f"line {number} {cells.TOO_LONG}")
        yield line


def peek(pieces: Iterator[str], count: int, pipe: Pipe | None) -> tuple[list[str], Iterator[str]]:
    """Return the lines up to the `count`th that is not blank, and all lines from the start."""
    head, size, filled = [], 0, 0
    for piece in pieces:
        head.append(piece)
        size += len(piece)
        if piece.strip():
            filled += 1
        if filled == count or size > MAX_EXAMPLE_CHARACTERS or len(head) > MAX_LINES_AHEAD:
            break
        if pipe and filled and pipe.ends_head(len(head)):
            break
    return head, chain(head, pieces)


def _pieces(stream: io.TextIOWrapper) -> Iterator[str]:
    fix = f"name its encoding (cp1252 and utf-16 are common) with {how_to_set('encoding', 'NAME')}."
    number = 1
    try:
        while piece := stream.readline(MAX_EXAMPLE_CHARACTERS + 1):
            if "\0" in piece and _is_wide_text(piece, number):
                raise NnexpError(f"line {number} holds NUL characters. Remove them, or {fix}")
            if piece.endswith("\n"):
                number += 1
            # Joined files have a byte-order mark wherever one of them began.
            yield piece.removeprefix(_BOM)
    except UnicodeError:
        raise NnexpError(
            f"this is not {stream.encoding} text. Save it as UTF-8, or {fix}"
        ) from None


def _is_wide_text(line: str, number: int) -> bool:
    """Tell UTF-16 from stray NULs. Whatever its alphabet, one stands beside its first line end."""
    is_beside_end = line.endswith("\0\n") if number == 1 else (number == 2 and line[0] == "\0")
    return is_beside_end or bool(_WIDE_LETTERS.search(line))


# Measuring them


def refuse_oversize(files: list[FileSource], format: str | None) -> None:
    """Measure a corpus before it is parsed, which takes seconds and holds nothing in memory."""
    if files[0].path.is_dir():
        files = list(map(FileSource, files_under(files[0].path)))
    size = rows = 0
    for source in files:
        if not source.path.is_file():
            continue  # A pipe can be read only once, so it is counted as it is parsed.
        measure = _row_group_sizes if (format or source.format) == "parquet" else _chunk_sizes
        with source.open() as file:
            for more_bytes, more_rows in measure(file):
                size += more_bytes
                rows += more_rows
                if size > MAX_CORPUS_BYTES or rows > MAX_CORPUS_LINES:
                    raise NnexpError(cells.TOO_LARGE)


def _chunk_sizes(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    while chunk := file.read(_CHUNK_BYTES):
        if len(chunk) == _CHUNK_BYTES and chunk.isspace():
            raise NnexpError(
                "it has a million blank lines or spaces in a row, which is over the limit for a "
                "corpus. Remove them."
            )
        line_end = b"\n" if b"\n" in chunk else b"\r"
        yield len(chunk), chunk.count(line_end)


def _row_group_sizes(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    from pyarrow import parquet

    with reading_as("Parquet"):
        metadata = parquet.ParquetFile(file).metadata
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            yield group.total_byte_size, group.num_rows
