"""A model's weights and feature ids as tab-separated text."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nnexp.models.inspection import input_names
from nnexp.models.linear import LinearClassifier
from nnexp.models.model import Model


def export(model: Model[Any], folder: Path) -> list[Path]:
    """A file per block with a row per input; for a linear model, also the tutorial's list."""
    state = model.state()
    names = input_names(model) or state.get("terms", [])
    files: dict[str, Iterable[Iterable[Any]]] = {
        name.replace("/", "-"): block.reshape(len(block), -1) if block.size else []
        for name, block in model.weights().items()
    }
    if names:
        files["feature_ids"] = ((name, i) for i, name in enumerate(names))
    if "classes" in state:
        files["classes"] = ([label] for label in state["classes"])
    if isinstance(model, LinearClassifier):
        by_name = sorted(zip(names, model.W.tolist(), strict=True))
        files["weights"] = ((name, *(f"{w + 0.0:f}" for w in row)) for name, row in by_name)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.txt" for name in files]
    for path, rows in zip(paths, files.values(), strict=True):
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines("\t".join(map(str, row)) + "\n" for row in rows)
    return paths
