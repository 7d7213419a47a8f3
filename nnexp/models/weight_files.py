"""A model's weights and feature ids as tab-separated text."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nnexp.errors import NnexpError
from nnexp.models.ensemble import Ensemble
from nnexp.models.inspection import input_names, numbers_in
from nnexp.models.linear import LinearModel
from nnexp.models.model import Model
from nnexp.utils.wording import printable

Rows = Iterable[Iterable[Any]]


def export(model: Model[Any], folder: Path) -> list[Path]:
    """A file per block with a row per input; for a linear model, also the tutorial's list."""
    if not numbers_in(model):
        raise NnexpError("This model has no weights that can be written as text.")
    files = {folder / f"{name.replace('/', '-')}.txt": rows for name, rows in _files(model).items()}
    folder.mkdir(parents=True, exist_ok=True)
    for path, rows in files.items():
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines("\t".join(map(str, row)) + "\n" for row in rows)
    return list(files)


def _files(model: Model[Any]) -> dict[str, Rows]:
    state = model.state()
    names = list(map(printable, input_names(model) or state.get("terms", [])))
    files: dict[str, Rows] = {
        name: block.reshape(len(block), -1) if block.size else []
        for name, block in numbers_in(model).items()
    }
    if names:
        files["feature_ids"] = ((name, i) for i, name in enumerate(names))
    if state.get("classes"):
        files["classes"] = ([printable(label)] for label in state["classes"])
    if isinstance(model, LinearModel):
        by_name = sorted(zip(names, model.W.tolist(), strict=True))
        files["weights"] = ((name, *(f"{w + 0.0:f}" for w in row)) for name, row in by_name)
    for i, member in enumerate(model.members) if isinstance(model, Ensemble) else ():
        files |= {f"{i}/{name}": rows for name, rows in _files(member).items()}
    return files
