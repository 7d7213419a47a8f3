"""Writing an exported folder whole or not at all, and over nothing but an earlier export."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nnexp.errors import NnexpError
from nnexp.utils.wording import listing

RECORD = "export.json"
_LEFT_BY_MLFLOW = "registered_model_meta"


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """A new folder, which takes the place of `folder` if the block ends well."""
    try:
        folder = folder.expanduser().resolve()
        _refuse_to_overwrite(folder)
        nearest = next(parent for parent in folder.parents if parent.exists())
        with TemporaryDirectory(prefix=".nnexp-export-", dir=nearest) as scratch:
            (draft := Path(scratch, "new")).mkdir()
            yield draft
            _refuse_to_overwrite(folder)
            folder.parent.mkdir(parents=True, exist_ok=True)
            _swap(draft, folder, Path(scratch, "old"))
    except OSError as error:
        raise NnexpError(f"Cannot write {folder}: {error.strerror or error}.") from error


def write_record(draft: Path, facts: Mapping[str, Any]) -> None:
    """The last file, since it lists the others."""
    record = {**facts, "files": sorted(_files_in(draft))}
    (draft / RECORD).write_text(json.dumps(record, indent=2), encoding="utf-8")


def _refuse_to_overwrite(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise NnexpError(f"{folder} is a file. Give a new folder.")
    if not (folder.exists() and any(folder.iterdir())):
        return
    with suppress(OSError, ValueError, LookupError, TypeError):
        exported = {RECORD, _LEFT_BY_MLFLOW, *json.loads((folder / RECORD).read_bytes())["files"]}
        if added := sorted(_files_in(folder) - exported):
            raise NnexpError(
                f"{folder} has files that its export did not write: {listing(added, 3)}. "
                "Move them, or give a new folder."
            )
        return
    raise NnexpError(f"{folder} is neither empty nor an earlier export. Give a new folder.")


def _files_in(folder: Path) -> set[str]:
    files = (file.relative_to(folder) for file in folder.rglob("*") if not file.is_dir())
    return {file.as_posix() for file in files if "__pycache__" not in file.parts}


def _swap(draft: Path, folder: Path, aside: Path) -> None:
    try:
        if folder.exists():
            folder.rename(aside)
        draft.rename(folder)
    finally:
        if aside.exists() and not folder.exists():
            aside.rename(folder)
