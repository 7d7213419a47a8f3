"""A run to be: all that it needs, as values that can travel to any worker."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nnexp.data.diagnostics import diagnose
from nnexp.data.loading import Dataset, load_dataset, sampled
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from nnexp.evaluation import user_metrics
from nnexp.models.code import using
from nnexp.runs.config import RunConfig
from nnexp.runs.identity import Code, digest, setting_hash
from nnexp.tasks import task_for
from nnexp.tracking.run import Run, RunKey, Tag
from nnexp.utils.grouping import group_by

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunSpec:
    name: str
    values: dict[str, Any]  # the config's
    dataset: Dataset
    diagnostics: dict[str, Any]
    code: Code
    setting: str
    effort: float
    uses_gpu: bool
    ignores_seed: bool
    metrics_file: user_metrics.MetricsFile | None = None
    awaits_members: bool = False  # an ensemble that its sweep will give the best runs to
    members: tuple[Run, ...] = ()
    colour: str | None = None  # of its curves in MLflow's UI

    def config(self) -> RunConfig:
        """With the model's class as it was when the run was planned."""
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
        """The same for runs that are graded on the very same examples, and learn from as many."""
        return self.dataset.fingerprint, self.values["data"]["fold"]

    def is_met_by(self, run: Run) -> bool:
        """Say whether a run is of this spec. One with other groups has other intervals."""
        return run.key == self.key and run.tags.get(Tag.GROUPING, "") == self.dataset.grouping

    def with_members(self, members: Sequence[tuple["RunSpec", Run]]) -> "RunSpec":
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
"""What a worker is given: one run, or all the seeds of a model that no seed affects."""


def as_jobs(specs: Sequence[RunSpec]) -> list[Job]:
    def fit(spec: RunSpec) -> object:
        return (spec.setting, id(spec.dataset)) if spec.ignores_seed else spec.key

    return [tuple(alike) for alike in group_by(specs, fit).values()]


class SpecMaker:
    """Reads each data set and each model's code once, and warns once of what is suspect.

    `given` has tables in memory, by split, in place of the data's files.
    """

    def __init__(self, given: Mapping[str, Any] | None = None) -> None:
        self._given = given
        self._loaded: dict[DataSettings, tuple[Dataset, dict[str, Any]]] = {}
        self._samples: dict[tuple[DataSettings, int], Dataset] = {}
        self._code: dict[frozenset[type], Code] = {}
        self._warned: set[str] = set()

    def make(self, config: RunConfig, name: str, *, awaits_members: bool = False) -> RunSpec:
        dataset, diagnostics = self.load(config.data)
        if (sample := self.sample(config.data, config.seed)) is dataset and not config.data.folds:
            config = config.with_data(train_size=None)  # however it was asked for, this is all
        config = config.settled(dataset := sample)
        family, settings = config.model.family, config.model.settings
        families = frozenset({family} if awaits_members else config.model.families())
        if families not in self._code:
            self._code[families] = Code.joined(map(Code.of, families))
        code = self._code[families]
        return RunSpec(
            name,
            config.model_dump(),
            dataset,
            diagnostics,
            code,
            setting_hash(config, dataset, code),
            effort=family.effort(settings, dataset.train) * (1 + bool(config.refit)),
            uses_gpu=family.uses_gpu(settings),
            ignores_seed=vars(family).get("ignores_seed", False),
            metrics_file=user_metrics.file_for(config.select_by, config.data.metric),
            awaits_members=awaits_members,
        )

    def sample(self, settings: DataSettings, seed: int) -> Dataset:
        """With as much of train as `train_size` says."""
        dataset, size = self.load(settings)[0], settings.train_size
        if size == "auto":
            raise NnexpError("data.train_size=auto is several sizes. Give one, or run a sweep.")
        if size is not None and (settings, seed) not in self._samples:
            self._samples[settings, seed] = sampled(dataset, size, seed)
        return self._samples.get((settings, seed), dataset)

    def load(self, settings: DataSettings) -> tuple[Dataset, dict[str, Any]]:
        """With all of train, whatever `train_size` says."""
        settings = settings.model_copy(update={"train_size": None})
        if settings not in self._loaded:
            dataset = load_dataset(settings, task_for(settings), self._given)
            self._loaded[settings] = dataset, (diagnostics := diagnose(dataset))
            if dataset.fingerprint not in self._warned:
                self._warned.add(dataset.fingerprint)
                if "label" in diagnostics["guessed"]:
                    column = diagnostics["columns"]["label"]
                    log.info("%s: the labels are read from %r.", dataset.name, column)
                for warning in diagnostics["warnings"]:
                    log.warning("%s: %s", dataset.name, warning)
        return self._loaded[settings]
