"""An identity for classes, functions and objects that live only in a notebook or a script."""

import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from nnexp.utils.syntax import syntax_hash

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def is_importable(definition: Any) -> bool:
    """Whether another process could find this class or function by its name."""
    return definition.__module__ != "__main__" and "<" not in definition.__qualname__


def digest_of(value: Any, *, by_syntax: bool = False) -> str:
    """Hash a definition, alike in any process and wherever its lines stand.

    Stored models hold such digests. A run's identity goes `by_syntax`, blind to all comments.
    """
    digest = hashlib.sha256()
    for part in _essence(value, (), by_syntax):
        digest.update(part if isinstance(part, bytes) else f"{part!r};".encode())
    return digest.hexdigest()[:16]


def _essence(value: Any, within: tuple[int, ...], by_syntax: bool) -> Iterator[object]:
    if value is None or isinstance(value, str | bytes | int | float | complex):
        yield value
    elif id(value) not in within:
        yield type(value).__name__
        for part in _parts(value, by_syntax):
            yield from _essence(part, (*within, id(value)), by_syntax)


def _parts(value: Any, by_syntax: bool) -> list[Any]:
    match value:
        case ModuleType():
            source, is_python = _own_source(value), str(vars(value).get("__file__")).endswith(".py")
            return [value.__name__, syntax_hash(source) if by_syntax and is_python else source]
        case type() | FunctionType() if is_importable(value):
            return [value.__qualname__, sys.modules.get(value.__module__)]
        case type():
            members = {name: m for name, m in vars(value).items() if not _is_machinery(name, m)}
            return [value.__name__, value.__bases__, sorted(members.items())]
        case FunctionType() if value.__globals__.get("__name__", "").startswith("nnexp."):
            return [getattr(value, "__wrapped__", value.__qualname__)]
        case FunctionType():
            used = [(n, value.__globals__.get(n)) for n in sorted(_names_in(value.__code__))]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            code = _without_docstring(value) if by_syntax else value.__code__
            return [code, value.__defaults__, value.__kwdefaults__, cells, used]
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
            return sorted(map(digest_of, value))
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


def _is_machinery(name: str, member: Any) -> bool:
    return name.startswith(("__", "_abc_")) and not inspect.isfunction(member)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _own_source(module: ModuleType) -> bytes:
    """A library goes by its name alone, and a user's module by its text too."""
    file = getattr(module, "__file__", None) or ""
    is_library = file.startswith(_LIBRARIES) or module.__name__.partition(".")[0] == "nnexp"
    return Path(file).read_bytes() if not is_library and Path(file).is_file() else b""
