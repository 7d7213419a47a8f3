"""What makes two runs the same: the config that affects the result, the data and the code."""

import ast
import hashlib
import json
import platform
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nnexp.data.loading import Dataset
from nnexp.errors import NnexpError
from nnexp.features.sources import BY_CONTENT
from nnexp.models.code import Sources, digest_of, import_root, is_importable
from nnexp.models.model import Model
from nnexp.runs.config import RunConfig
from nnexp.utils.bundled import IMPORTED_AT, PACKAGE
from nnexp.utils.syntax import syntax_hash

# The data's fingerprint stands for what the readers do, so they are left out.
_DECIDING_PACKAGES = ("models", "features", "training", "tasks", "evaluation")
_FITTING = PACKAGE / "runs" / "fitting.py"
_LIBRARIES = ("nnexp", "numpy", "scipy", "scikit-learn", "numba", "torch", "mlflow", "hydra-core")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def setting_hash(config: RunConfig, dataset: Dataset, code: "Code") -> str:
    """The fingerprint stands in for the whole `data` section, so a file may move."""
    model = config.model.dump(BY_CONTENT)
    select_by = f"{config.select_by}{config.metric.version}"
    return digest([model, select_by, config.refit, dataset.fingerprint, code.hash])


@dataclass(frozen=True)
class Code:
    """The code that decides a result, as it was when the run was planned."""

    checksums: Mapping[str, str]  # of every file
    syntax: Mapping[str, str]  # hashes of every file and class, blind to comments and docstrings
    sources: Sources  # the user's files, which travel with the run
    home: str | None = None  # where those were found

    @classmethod
    def of(cls, family: type[Model[Any]]) -> "Code":
        modules: dict[str, bytes] = {}
        named: dict[str, bytes] = {}
        home = None
        _gather(_FITTING, PACKAGE.parent, modules)
        for ancestor in family.__mro__:
            name = ancestor.__module__
            file = getattr(sys.modules.get(name), "__file__", None)
            if not is_importable(ancestor):
                named.update(_named_files(ancestor, Path.cwd(), Path.cwd()))
            elif file and name.partition(".")[0] not in sys.stdlib_module_names:
                path, root = Path(file).resolve(), import_root(name, Path(file))
                _gather(path, root, modules)
                named.update(_named_files(ancestor, path.parent, root))
                home = home or (None if name.startswith("nnexp.") else str(root))
        files = modules | named
        checksums = {name: _checksum(content) for name, content in files.items()}
        syntax = checksums | {name: syntax_hash(files[name]) for name in modules}
        if not is_importable(family):
            syntax[family.__qualname__] = digest_of(family, by_syntax=True)
        users_files = {name: content for name, content in files.items() if not _is_ours(name)}
        return cls(checksums, syntax, users_files, home)

    @classmethod
    def joined(cls, parts: Iterable["Code"]) -> "Code":
        parts = list(parts)
        return cls(
            {name: checksum for part in parts for name, checksum in part.checksums.items()},
            {name: checksum for part in parts for name, checksum in part.syntax.items()},
            {name: content for part in parts for name, content in part.sources.items()},
            next((part.home for part in parts if part.home), None),
        )

    @cached_property
    def hash(self) -> str:
        return digest(self.syntax)

    def verify(self) -> None:
        """Fail unless the nnexp in this process is the one that was hashed."""
        for name in filter(_is_ours, self.checksums):
            file = PACKAGE.parent / name
            is_same = file.is_file() and _checksum(file.read_bytes()) == self.checksums[name]
            if not is_same or IMPORTED_AT < file.stat().st_mtime <= time.time():
                raise NnexpError(
                    f"{file} is not the code that this run was planned with. Start again in a new "
                    "process, with the same nnexp on every worker."
                )


def versions(config: RunConfig, model: Model[Any], code: Code) -> dict[str, str]:
    """Of whatever else a result can depend on."""
    by_content = config.model.dump(BY_CONTENT)
    return {
        **{name: _version(name) for name in [*_LIBRARIES, *sorted(model.requirements())]},
        "code": code.hash,
        **({"pretrained files": digest(by_content)} if by_content != config.model.dump() else {}),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "device": model.device,
    }


_version = cache(version)


def _is_ours(name: str) -> bool:
    return name.startswith("nnexp/")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _named_files(family: type, folder: Path, root: Path) -> Iterator[tuple[str, bytes]]:
    names = vars(family).get("files", ())
    for name in [names] if isinstance(names, str) else names:
        if Path(name).is_absolute() or ".." in Path(name).parts or not (folder / name).is_file():
            raise NnexpError(f"{family.__name__}.files names {name}, which is no file in {folder}.")
        yield (folder / name).relative_to(root).as_posix(), (folder / name).read_bytes()


def _gather(file: Path, root: Path, files: dict[str, bytes]) -> None:
    """Add a module, and whatever it imports from its own project or from nnexp."""
    if (name := file.relative_to(root).as_posix()) in files:
        return
    files[name] = file.read_bytes()
    for parts in _imports(files[name], tuple(name.split("/")[:-1])):
        if parts[0] == "nnexp":
            place, is_wanted = PACKAGE.parent, any(p in _DECIDING_PACKAGES for p in parts[1:2])
        else:
            # Beside an installed package, or inside one, lie libraries that are not its own code.
            is_own = parts[0] == name.partition("/")[0] or root.name != "site-packages"
            place, is_wanted = root, is_own and not _is_ours(name)
        module = place.joinpath(*parts)
        for candidate in [module.with_suffix(".py"), module / "__init__.py"] * is_wanted:
            if candidate.is_file():
                _gather(candidate, place, files)


@cache
def _imports(source: bytes, package: tuple[str, ...]) -> set[tuple[str, ...]]:
    """Every dotted path that may name a module which this source loads, its own packages too."""
    paths = [package]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            paths += [tuple(alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            paths += [(*base, alias.name) for alias in node.names]
    return {path[:depth] for path in paths for depth in range(1, len(path) + 1)}
