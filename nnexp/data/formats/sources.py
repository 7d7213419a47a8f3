"""What a path stands for: a file, a part of one, or several shards."""

import gzip
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, cast
from urllib.parse import unquote

from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, printable, quote

STDIN = Path("-")
PART = "::"

LEFT_BY_PROGRAMS = re.compile(r"\..*|.*~|__MACOSX|_SUCCESS|Thumbs\.db|desktop\.ini")
NOTES = re.compile(r"(README|LICEN[CS]E)(\.\w+)?|[Rr]eadme\.md")

# The usual names of the splits.
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(["dev", "development", "val", "valid", "validation", "trial"], "dev")


@dataclass(frozen=True)
class Source:
    """A file, or a zip's `member`. `parts` lead to a sheet, a JSON key or a split inside it."""

    path: Path
    member: str | None = None
    parts: tuple[str, ...] = ()

    @property
    def extension(self) -> str:
        return PurePath((self.member or self.path.name).lower().removesuffix(".gz")).suffix

    @property
    def partition(self) -> dict[str, str]:
        folders = (name.partition("=") for name in self.path.parent.parts)
        return {name: unquote(value) for name, equals, value in folders if equals}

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
            if (self.member or self.path.name).lower().endswith(".gz"):
                file = cast(IO[bytes], stack.enter_context(gzip.open(file)))
            yield file


def sources(name: Path) -> list[Source]:
    """One source, unless the name is a pattern or a folder of shards."""
    path, parts = split_parts(name)
    if path.is_dir() and (shards := _shards(path, parts)):
        return list(map(Source, shards))
    files = _matches(path) if re.search(r"[*?[]", str(path)) and not path.exists() else [path]
    return [_member(file, parts) if _is_zip(file) else Source(file, parts=parts) for file in files]


def split_parts(name: Path) -> tuple[Path, tuple[str, ...]]:
    """A file that really has `::` in its name is not cut there."""
    pieces = str(name).split(PART)
    paths = {i: Path(PART.join(pieces[:i])) for i in range(len(pieces), 0, -1)}
    cut = next((i for i, path in paths.items() if path.exists()), 1)
    return paths[cut], tuple(pieces[cut:])


def files_under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for entry in entries(path) for file in files_under(entry)]


def entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not LEFT_BY_PROGRAMS.fullmatch(path.name))


def splits_in(name: str) -> set[str]:
    return {SPLITS[word] for word in re.findall(r"[a-z]+", name.lower()) if word in SPLITS}


def _matches(pattern: Path) -> list[Path]:
    # The folders that exist are taken as they are, whatever signs their names hold.
    folder = next(parent for parent in pattern.parents if parent.is_dir())
    try:
        found = sorted(folder.glob(str(pattern.relative_to(folder))))
    except ValueError:
        found = []
    if files := [f for f in found if f.is_file() and not LEFT_BY_PROGRAMS.fullmatch(f.name)]:
        return files
    raise NnexpError("No such file, and no file matches it as a pattern.")


def _shards(folder: Path, parts: tuple[str, ...]) -> list[Path]:
    """The folder's Parquet files, or the parts that Spark wrote, of the split that is named."""
    shards = {
        file: file.relative_to(folder).as_posix()
        for file in files_under(folder)
        if re.fullmatch(r"(?i).*\.parquet|part-\d+.*\.(csv|json)(\.gz)?", file.name)
        and not any(name.startswith("_") for name in file.relative_to(folder).parts)
    }
    if shards and parts:
        split = SPLITS.get(parts[0].lower())
        all_names = shards.values()
        shards = {
            file: name
            for file, name in shards.items()
            if (split in splits_in(name) if split else parts[0] in name)
        }
        if not shards:
            raise NnexpError(f"no shard is named {quote(parts[0])}: {listing(all_names, 4)}.")
    # A folder such as split=test is a column, which data.split_column can name.
    names = [re.sub(r"[^/]*=[^/]*/", "", name) for name in shards.values()]
    if len(splits := set().union(*map(splits_in, names))) > 1 and not parts:
        keys = [f"data.{s}={printable(folder)}{PART}{s}" for s in sorted(splits, reverse=True)]
        raise NnexpError(f"it holds the shards of several splits. Name each: {' '.join(keys)}")
    if len(folders := sorted({name.rpartition("/")[0] or "." for name in names})) > 1:
        raise NnexpError(
            f"it holds shards in {listing(folders)}. Name one folder, or all with a pattern."
        )
    return list(shards)


def _is_zip(file: Path) -> bool:
    return file.suffix.lower() == ".zip"


def _member(file: Path, parts: tuple[str, ...]) -> Source:
    """The member that is named, with or without its folder, or else the only one with data."""
    with zipfile.ZipFile(file) as archive:
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
    names = [name for name in names if not any(map(LEFT_BY_PROGRAMS.fullmatch, name.split("/")))]
    if parts:
        found = [name for name in names if name == parts[0]]
        found = found or [name for name in names if name.endswith(f"/{parts[0]}")]
    else:
        found = [name for name in names if not NOTES.fullmatch(PurePath(name).name.upper())]
    if len(found) == 1:
        return Source(file, found[0], parts[1:])
    example = next(iter(found or names), "MEMBER")
    raise NnexpError(
        f"this zip holds {listing(found or names) or 'nothing'}. "
        f"Name one member, as in {printable(f'{file.name}{PART}{example}')}."
    )
