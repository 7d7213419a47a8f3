"""skops stores a trained estimator as bytes, and unlike pickle runs only what is trusted."""

import inspect
import json
import logging
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import packages_distributions
from operator import methodcaller
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType, MethodDescriptorType, ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import CountVectorizer

from nnexp.errors import NnexpError
from nnexp.models import code
from nnexp.models.code import digest_of, is_importable
from nnexp.models.folder import MODEL_FILES, load_model, save_model
from nnexp.models.model import Model, NotStorable
from nnexp.utils.wording import listing

log = logging.getLogger(__name__)

_OUR_ESTIMATORS = "nnexp.estimator.TextClassifier", "nnexp.estimator.TextRegressor"


def dump(estimator: Any) -> bytes:
    """Return an estimator as bytes, having made sure that they will load again."""
    nameless = [d.__name__ for path, d in _definitions(estimator).items() if "<" in path]
    if nameless:
        raise NotStorable(
            f"No other process could find its {listing(nameless)}. "
            "Use functions and classes from the top level of a module."
        )
    try:
        with _packed(estimator):
            data = _skops().dumps(estimator, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        with finding_definitions_of(estimator):
            _skops().loads(data, trusted=_skops().get_untrusted_types(data=data))
    except Exception as error:
        raise NotStorable(
            f"skops cannot store the estimator and load it again ({error}). If it holds a method "
            "or a library's object, use that inside a function at the top level of a module."
        ) from error
    if in_script := _in_script(estimator):
        log.warning(
            "The stored model will load only in a notebook or script that defines %s. "
            "To load it anywhere else, move that to a module.",
            listing(in_script),
        )
    return data


def load(data: bytes, trained_with: Mapping[str, str]) -> Any:
    """Load an estimator, whose user's code must still have the `digests` it was `trained_with`."""
    untrusted = _skops().get_untrusted_types(data=data)
    foreign = [path for path in untrusted if path not in _OUR_ESTIMATORS]
    if foreign and not code.is_trusted():
        raise NnexpError(
            f"The model holds types that skops cannot vouch for: {listing(foreign)}. "
            "If you trust it, pass --trust-code (in Python, trust_code=True)."
        )
    try:
        estimator = _skops().loads(data, trusted=untrusted)
    except (ImportError, AttributeError) as error:
        raise NnexpError(
            f"The model needs code that this process lacks ({error}). Install its module, or "
            "define it as it was in training."
        ) from error
    _unpack(estimator)
    current = _user_code(estimator)
    changed = [
        p for p, digest in trained_with.items() if not code.has_digest(current.get(p), digest)
    ]
    if changed:
        raise NnexpError(
            f"The model was trained with another definition of {listing(changed)} than this "
            "process has. Define it as it was, or train the model again."
        )
    return estimator


@contextmanager
def finding_definitions_of(estimator: Any) -> Iterator[None]:
    """Lend a notebook's functions to a worker's `__main__`, where skops looks for them."""
    script, definitions = vars(sys.modules["__main__"]), _in_script(estimator)
    missing = {name: definition for name, definition in definitions.items() if name not in script}
    script.update(missing)
    try:
        yield
    finally:
        for name in missing:
            del script[name]


def digests(estimator: Any) -> dict[str, str]:
    """Hash the user's own functions and classes in it, which skops stores only by name."""
    return {path: digest_of(value, by_syntax=True) for path, value in _user_code(estimator).items()}


def _user_code(estimator: Any) -> dict[str, Any]:
    return {
        path: inspect.getsource(definition) if is_importable(definition) else definition
        for path, definition in _definitions(estimator).items()
        if _package(path) not in {"nnexp", *_installed()}
    }


def requirements(estimator: Any) -> set[str]:
    modules = {_package(path) for path in _definitions(estimator)} - {"nnexp"}
    of_modules = (_installed().get(module, ()) for module in modules)
    of_models = (part.requirements() for part in parts_of(estimator) if isinstance(part, Model))
    return {"scikit-learn", "skops"}.union(*of_modules, *of_models)


def _definitions(estimator: Any) -> dict[str, Any]:
    """Return its functions and classes by path, except Python's and scikit-learn's stack's."""
    definitions = (
        p if isinstance(p, type | FunctionType) else type(p) for p in parts_of(estimator)
    )
    standard = {*sys.stdlib_module_names, "numpy", "scipy", "sklearn"}
    return {code.path_of(d): d for d in definitions if _package(d.__module__) not in standard}


def _package(path: str) -> str:
    return path.partition(".")[0]


def _in_script(estimator: Any) -> dict[str, Any]:
    return {d.__name__: d for d in _definitions(estimator).values() if d.__module__ == "__main__"}


def parts_of(estimator: Any) -> list[Any]:
    """Return every object that it holds, at any depth."""
    seen, waiting = {}, [estimator]
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, str | int | float | np.generic | ModuleType):
            continue
        seen[id(part)] = part
        if isinstance(part, list | tuple | dict):
            waiting += part.values() if isinstance(part, dict) else part
        elif not isinstance(part, type | FunctionType | Model):
            waiting += getattr(part, "__dict__", {}).values()
    return list(seen.values())


@contextmanager
def _packed(estimator: Any) -> Iterator[None]:
    """In this block, the attributes that skops stores badly or not at all have stand-ins."""
    parts = [part for part in parts_of(estimator) if isinstance(part, BaseEstimator)]
    originals = [vars(part).copy() for part in parts]
    try:
        for part in parts:
            for name, value in vars(part).items():
                vars(part)[name] = _stand_in(part, name, value)
        yield
    finally:
        for part, original in zip(parts, originals, strict=True):
            vars(part).update(original)


def _stand_in(part: Any, name: str, value: Any) -> Any:
    if isinstance(part, CountVectorizer) and name == "vocabulary_":
        # skops would spend 600 bytes a term, and seconds in all.
        return np.frombuffer(json.dumps(value, default=int).encode(), np.uint8)
    if isinstance(value, MethodDescriptorType):  # such as str.split
        return methodcaller(value.__name__)
    if isinstance(value, Model) and code.path_of(type(part)) in _OUR_ESTIMATORS:
        with TemporaryDirectory() as folder:
            save_model(value, Path(folder))
            return [Path(folder, file).read_bytes() for file in MODEL_FILES]
    return value


def _unpack(estimator: Any) -> None:
    for part in parts_of(estimator):
        if isinstance(part, CountVectorizer) and hasattr(part, "vocabulary_"):
            part.vocabulary_ = json.loads(part.vocabulary_.tobytes())
        elif code.path_of(type(part)) in _OUR_ESTIMATORS and hasattr(part, "model_"):
            with TemporaryDirectory() as folder:
                for file, content in zip(MODEL_FILES, part.model_, strict=True):
                    Path(folder, file).write_bytes(content)
                part.model_ = load_model(Path(folder), trust_code=code.is_trusted())


_installed = cache(packages_distributions)


@cache
def _skops() -> Any:
    """Import skops, hiding the one corner of scikit-learn that would make it import torch."""
    corner = "sklearn.externals.array_api_compat.torch"
    sys.modules.setdefault(corner, None)  # type: ignore[arg-type]
    try:
        return import_module("skops.io")
    finally:
        if sys.modules[corner] is None:
            del sys.modules[corner]
