"""A folder that holds a file per class (a text a line) or a folder per class (a text a file)."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from nnexp.data.formats.detection import EXTENSIONS
from nnexp.data.formats.records import Record
from nnexp.data.formats.sources import NOTES, Source, entries, files_under, splits_in
from nnexp.data.formats.streams import errors_naming, open_text, whole_lines
from nnexp.data.limits import MAX_EXAMPLE_CHARACTERS, TOO_LONG
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, quote


def read_folder(folder: Path, encoding: str) -> Iterator[Record]:
    numbers = count(1)
    for label, entry in _classes(folder).items():
        texts = [text for file in files_under(entry) for text in _texts(file, folder, encoding)]
        if not any(map(str.strip, texts)):
            raise NnexpError(f"the class {quote(entry.name)} has no examples. Fill or remove it.")
        yield from (Record(next(numbers), text, label) for text in texts)


def _texts(file: Path, folder: Path, encoding: str) -> list[str]:
    with errors_naming(file.relative_to(folder)), open_text(Source(file), encoding) as pieces:
        if EXTENSIONS.get(Source(file).extension, "text") != "text":
            raise NnexpError(
                "a folder of classes holds plain text. Name this file itself instead, "
                f"or all such files with a pattern: FOLDER/*{file.suffix}"
            )
        lines = whole_lines(pieces)
        return list(filter(str.strip, lines)) if file.parent == folder else [_document(lines)]


def _classes(folder: Path) -> dict[str, Path]:
    classes = [e for e in entries(folder) if e.is_dir() or not NOTES.fullmatch(e.name)]
    files = [entry.name for entry in classes if not entry.is_dir()]
    if 0 < len(files) < len(classes):
        raise NnexpError(
            f"beside its folders it holds {listing(files)}. "
            "Keep either a folder per class or a file per class in it."
        )
    labels = _file_labels(files) if files else [entry.name for entry in classes]
    if len(splits_in(" ".join(labels))) > 1:
        raise NnexpError(
            f"{listing(labels)} look like splits, not classes. "
            "Name each itself, with data.train, data.dev and data.test."
        )
    return dict(zip(labels, classes, strict=True))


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
