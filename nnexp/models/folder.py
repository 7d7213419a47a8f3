"""A saved model is a folder of JSON and safetensors, with a format version and checksums."""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.numpy

from nnexp.errors import NnexpError
from nnexp.models import code
from nnexp.models.model import Model
from nnexp.models.packing import pack, unpack
from nnexp.models.spec import ModelSpec, refuse_foreign_code

MODEL_FORMAT = 3
MANIFEST, _STATE, _WEIGHTS = "model.json", "state.json", "weights.safetensors"
MODEL_FILES = MANIFEST, _STATE, _WEIGHTS
_USER_CODE = "own-code.zip"
_CODE_IN_FORMAT_1 = "code/source.zip"
_SIGNS_OF_DAMAGE = OSError, ValueError, LookupError, TypeError, RecursionError, zipfile.BadZipFile


def save_model(model: Model[Any], folder: Path, sources: code.Sources | None = None) -> None:
    """Save a model, with the user's `sources` that define it, from which it will be loaded."""
    state, arrays = pack(model.state(), model.weights())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _STATE).write_bytes(state)
    try:
        safetensors.numpy.save_file(arrays, folder / _WEIGHTS)
    except safetensors.SafetensorError as error:
        raise NnexpError(f"The model's weights cannot be written: {error}") from error
    (folder / _WEIGHTS).chmod((folder / _STATE).stat().st_mode)  # safetensors makes it private
    files = [_STATE, _WEIGHTS]
    if sources:
        files.append(_USER_CODE)
        with zipfile.ZipFile(folder / _USER_CODE, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in sources.items():
                archive.writestr(zipfile.ZipInfo(name), content)
    spec = ModelSpec.of(model)
    manifest = {
        "format_version": MODEL_FORMAT,
        "seed": model.seed,
        "model": spec.dump(),
        "definitions": {
            path: code.digest_of(cls, by_syntax=True) for path, cls in spec.definitions().items()
        },
        "sha256": {name: _file_checksum(folder / name) for name in files},
    }
    _write_manifest(folder, manifest | {"model_sha256": _checksum(manifest["model"])})


def set_seed(folder: Path, seed: int) -> None:
    """Change the seed that is recorded in the copy of a model that no seed affects."""
    _write_manifest(folder, json.loads((folder / MANIFEST).read_bytes()) | {"seed": seed})


def load_model(folder: Path, *, trust_code: bool = False) -> Model[Any]:
    """Load a saved model. Without `trust_code`, no code from outside nnexp is imported or run."""
    with _opened(folder) as manifest, code.trusting(trust_code):
        if not trust_code:
            refuse_foreign_code(manifest["model"], f"The model in {folder}")
        _verify(folder, manifest)
        with code.using(logged_sources(folder) if trust_code else {}):
            spec = ModelSpec.parse(manifest["model"])
            for name, digest in manifest.get("definitions", {}).items():
                if not code.has_digest(spec.definitions().get(name), digest):
                    raise NnexpError(
                        f"The model in {folder} was trained with another definition of {name} than "
                        "this process has. Define it as it was, or train the model again."
                    )
            return _restore(spec.build(manifest["seed"]), folder)


def restore_model(model: Model[Any], folder: Path) -> Model[Any]:
    """Give an untrained model what one of the same class and settings has learnt."""
    with _opened(folder) as manifest:
        _verify(folder, manifest)
        return _restore(model, folder)


def logged_sources(folder: Path) -> code.Sources:
    """Return the user's files that were saved with a model."""
    for name in _USER_CODE, _CODE_IN_FORMAT_1:
        if (folder / name).is_file():
            with zipfile.ZipFile(folder / name) as archive:
                files = [file for file in archive.namelist() if not file.startswith("nnexp/")]
                return {file: archive.read(file) for file in files}
    return {}


@contextmanager
def _opened(folder: Path) -> Iterator[dict[str, Any]]:
    """Yield a model's manifest, and report whatever then fails to be read as damage."""
    if not (folder / MANIFEST).is_file():
        raise NnexpError(f"{folder} is not a saved model: it has no {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] > MODEL_FORMAT:
            raise NnexpError(
                f"The model in {folder} has format {manifest['format_version']}, from a newer "
                f"nnexp; this one reads up to {MODEL_FORMAT}. Upgrade nnexp."
            )
        yield manifest
    except _SIGNS_OF_DAMAGE as error:
        raise NnexpError(
            f"The model in {folder} is damaged ({type(error).__name__}: {error}). "
            "Copy it again, or train it again."
        ) from error


def _verify(folder: Path, manifest: dict[str, Any]) -> None:
    if manifest["format_version"] > 1 and manifest["model_sha256"] != _checksum(manifest["model"]):
        raise ValueError(f"the settings in {MANIFEST} do not match their checksum")
    checksums = manifest["sha256"]
    files = [_STATE, _WEIGHTS]
    if _USER_CODE in checksums:
        files.append(_USER_CODE)
    for name in files:
        if _file_checksum(folder / name) != checksums[name]:
            raise ValueError(f"{name} does not match its checksum")


def _restore(model: Model[Any], folder: Path) -> Model[Any]:
    arrays = safetensors.numpy.load_file(folder / _WEIGHTS)
    state, weights = unpack((folder / _STATE).read_bytes(), arrays)
    model.restore(state, weights)
    return model


def _write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    (folder / MANIFEST).unlink(missing_ok=True)  # it may be a link to another run's
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


def _checksum(values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _file_checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
