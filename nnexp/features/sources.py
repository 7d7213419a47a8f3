"""Some settings name a pretrained file, folder or hub model. This module finds its revision."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, PlainSerializer, SerializationInfo

from nnexp.errors import NnexpError, require_extra
from nnexp.utils.progress import is_visible

BY_CONTENT = {"by_content": True}
"""With this `context`, `model_dump` gives each source's revision, to be hashed into a run's id."""

# Settings, tokenizers and weights. A repository's pickles, code and other runtimes stay there.
_WANTED = ["*.json", "*.txt", "*.model", "*.codes", "*.jinja"]
_WANTED += ["*model.safetensors", "model-*.safetensors"]
_MAIN_FILES = ["config.json", "modules.json"]  # Static embeddings may have only the second.
_UNWANTED = ["onnx/*", "openvino/*", "coreml/*"]
_WIDTH_KEYS = "hidden_size", "dim", "d_model", "n_embd"
_DEPTH_KEYS = "num_hidden_layers", "n_layers", "num_layers", "n_layer"


@dataclass(frozen=True)
class Checkpoint:
    """This is a Hugging Face model at one time: a folder's content, or a commit on the hub."""

    source: str
    revision: str

    @classmethod
    def of(cls, source: str) -> Self:
        return cls(source, revision_of(source))

    def folder(self) -> Path:
        """Return the folder of its files, which are downloaded if need be."""
        if not _is_local(self.source):
            return self._download()
        if revision_of(self.source) != self.revision:
            raise NnexpError(
                f"The encoder in {self.source} has changed since this model was trained. "
                "Put the earlier files back, or train again."
            )
        return Path(self.source)

    def static_folder(self) -> Path | None:
        """Return the folder of its token table if it is static, that is, if it has no network."""
        folder = self.folder()
        try:
            first = json.loads((folder / "modules.json").read_bytes())[0]
            return folder / first["path"] if first["type"].endswith(".StaticEmbedding") else None
        except (OSError, ValueError, LookupError, TypeError):
            return None  # loading it will say if anything is wrong

    def layer_parameters(self) -> int:
        """Estimate its size without the token table. What its config omits is taken as BERT's."""
        if self.static_folder():
            return 0
        try:
            config = json.loads((self.folder() / "config.json").read_bytes())
        except (OSError, ValueError):
            config = {}  # loading it will say what is wrong
        width = next((config[key] for key in _WIDTH_KEYS if key in config), 768)
        depth = next((config[key] for key in _DEPTH_KEYS if key in config), 12)
        return int(12 * depth * width**2)

    def _download(self) -> Path:
        name, commit = self.source.partition("@")[0], self.revision
        with _hub(self.source) as hub:
            is_new = not hub.try_to_load_from_cache(name, "model.safetensors", revision=commit)
            shows_bars = is_new and is_visible()
            with nullcontext() if shows_bars else hub.utils.disable_progress_bars():
                folder = hub.snapshot_download(
                    name, revision=commit, allow_patterns=_WANTED, ignore_patterns=_UNWANTED
                )
        return Path(folder)


def revision_of(source: str) -> str:
    """Return a hash of a file or folder, or a hub model's commit."""
    path = Path(source)
    if not _is_local(source):
        return _commit_of(source)
    if not path.exists():
        raise NnexpError(
            f"There is no file {source}. Give its path in model.embeddings, model.encoder "
            "or model.features.encoder."
        )
    files = sorted(_files_in(path)) if path.is_dir() else [path]
    digest = hashlib.sha256()
    for file in files:
        stat = file.stat()
        digest.update(_file_digest(file, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)))
    return digest.hexdigest()


def _commit_of(source: str) -> str:
    """Return the commit that NAME or NAME@REVISION means on the hub: the cached one, if any."""
    name, _, revision = source.partition("@")
    revision = revision or "main"
    with _hub(source) as hub:
        for file in _MAIN_FILES:
            cached = hub.try_to_load_from_cache(name, file, revision=revision)
            if isinstance(cached, str):
                return Path(cached).parent.name
        with hub.utils.disable_progress_bars():
            folder = hub.snapshot_download(name, revision=revision, allow_patterns=_MAIN_FILES)
    return Path(folder).name


def _is_local(source: str) -> bool:
    """Say whether it looks like a path, so that a mistyped one is not looked up on the hub."""
    path = Path(source)
    is_vector_file = path.suffix.lower() in {".txt", ".vec", ".gz", ".bin"}
    return path.exists() or is_vector_file or path.is_absolute() or source.startswith((".", "~"))


def _files_in(folder: Path) -> Iterator[Path]:
    """Return a model's files, with those of its further layers in folders such as 1_Pooling."""
    files = [*folder.glob("*"), *folder.glob("[0-9]*_*/*")]
    return (f for f in files if f.is_file() and f.suffix != ".md" and not f.name.startswith("."))


@cache
def _file_digest(file: Path, _stamp: tuple[int, ...]) -> bytes:
    """Hash a file. A changed file has a new stamp, and so misses the cache."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


@contextmanager
def _hub(source: str) -> Iterator[Any]:
    """Yield the hub's client library, and reword its errors for the user."""
    require_extra("huggingface_hub", "pretrained")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub

    try:
        yield huggingface_hub
    except huggingface_hub.errors.GatedRepoError as error:
        raise NnexpError(
            f"The Hugging Face model {source!r} is gated. Accept its terms on its page on the hub, "
            "and set HF_TOKEN to an access token of that account."
        ) from error
    except Exception as error:  # the client's own, and those of the HTTP library under it
        raise NnexpError(
            f"Cannot load the Hugging Face model {source!r}. Check its name and the network, set "
            "HF_TOKEN if it is private, or give a folder that holds it with safetensors weights. "
            f"({first_line(error)})"
        ) from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _absolute_if_path(source: str) -> str:
    path = Path(source).expanduser()
    return str(path.resolve()) if source and path.exists() else source


def _dump(source: str, info: SerializationInfo) -> str:
    return revision_of(source) if info.context == BY_CONTENT else source


PretrainedSource = Annotated[str, AfterValidator(_absolute_if_path), PlainSerializer(_dump)]
"""A setting of this type names a file, a folder, or a model on the hub as NAME[@REVISION]."""
