"""A saved model: a folder of JSON and safetensors, with a format version and checksums."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from nnexp.errors import NnexpError
from nnexp.models.model import Model
from nnexp.models.spec import ModelSpec, refuse_foreign_code

MODEL_FORMAT = 1
MANIFEST, _STATE, _WEIGHTS = "model.json", "state.json", "weights.safetensors"


def save_model(model: Model[Any], folder: Path) -> None:
    arrays = {name: np.ascontiguousarray(block) for name, block in model.weights().items()}
    contents = {
        _STATE: json.dumps(model.state(), ensure_ascii=False).encode(),
        _WEIGHTS: safetensors.numpy.save(arrays),
    }
    manifest = {
        "format_version": MODEL_FORMAT,
        "seed": model.seed,
        "model": ModelSpec.of(model).dump(),
        "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in contents.items():
        (folder / name).write_bytes(data)
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


def load_model(folder: Path, *, trust_code: bool = False) -> Model[Any]:
    """Nothing in the folder is run. A class from outside nnexp is imported only on trust."""
    if not (folder / MANIFEST).is_file():
        raise NnexpError(f"{folder} is not a saved model: it has no {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] > MODEL_FORMAT:
            raise NnexpError(
                f"The model in {folder} has format {manifest['format_version']}, from a newer "
                f"nnexp; this one reads up to {MODEL_FORMAT}. Upgrade nnexp."
            )
        if not trust_code:
            refuse_foreign_code(manifest["model"], f"The model in {folder}")
        state, weights = (_read_checked(folder / n, manifest["sha256"]) for n in (_STATE, _WEIGHTS))
        model = ModelSpec.parse(manifest["model"]).build(manifest["seed"])
        model.restore(json.loads(state), safetensors.numpy.load(weights))
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise NnexpError(
            f"The model in {folder} is damaged ({type(error).__name__}: {error}). "
            "Copy it again, or train it again."
        ) from error
    return model


def _read_checked(file: Path, checksums: dict[str, str]) -> bytes:
    data = file.read_bytes()
    if hashlib.sha256(data).hexdigest() != checksums[file.name]:
        raise ValueError(f"{file.name} does not match its checksum")
    return data
