"""A folder that holds a file per class (a text a line) or a folder per class (a text a file)."""

import re
from collections.abc import Iterator
from pathlib import Path

from nnexp.data.formats.detection import EXTENSIONS
from nnexp.data.formats.records import Record
from nnexp.data.formats.streams import extension, naming, open_text, whole_lines
from nnexp.data.limits import MAX_EXAMPLE_CHARACTERS, TOO_LONG
from nnexp.data.wording import listing, quote
from nnexp.errors import NnexpError

NOT_DATA = re.compile(r"\..*|.*~|__macosx|thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\.\w+)?")
SPLIT_NAMES = {"train", "dev", "val", "valid", "validation", "test"}


def read_folder(folder: Path, encoding: str) -> Iterator[Record]:
    number = 0
    for label, entry in _classes(folder).items():
        for file in files_under(entry):
            with naming(file.relative_to(folder)), open_text(file, encoding) as pieces:
                if EXTENSIONS.get(extension(file), "text") != "text":
                    raise NnexpError(
                        "a folder of classes holds plain text. To read this file, name it itself."
                    )
                lines = whole_lines(pieces)
                for text in filter(str.strip, lines) if file == entry else [_document(lines)]:
                    number += 1
                    yield Record(number, text, label)


def files_under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for entry in _entries(path) for file in files_under(entry)]


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not NOT_DATA.fullmatch(path.name.lower()))


def _classes(folder: Path) -> dict[str, Path]:
    entries = _entries(folder)
    files = [entry.name for entry in entries if not entry.is_dir()]
    if 0 < len(files) < len(entries):
        raise NnexpError(
            f"beside its folders it holds {listing(files)}. "
            "Keep either a folder per class or a file per class in it."
        )
    labels = _file_labels(files) if files else [entry.name for entry in entries]
    if len(splits := [label for label in labels if label.lower() in SPLIT_NAMES]) > 1:
        raise NnexpError(
            f"{listing(splits)} look like splits, not classes. "
            f"Name each itself, as in data.train={quote(str(entries[labels.index(splits[-1])]), 200)}."
        )
    return dict(zip(labels, entries, strict=True))


def _file_labels(names: list[str]) -> list[str]:
    """The part that differs: `pos` for both pos.txt and reviews.pos."""
    paths = [Path(re.sub(r"(?i)\.gz$", "", name)) for name in names]
    for labels in [path.stem for path in paths], [path.suffix[1:] for path in paths]:
        if len(set(labels)) == len(names) and all(labels):
            return labels
    raise NnexpError(f"the files {listing(names)} do not each name a class. Rename them.")


def _document(lines: Iterator[str]) -> str:
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if (size := size + len(line)) > MAX_EXAMPLE_CHARACTERS:
            raise NnexpError(f"this file {TOO_LONG}")
    return "".join(kept)
