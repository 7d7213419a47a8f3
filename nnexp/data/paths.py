"""The names of data files: bundled, in the cache or the user's own."""

import os
import re
from pathlib import Path

from nnexp.data.formats.sources import PART

# Files named with these prefixes are found on any install.
BUNDLED = "bundled:"
CORPUS = "corpus:"

# A file or folder so named says which part of a data set it is, not which data set.
_GENERIC = re.compile(r"(?i)(train(ing)?|part)([\W_]|\d|of|set|data|texts?)*|part-\d.*|[\W_]*")


def is_own(file: str) -> bool:
    return not file.startswith((BUNDLED, CORPUS))


def confined(name: str) -> str:
    if not all(re.fullmatch(r"\w[\w.+-]*", part) for part in name.split("/")):
        raise ValueError(f"{name!r} must be a plain relative name, such as reviews/train.csv.")
    return name


def absolute(file: str) -> str:
    # Unlike Path.expanduser, this leaves alone a name such as `~draft.csv`.
    return str(Path(os.path.expanduser(file)).absolute())  # noqa: PTH111


def name_after(file: str) -> str | None:
    """The stem of the zip's member, else of the file, else its folder: the first that tells."""
    outer, _, part = file.partition(PART)
    path, member = Path(os.path.normpath(outer)), Path(part.partition(PART)[0])
    files = [member.name] * (path.suffix.lower() == ".zip") + [path.name]
    stems = [re.sub(r"(?i)(\.snappy)?\.[a-z]\w*(\.gz)?$|[*?].*", "", name) for name in files]
    folders = [folder.name for folder in path.parents if folder.name != "data"]
    if stems[-1] == "data" and not path.suffix:
        stems.pop()
    return next((name for name in stems + folders if not _GENERIC.fullmatch(name)), None)
