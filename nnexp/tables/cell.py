"""One cell of a table: the runs of its chosen setting, and what is known about their score."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from statistics import median, stdev
from typing import NamedTuple

from nnexp.data.loading import source_of
from nnexp.evaluation.metric import Metric
from nnexp.runs.keys import TRAIN_SIZE, Choice, choice_of, describe, of_data, varying_keys, without
from nnexp.runs.scores import mean_of
from nnexp.runs.selection import best_of_each_fold
from nnexp.tables.pivot import Place
from nnexp.tracking.run import Run, Tag
from nnexp.utils.grouping import group_by

# A test that misses a gap of ten points, or of a tenth of a larger score, could not find any.
_PLAIN_GAP = 0.1


class Slice(NamedTuple):
    """A cell's score on one group of its examples. Some metrics have none on a single class."""

    name: str
    examples: int
    mean: float | None
    interval: tuple[float, float] | None


@dataclass(eq=False, repr=False)
class Cell:
    place: Place
    split: str
    candidates: Sequence[Run]

    # Filled in once the other cells are known:
    interval: tuple[float, float] | None = None
    rivals: Sequence["Cell"] = ()  # all that compete with it, itself included
    not_worse: bool = False  # than the top rival, by the paired test
    best_on_dev: bool = False
    recommended: bool = False
    best_baseline: bool = False  # recommended among the rows that nnexp trained
    best_stored: bool = False  # recommended among the rows whose model is in the store
    against: "Cell | None" = None
    p_value: float | None = None
    smaller: "Cell | None" = None  # the same row, at the training size before
    p_value_of_growth: float | None = None
    published: float | None = None
    other_metrics: Sequence[Metric] = ()
    slices: Sequence[Slice] = ()

    @cached_property
    def runs(self) -> list[Run]:
        return best_of_each_fold(self.candidates, self.metric)

    @property
    def metric(self) -> Metric:
        return self.place.metric

    @property
    def choice(self) -> Choice:
        return self.place.row + self.place.column

    @property
    def name(self) -> str:
        """Its name among the cells of the same data."""
        return describe(without(self.choice, "data")) or self.runs[0].model

    @property
    def short_name(self) -> str:
        """Its name among the cells of the same examples."""
        own = tuple(pair for pair in self.choice if pair not in of_data(self.choice))
        return describe(own) or self.runs[0].model

    @property
    def fingerprint(self) -> str:
        return self.runs[0].fingerprint

    @property
    def source(self) -> str:
        """Like the fingerprint, but the same for every training size."""
        return source_of(self.fingerprint)

    @property
    def examples(self) -> object:
        """The same for cells that learn from as much, and are graded alike on the same examples."""
        return self.fingerprint, self.metric, of_data(self.choice)

    @property
    def curve(self) -> object:
        """Like `examples`, but the same for every training size."""
        return self.source, self.metric, without(of_data(self.choice), TRAIN_SIZE)

    @property
    def train_size(self) -> float:
        """A count, or infinity for all of train. Only an added row may have a share instead."""
        size = self.runs[0].params.get(TRAIN_SIZE, "null")
        if size in ("null", "1.0"):
            return math.inf
        return self.runs[0].metrics.get("train/examples", float(size))

    @property
    def is_added(self) -> bool:
        return self.runs[0].is_added

    @property
    def leaks(self) -> str | None:
        return self.runs[0].tags.get(Tag.LEAKS)

    @property
    def members(self) -> list[str]:
        """The models in an ensemble. With folds, those in any fold's."""
        names = []
        for run in self.runs:
            with suppress(ValueError):  # MLflow cuts a very long param short
                names += [m["name"] for m in json.loads(run.params.get("model.members", "[]"))]
        return list(dict.fromkeys(names))

    @cached_property
    def scores(self) -> list[float]:
        return [run.metrics[self.metric.key(self.split)] for run in self.runs]

    @cached_property
    def mean(self) -> float:
        return self.mean_in(self.metric) or 0.0

    @property
    def std(self) -> float | None:
        return stdev(self.scores) if len(self.scores) > 1 else None

    @property
    def dev(self) -> float | None:
        return self.mean_logged(self.metric.key("dev"))

    def mean_in(self, metric: Metric) -> float | None:
        return self.mean_logged(metric.key(self.split))

    def mean_logged(self, key: str) -> float | None:
        return mean_of(self.runs, key)

    def median_logged(self, key: str) -> float | None:
        values = [run.metrics[key] for run in self.runs if key in run.metrics]
        return median(values) if values else None

    @property
    def seconds(self) -> float | None:
        return self.median_logged("train/seconds")

    @property
    def top(self) -> "Cell":
        return max(self.rivals or [self], key=lambda cell: cell.metric.signed(cell.mean))

    @property
    def is_undecided(self) -> bool:
        """Whether no rival is significantly worse than the top, so that marks would say nothing."""
        return bool(self.rivals) and all(cell.not_worse for cell in self.rivals)

    @property
    def has_too_little_evidence(self) -> bool:
        top = self.top.mean
        gaps = (abs(top - cell.mean) / max(abs(top), 1) for cell in self.rivals)
        return self.is_undecided and max(gaps) >= _PLAIN_GAP

    @cached_property
    def chosen_from(self) -> int:
        folds = group_by(
            (r for r in self.candidates if not r.failed), lambda run: run.fold
        ).values()
        return max(len({run.setting for run in fold}) for fold in folds)

    @cached_property
    def choices(self) -> list[Choice]:
        """What was chosen: one setting, or with folds each that some fold chose."""
        keys = varying_keys(self.candidates)
        return list(dict.fromkeys(choice_of(run, keys) for run in self.runs))

    @property
    def setting(self) -> str:
        return describe(self.choices[0]) if len(self.choices) == 1 else "differs by fold"
