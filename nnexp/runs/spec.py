"""A RunSpec is a planned run, as values that can travel to any worker.

Two runs are of the same *setting* if they agree in the config that affects the result, in the
data's fingerprint and in their `Code`. A setting is trained only once for each seed and fold.
"""

import ast
import hashlib
import json
import logging
import platform
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nnexp.data.diagnostics import diagnose
from nnexp.data.few_labels import cross_validated, drawn, load_described
from nnexp.data.loading import Dataset
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from nnexp.evaluation import user_metrics
from nnexp.features.sources import BY_CONTENT
from nnexp.models.code import Sources, digest_of, import_root, is_importable, using
from nnexp.models.model import Model
from nnexp.runs.config import RunConfig
from nnexp.tasks import task_for
from nnexp.tracking.run import Run, RunKey, Tag
from nnexp.utils.bundled import IMPORTED_AT, PACKAGE
from nnexp.utils.grouping import group_by
from nnexp.utils.syntax import statements_in, syntax_hash, syntax_tree

log = logging.getLogger(__name__)

# The data's fingerprint stands for what the readers do, so they are left out.
_DECIDING_PACKAGES = ("models", "features", "training", "tasks", "evaluation")
_FITTING = PACKAGE / "runs" / "fitting.py"
_LIBRARIES = ("nnexp", "numpy", "scipy", "scikit-learn", "numba", "torch", "mlflow", "hydra-core")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Code:
    """Code records the source files that decide a result, as they were when the run was planned."""

    checksums: Mapping[str, str]  # of every file
    syntax: Mapping[str, str]  # hashes of every file and class, blind to comments and docstrings
    sources: Sources  # the user's files, which travel with the run
    home: str | None = None  # where those were found

    @classmethod
    def of(cls, model_class: type[Model[Any]]) -> "Code":
        """Gather the code of a model's class and its base classes, with all that they import."""
        modules: dict[str, bytes] = {}
        declared: dict[str, bytes] = {}
        home = None
        _gather(_FITTING, PACKAGE.parent, modules)
        for ancestor in model_class.__mro__:
            name = ancestor.__module__
            file = getattr(sys.modules.get(name), "__file__", None)
            if not is_importable(ancestor):
                declared.update(_declared_files(ancestor, Path.cwd(), Path.cwd()))
            elif file and name.partition(".")[0] not in sys.stdlib_module_names:
                path, root = Path(file).resolve(), import_root(name, Path(file))
                _gather(path, root, modules)
                declared.update(_declared_files(ancestor, path.parent, root))
                if home is None and not name.startswith("nnexp."):
                    home = str(root)
        files = modules | declared
        checksums = {name: _checksum(content) for name, content in files.items()}
        syntax = checksums | {name: syntax_hash(files[name]) for name in modules}
        if not is_importable(model_class):
            syntax[model_class.__qualname__] = digest_of(model_class, by_syntax=True)
        users_files = {name: content for name, content in files.items() if not _is_of_nnexp(name)}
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
        for name in filter(_is_of_nnexp, self.checksums):
            file = PACKAGE.parent / name
            is_same = file.is_file() and _checksum(file.read_bytes()) == self.checksums[name]
            # A file that was edited since the import is not what this process runs.
            if not is_same or IMPORTED_AT < file.stat().st_mtime <= time.time():
                raise NnexpError(
                    f"{file} is not the code that this run was planned with. Start again in a new "
                    "process, with the same nnexp on every worker."
                )


