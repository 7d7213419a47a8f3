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
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from nnexp.errors import NnexpError
from nnexp.models import code
from nnexp.models.code import digest_of, is_importable
from nnexp.models.model import NotStorable
from nnexp.utils.wording import listing

log = logging.getLogger(__name__)


def dump(estimator: Any) -> bytes:
    """Return an estimator as bytes, having made sure that they will load again."""
    nameless = [d.__name__ for path, d in _definitions(estimator).items() if "<" in path]
    if nameless:
        raise NotStorable(
            f"No other process could find its {listing(nameless)}. "
            "Use functions and classes from the top level of a module."
        )
    try:
        with _packed_vocabularies(estimator):
            data = _skops().dumps(estimator, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        with finding_definitions_of(estimator):
            _skops().loads(data, trusted=_skops().get_untrusted_types(data=data))
    except Exception as error:
        raise NotStorable(f"skops cannot store the estimator and load it again: {error}") from error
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
    if untrusted and not code.is_trusted():
        raise NnexpError(
            f"The model holds types that skops cannot vouch for: {listing(untrusted)}. "
            "If you trust it, pass --trust-code (in Python, trust_code=True)."
        )
    try:
        estimator = _skops().loads(data, trusted=untrusted)
    except (ImportError, AttributeError) as error:
        raise NnexpError(
            f"The model needs code that this process lacks ({error}). Install its module, or "
            "define it as it was in training."
        ) from error
    current = digests(estimator)
    changed = [path for path, digest in trained_with.items() if current.get(path) != digest]
    if changed:
        raise NnexpError(
            f"The model was trained with another definition of {listing(changed)} than this "
            "process has. Define it as it was, or train the model again."
        )
    for vectorizer in _vectorizers(estimator):
        vectorizer.vocabulary_ = json.loads(vectorizer.vocabulary_.tobytes())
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
    return {
        path: digest_of(inspect.getsource(definition) if is_importable(definition) else definition)
        for path, definition in _definitions(estimator).items()
        if _package(path) not in {"nnexp", *_installed()}
    }


def requirements(estimator: Any) -> set[str]:
    modules = {_package(path) for path in _definitions(estimator)} - {"nnexp"}
    return {"scikit-learn", "skops"}.union(*(_installed().get(module, ()) for module in modules))


def _definitions(estimator: Any) -> dict[str, Any]:
    """Return its functions and classes by path, except Python's and scikit-learn's stack's."""
    definitions = (p if isinstance(p, type | FunctionType) else type(p) for p in _parts(estimator))
    standard = {*sys.stdlib_module_names, "numpy", "scipy", "sklearn"}
    return {code.path_of(d): d for d in definitions if _package(d.__module__) not in standard}


def _package(path: str) -> str:
    return path.partition(".")[0]


def _in_script(estimator: Any) -> dict[str, Any]:
    return {d.__name__: d for d in _definitions(estimator).values() if d.__module__ == "__main__"}


def _vectorizers(estimator: Any) -> list[Any]:
    parts = _parts(estimator)
    return [p for p in parts if isinstance(p, CountVectorizer) and hasattr(p, "vocabulary_")]


def _parts(estimator: Any) -> list[Any]:
    """Return every object that it holds, at any depth."""
    seen, waiting = {}, [estimator]
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, str | int | float | np.generic | ModuleType):
            continue
        seen[id(part)] = part
        if isinstance(part, list | tuple | dict):
            waiting += part.values() if isinstance(part, dict) else part
        elif not isinstance(part, type | FunctionType):
            waiting += getattr(part, "__dict__", {}).values()
    return list(seen.values())


@contextmanager
def _packed_vocabularies(estimator: Any) -> Iterator[None]:
    """Hold vocabularies as JSON bytes, since skops spends 600 bytes a term, and seconds in all."""
    vocabularies = {vectorizer: vectorizer.vocabulary_ for vectorizer in _vectorizers(estimator)}
    try:
        for vectorizer, vocabulary in vocabularies.items():
            packed = json.dumps(vocabulary, default=int).encode()
            vectorizer.vocabulary_ = np.frombuffer(packed, np.uint8)
        yield
    finally:
        for vectorizer, vocabulary in vocabularies.items():
            vectorizer.vocabulary_ = vocabulary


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
