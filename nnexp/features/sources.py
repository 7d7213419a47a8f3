"""Settings that name something pretrained: a file, a folder or a Hugging Face model."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, PlainSerializer, SerializationInfo

from nnexp.errors import NnexpError

BY_CONTENT = {"by_content": True}
"""The context in which `model_dump` gives a local source's content in place of its path."""


def content_id(source: str) -> str:
    """A hash of a local file or folder. A hub model's name stands for itself."""
    path = Path(source)
    if not path.exists():
        refuse_missing_file(source)
        return source
    files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
    digests = (_digest(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    return hashlib.sha256(b"".join(digests)).hexdigest()


@cache
def _digest(file: Path, _size: int, _modified: int) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _anchor(source: str) -> str:
    path = Path(source).expanduser()
    return str(path.resolve()) if path.exists() else source


def _dump(source: str, info: SerializationInfo) -> str:
    return content_id(source) if info.context == BY_CONTENT else source


def refuse_missing_file(source: str) -> None:
    """Keeps a mistyped path from being looked up on the hub."""
    path = Path(source)
    is_vector_file = path.suffix.lower() in {".txt", ".vec", ".gz", ".bin"}
    if not path.exists() and (
        is_vector_file or path.is_absolute() or source.startswith((".", "~"))
    ):
        raise NnexpError(
            f"There is no file {source}. Give its path in model.embeddings "
            "or model.features.encoder."
        )


Source = Annotated[str, AfterValidator(_anchor), PlainSerializer(_dump)]