@dataclass(frozen=True)
class RunSpec:
    name: str
    values: dict[str, Any]  # the config's
    dataset: Dataset
    diagnostics: dict[str, Any]
    code: Code
    setting: str
    effort: float  # a guess at its cost, to start long jobs first
    uses_gpu: bool
    ignores_seed: bool
    metrics_file: user_metrics.MetricsFile | None = None
    awaits_members: bool = False  # an ensemble that its sweep will give the best runs to
    members: tuple[Run, ...] = ()
    colour: str | None = None  # of its curves in MLflow's UI

    def config(self) -> RunConfig:
        """Return its config, with the model's class as it was when the run was planned."""
        with using(self.code.sources, self.code.home), user_metrics.pinned(self.metrics_file):
            return RunConfig.parse(self.values)

    @property
    def key(self) -> RunKey:
        return self.setting, self.seed, self.values["data"]["fold"]

    @property
    def seed(self) -> int:
        return self.values["seed"]

    @property
    def model(self) -> str:
        return self.values["model"]["name"]

    @property
    def experiment(self) -> str:
        return self.values["experiment"]

    @property
    def split_key(self) -> tuple[str, int | None]:
        """Return a key for the runs with the same test examples and training size."""
        return self.dataset.fingerprint, self.values["data"]["fold"]

    def is_met_by(self, run: Run) -> bool:
        """Say whether a run is of this spec. One with other groups has other intervals."""
        return run.key == self.key and run.tags.get(Tag.GROUPING, "") == self.dataset.grouping

    def with_members(self, members: Sequence[tuple["RunSpec", Run]]) -> "RunSpec":
        """Return this ensemble's spec with these members, each of which has a finished run."""
        specs, runs = zip(*members, strict=True)
        model = self.values["model"] | {"members": [spec.values["model"] for spec in specs]}
        return replace(
            self,
            values=self.values | {"model": model},
            code=Code.joined([self.code, *(spec.code for spec in specs)]),
            setting=digest([self.setting, [spec.setting for spec in specs]]),
            awaits_members=False,
            members=runs,
        )


Job = tuple[RunSpec, ...]
"""A Job is what a worker is given: one run, or all the seeds of a model that no seed affects."""


def as_jobs(specs: Sequence[RunSpec]) -> list[Job]:
    def job_key(spec: RunSpec) -> object:
        return (spec.setting, id(spec.dataset)) if spec.ignores_seed else spec.key

    return [tuple(job) for job in group_by(specs, job_key).values()]


class SpecMaker:
    """A SpecMaker reads each data set and each model's code once, and warns once of the data.

    `given` has tables in memory, by split, in place of the data's files. `diagnose` may be
    replaced by a function that does the same in another process.
    """

    def __init__(self, given: Mapping[str, Any] | None = None) -> None:
        self.diagnose: Callable[[Dataset], dict[str, Any]] = diagnose
        self._given = given
        self._loaded: dict[DataSettings, tuple[Dataset, dict[str, Any]]] = {}
        self._samples: dict[tuple[DataSettings, int], Dataset] = {}
        self._code: dict[frozenset[type], Code] = {}
        self._warned: set[str] = set()

    def make(self, config: RunConfig, name: str, *, awaits_members: bool = False) -> RunSpec:
        unsampled, diagnostics = self.load(config.data)
        dataset = self.sample(config.data, config.seed)
        if dataset is unsampled and not config.data.folds:
            config = config.with_data(train_size=None)  # the sample is the whole of train
        config = config.resolved_for(dataset)
        model_class, settings = config.model.model_class, config.model.settings
        model_classes = frozenset({model_class} if awaits_members else config.model.model_classes())
        if model_classes not in self._code:
            self._code[model_classes] = Code.joined(map(Code.of, model_classes))
        code = self._code[model_classes]
        return RunSpec(
            name,
            config.model_dump(),
            dataset,
            diagnostics,
            code,
            _setting_hash(config, dataset, code),
            effort=model_class.effort(settings, dataset.train) * (2 if config.refit else 1),
            uses_gpu=model_class.uses_gpu(settings),
            ignores_seed=vars(model_class).get("ignores_seed", False),
            metrics_file=user_metrics.file_for(config.select_by, config.data.metric),
            awaits_members=awaits_members,
        )

    def sample(self, settings: DataSettings, seed: int) -> Dataset:
        """Return the data set, with as much of train as `train_size` says."""
        dataset, _ = self.load(settings)
        if (settings, seed) not in self._samples:
            self._samples[settings, seed] = drawn(dataset, settings, seed)
        return self._samples[settings, seed]

    def load(self, settings: DataSettings) -> tuple[Dataset, dict[str, Any]]:
        """Return the data set with all of train, ignoring `train_size`, and its diagnostics."""
        settings = settings.model_copy(update={"train_size": None, "shots": None})
        if settings not in self._loaded:
            dataset = load_described(settings, task_for(settings), self._given)
            # Where the cuts have just found the near copies, this process still remembers them.
            diagnostics = diagnose(dataset) if settings.group_similar else self.diagnose(dataset)
            if settings.dev_folds and not dataset.dev:
                dataset = cross_validated(dataset, settings)
                diagnostics["splits"]["dev"] = diagnostics["splits"]["train"]
            self._loaded[settings] = dataset, diagnostics
            if dataset.fingerprint not in self._warned:
                self._warned.add(dataset.fingerprint)
                if "label" in diagnostics["guessed"]:
                    column = diagnostics["columns"]["label"]
                    log.info("%s: the labels are read from %r.", dataset.name, column)
                for warning in diagnostics["warnings"]:
                    log.warning("%s: %s", dataset.name, warning)
        return self._loaded[settings]


