"""Running a user's model from the very source that was hashed or logged, whatever is on disk."""

import builtins
import hashlib
import importlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import psutil

Sources = Mapping[str, bytes]
"""A user's modules and data files, by their path from the folder that they are imported from."""

_PRIVATE = "nnexp_copy_"
_in_use: ContextVar[tuple[Sources, str | None]] = ContextVar("sources", default=({}, None))
_trusted = ContextVar("trusted", default=True)


@contextmanager
def using(sources: Sources, home: str | None = None) -> Iterator[None]:
    """In this block, classes come from `sources`. `home` is the folder that they were read from."""
    token = _in_use.set((sources, home))
    try:
        yield
    finally:
        _in_use.reset(token)


@contextmanager
def trusting(is_allowed: bool) -> Iterator[None]:
    token = _trusted.set(is_allowed)
    try:
        yield
    finally:
        _trusted.reset(token)


def is_trusted() -> bool:
    """False while something stored is opened without trust_code."""
    return _trusted.get()


def import_module(name: str) -> ModuleType:
    sources, home = _in_use.get()
    if not _holds(sources, name) or _is_imported_as(sources, name):
        return importlib.import_module(name)
    return importlib.import_module(f"{_copy(tuple(sorted(sources.items())), home).package}.{name}")


def path_of(definition: Any) -> str:
    """The dotted path by which the user knows a class or function."""
    path = f"{definition.__module__}.{definition.__qualname__}"
    return path.partition(".")[2] if path.startswith(_PRIVATE) else path


def _holds(sources: Sources, module: str) -> bool:
    stem = module.replace(".", "/")
    return any(file == f"{stem}.py" or file.startswith(f"{stem}/") for file in sources)


def _is_imported_as(sources: Sources, name: str) -> bool:
    """Whether this process's own module is sure to be this source: it was never edited since."""
    if not (file := getattr(sys.modules.get(name), "__file__", None)):
        return False
    root, started = import_root(name, Path(file)), psutil.Process().create_time()
    return all(
        (path := root / own).is_file()
        and path.stat().st_ctime < started
        and path.read_bytes() == content
        for own, content in sources.items()
    )


def import_root(module: str, file: Path) -> Path:
    return file.resolve().parents[module.count(".") + (file.name == "__init__.py")]


class _Copy(MetaPathFinder, Loader):
    """The sources as a package of their own, in which they import one another."""

    def __init__(self, sources: Sources, home: str | None) -> None:
        self.sources = sources
        self.package = _PRIVATE + hashlib.sha256(repr([sources, home]).encode()).hexdigest()[:16]
        # A module may look beside itself for a file. Those that its class names come along.
        if home and Path(home).is_dir() and all(name.endswith(".py") for name in sources):
            self.folder = Path(home)
            return
        self._scratch = TemporaryDirectory(prefix="nnexp-")
        self.folder = Path(self._scratch.name)
        for name, content in sources.items():
            if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                raise ValueError(f"{name} lies outside the model's folder")
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != self.package or (inner and not _holds(self.sources, inner)):
            return None
        stem = inner.replace(".", "/")
        is_package = f"{stem}.py" not in self.sources
        file = f"{stem}/__init__.py" if is_package else f"{stem}.py"
        spec = ModuleSpec(name, self, origin=str(self.folder / file), loader_state=file)
        spec.has_location = True
        spec.submodule_search_locations = [str(self.folder / stem)] if is_package else None
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        source = self.sources.get(module.__spec__.loader_state, b"")
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(compile(source, str(module.__file__), "exec"), vars(module))

    def _import(
        self, name: str, scope: Any = None, _: Any = None, names: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or not _holds(self.sources, top):
            return __import__(name, scope, None, names, level)
        module = __import__(f"{self.package}.{name}", scope, None, names)
        return module if names else sys.modules[f"{self.package}.{top}"]


@cache
def _copy(sources: tuple[tuple[str, bytes], ...], home: str | None) -> _Copy:
    sys.meta_path.insert(0, copy := _Copy(dict(sources), home))
    return copy
