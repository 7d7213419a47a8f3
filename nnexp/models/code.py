"""This module imports and hashes a user's own code.

A model runs from the very source that was hashed or logged, whatever is on disk by now. A class
or function that has no source file, as in a notebook, is identified by a digest instead.
"""

import builtins
import dis
import hashlib
import importlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from types import CodeType, FunctionType, ModuleType
from typing import Any

import psutil

from nnexp.utils.syntax import syntax_hash

Sources = Mapping[str, bytes]
"""These are a user's modules and data files, by their path from the folder of the imports."""

_COPY_PREFIX = "nnexp_copy_"
_GLOBAL_LOADS = "LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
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
    """In this block, code that a stored model names may be run only if `is_allowed`."""
    token = _trusted.set(is_allowed)
    try:
        yield
    finally:
        _trusted.reset(token)


def is_trusted() -> bool:
    return _trusted.get()


def import_module(name: str) -> ModuleType:
    """Import a module from the sources that are in use, or else as Python would."""
    sources, home = _in_use.get()
    if not _holds(sources, name) or _is_already_imported(sources, name):
        return importlib.import_module(name)
    importer = _importer_of(tuple(sorted(sources.items())), home)
    return importlib.import_module(f"{importer.package}.{name}")


def path_of(definition: Any) -> str:
    """Return the dotted path by which the user knows a class or function."""
    path = f"{definition.__module__}.{definition.__qualname__}"
    return path.partition(".")[2] if path.startswith(_COPY_PREFIX) else path


def _holds(sources: Sources, module: str) -> bool:
    stem = module.replace(".", "/")
    return any(file == f"{stem}.py" or file.startswith(f"{stem}/") for file in sources)


def _is_already_imported(sources: Sources, name: str) -> bool:
    """Say whether this process has the module from these very sources, unedited since it began."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file:
        return False
    root, started = import_root(name, Path(file)), psutil.Process().create_time()
    for relative_path, content in sources.items():
        path = root / relative_path
        if not path.is_file() or path.read_bytes() != content:
            return False
        # A copy may keep an old st_mtime, and on Windows st_ctime is the time of creation.
        if max(path.stat().st_mtime, path.stat().st_ctime) >= started:
            return False
    return True


def import_root(module: str, file: Path) -> Path:
    """Return the folder on `sys.path` from which `module` was found at `file`."""
    depth = module.count(".")
    if file.name == "__init__.py":
        depth += 1
    return file.resolve().parents[depth]


class _SourceImporter(MetaPathFinder, Loader):
    """This imports the sources as a package of their own, in which they import one another."""

    def __init__(self, sources: Sources, home: str | None) -> None:
        self.sources = sources
        digest = hashlib.sha256(repr([sources, home]).encode()).hexdigest()
        self.package = _COPY_PREFIX + digest[:16]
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
        """Stand in for `__import__`, so that the sources find one another in this package."""
        top = name.partition(".")[0]
        if level or not _holds(self.sources, top):
            return __import__(name, scope, None, names, level)
        module = __import__(f"{self.package}.{name}", scope, None, names)
        return module if names else sys.modules[f"{self.package}.{top}"]


@cache
def _importer_of(sources: tuple[tuple[str, bytes], ...], home: str | None) -> _SourceImporter:
    importer = _SourceImporter(dict(sources), home)
    sys.meta_path.insert(0, importer)
    return importer


def is_importable(definition: Any) -> bool:
    """Say whether another process could find this class or function by its name."""
    return definition.__module__ != "__main__" and "<" not in definition.__qualname__


def digest_of(value: Any, *, by_syntax: bool = False) -> str:
    """Hash a definition, the same in any process and wherever its lines stand.

    `by_syntax` ignores comments, and globals that only share the name of an attribute. Models of
    formats 1 and 2 hold digests that were made without it.
    """
    digest = hashlib.sha256()
    for part in _flatten(value, (), by_syntax):
        digest.update(part if isinstance(part, bytes) else f"{part!r};".encode())
    return digest.hexdigest()[:16]


def has_digest(value: Any, stored: str) -> bool:
    """Say whether a definition is the one whose digest a model of any format has stored."""
    return stored == digest_of(value, by_syntax=True) or stored == digest_of(value)


def _flatten(value: Any, ancestors: tuple[int, ...], by_syntax: bool) -> Iterator[object]:
    """Yield the plain values that make up `value`. The ids of its `ancestors` cut any cycle."""
    if value is None or isinstance(value, str | bytes | int | float | complex):
        yield value
    elif id(value) not in ancestors:
        yield type(value).__name__
        for part in _parts(value, by_syntax):
            yield from _flatten(part, (*ancestors, id(value)), by_syntax)


def _parts(value: Any, by_syntax: bool) -> list[Any]:
    """Return what decides how `value` behaves, one level down."""
    match value:
        case ModuleType():
            source = _user_source(value)
            is_python = str(vars(value).get("__file__")).endswith(".py")
            return [value.__name__, syntax_hash(source) if by_syntax and is_python else source]
        case type() | FunctionType() if is_importable(value):
            return [value.__qualname__, sys.modules.get(value.__module__)]
        case type():
            members = {name: m for name, m in vars(value).items() if not _is_generated(name, m)}
            return [value.__name__, value.__bases__, sorted(members.items())]
        case FunctionType() if value.__globals__.get("__name__", "").startswith("nnexp."):
            return [getattr(value, "__wrapped__", value.__qualname__)]
        case FunctionType():
            names = sorted(_names_in(value.__code__, only_globals=by_syntax))
            globals_used = [(name, value.__globals__.get(name)) for name in names]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            code = _without_docstring(value) if by_syntax else value.__code__
            return [code, value.__defaults__, value.__kwdefaults__, cells, globals_used]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget, value.fset]
        case dict():
            return [part for item in value.items() for part in item]
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return sorted(digest_of(item, by_syntax=by_syntax) for item in value)
    try:
        reduced = value.__reduce_ex__(4)
    except TypeError:  # such as a lock or an open file, which hold no setting
        return []
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _without_docstring(function: FunctionType) -> CodeType:
    code = function.__code__
    if code.co_consts[:1] != (function.__doc__,):
        return code
    return code.replace(co_consts=(None, *code.co_consts[1:]))


def _is_generated(name: str, member: Any) -> bool:
    return name.startswith(("__", "_abc_")) and not inspect.isfunction(member)


def _names_in(code: CodeType, only_globals: bool) -> set[str]:
    names = set(code.co_names)
    if only_globals:
        names = {step.argval for step in dis.get_instructions(code) if step.opname in _GLOBAL_LOADS}
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return names.union(*(_names_in(constant, only_globals) for constant in inner))


def _user_source(module: ModuleType) -> bytes:
    """Return the text of a user's module, and nothing for a library, whose name identifies it."""
    file = getattr(module, "__file__", None) or ""
    is_library = file.startswith(_LIBRARIES) or module.__name__.partition(".")[0] == "nnexp"
    is_library |= not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return Path(file).read_bytes() if not is_library and Path(file).is_file() else b""
