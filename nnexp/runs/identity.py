"""What makes two runs the same: the config that affects the result, the data and the code."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from nnexp.bundled import PACKAGE
from nnexp.data.examples import Dataset
from nnexp.features.sources import BY_CONTENT
from nnexp.models.spec import ModelSpec
from nnexp.runs.config import RunConfig

_SHARED_BY_ALL_MODELS = ("data", "features", "training")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def setting_hash(config: RunConfig, dataset: Dataset) -> str:
    """The fingerprint stands in for the whole `data` section, so a file may move."""
    model = config.model.dump(BY_CONTENT)
    return digest(
        [model, config.metric, config.refit, dataset.fingerprint, code_hash(config.model)]
    )


def code_hash(model: ModelSpec) -> str:
    return _code_hash(frozenset(model.families()))


def users_sources(model: ModelSpec) -> dict[str, str]:
    """The model's source files from outside nnexp, by path relative to where they are imported."""
    sources = _sources(frozenset(model.families()))
    return {name: text for name, text in sources.items() if not name.startswith("nnexp/")}


@cache
def _code_hash(families: frozenset[type]) -> str:
    return digest(_sources(families))


@cache
def _sources(families: frozenset[type]) -> dict[str, str]:
    shared = (file for name in _SHARED_BY_ALL_MODELS for file in (PACKAGE / name).rglob("*.py"))
    sources = {_relative(file, PACKAGE.parent): file.read_text(encoding="utf-8") for file in shared}
    for ancestor in {ancestor for family in families for ancestor in family.__mro__}:
        name = ancestor.__module__
        file = getattr(sys.modules[name], "__file__", None)
        if file and name.partition(".")[0] not in sys.stdlib_module_names:
            path = Path(file).resolve()
            root = path.parents[name.count(".") + (path.name == "__init__.py")]
            _gather(path, root, sources)
    return sources


def _gather(file: Path, root: Path, sources: dict[str, str]) -> None:
    """Add a module, and whatever it imports from its own project."""
    if (name := _relative(file, root)) in sources:
        return
    sources[name] = file.read_text(encoding="utf-8")
    package = name.split("/")[:-1]
    for parts in _imports(sources[name], package):
        # Beside an installed package, or inside one, lie libraries that are not its own code.
        is_own = parts[0] == name.partition("/")[0] or root.name != "site-packages"
        if is_own and (parts[0] != "nnexp" or parts[1:2] == ["models"]):
            place = root.joinpath(*parts)
            for candidate in filter(
                Path.is_file, [place.with_suffix(".py"), place / "__init__.py"]
            ):
                _gather(candidate, root, sources)


def _imports(source: str, package: list[str]) -> Iterator[list[str]]:
    """Every dotted path that may name a module which this source loads, its own packages too."""
    paths = [package]
    for node in ast.walk(ast.parse(source.lstrip("\ufeff"))):
        if isinstance(node, ast.Import):
            paths += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            paths += [[*base, alias.name] for alias in node.names]
    return (path[:depth] for path in paths for depth in range(1, len(path) + 1))


def _relative(file: Path, root: Path) -> str:
    return file.relative_to(root).as_posix()