def _setting_hash(config: RunConfig, dataset: Dataset, code: Code) -> str:
    """Hash a run's setting. The fingerprint stands for all the `data` keys, so a file may move."""
    model = config.model.dump(BY_CONTENT)
    select_by = f"{config.select_by}{config.metric.version}"
    return digest([model, select_by, config.refit, dataset.fingerprint, code.hash])


def versions(config: RunConfig, model: Model[Any], code: Code) -> dict[str, str]:
    """Return the versions of whatever a result can depend on, beside its config and its data."""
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


def _is_of_nnexp(name: str) -> bool:
    return name.startswith("nnexp/")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _declared_files(model_class: type, folder: Path, root: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the path below `root`, and the content, of each file in a class's `files`."""
    names = vars(model_class).get("files", ())
    if isinstance(names, str):
        names = [names]
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts or not (folder / name).is_file():
            raise NnexpError(
                f"{model_class.__name__}.files names {name}, which is no file in {folder}."
            )
        yield (folder / name).relative_to(root).as_posix(), (folder / name).read_bytes()


def _gather(file: Path, root: Path, files: dict[str, bytes]) -> None:
    """Add to `files` a module, and whatever it imports from its own project or from nnexp."""
    name = file.relative_to(root).as_posix()
    if name in files:
        return
    files[name] = file.read_bytes()
    for parts in _imports(files[name], tuple(name.split("/")[:-1])):
        if parts[0] == "nnexp":
            its_root = PACKAGE.parent
            is_wanted = len(parts) > 1 and parts[1] in _DECIDING_PACKAGES
        else:
            # Beside an installed package, or inside one, lie libraries that are not its own code.
            is_installed = root.name in ("site-packages", "dist-packages")
            is_same_project = parts[0] == name.partition("/")[0] or not is_installed
            its_root = root
            is_wanted = is_same_project and not _is_of_nnexp(name)
        if not is_wanted:
            continue
        module = its_root.joinpath(*parts)
        for candidate in module.with_suffix(".py"), module / "__init__.py":
            if candidate.is_file():
                _gather(candidate, its_root, files)


@cache
def _imports(source: bytes, package: tuple[str, ...]) -> set[tuple[str, ...]]:
    """Return every dotted path that may name a module that this source loads, or its package."""
    paths = [package]
    for node in statements_in(syntax_tree(source)):
        if isinstance(node, ast.Import):
            paths += [tuple(alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            if node.module:
                base += tuple(node.module.split("."))
            paths += [(*base, alias.name) for alias in node.names]
    return {path[:depth] for path in paths for depth in range(1, len(path) + 1)}
