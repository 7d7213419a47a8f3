"""A cell of a table holds the runs of one chosen setting, and what is known about their score."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median, stdev
from typing import NamedTuple

from nnexp.evaluation.metric import Metric
from nnexp.runs.keys import (
    TRAIN_SIZE,
    Choice,
    choice_of,
    data_part,
    describe,
    varying_keys,
    without,
)
from nnexp.runs.scores import mean_of
from nnexp.runs.selection import best_of_each_fold
from nnexp.tracking.run import Run, Tag
from nnexp.utils.grouping import group_by

AVERAGE = "average"

# A test that misses a gap of ten points, or of a tenth of a larger score, could not find any.
_OBVIOUS_GAP = 0.1


@dataclass(frozen=True)
class Place:
    """A Place says where a cell stands in its table, and which data its runs had.

    Rows that were graded on the same examples share a column, whatever else differs in their data.
    """

    row: Choice
    column: Choice
    data: str  # the name that the table gives its data
    metric: Metric
    examples_id: str  # of the examples that its score is on
    dev_id: str  # of the dev examples that chose its setting
    source: str  # its data's fingerprint, less the part that depends on the training size
    difference: Choice = ()  # what tells its data from that of other rows with the same examples


class Slice(NamedTuple):
    """A Slice is a cell's score on one group of its examples."""

    name: str
    examples: int
    mean: float | None  # some metrics have no value on a single class
    interval: tuple[float, float] | None


class Novel(NamedTuple):
    """This is a cell's score on the examples with no near copy in train, and their share of all."""

    mean: float | None = None
    share: float | None = None  # None where the runs do not tell

    @classmethod
    def mean_of(cls, parts: Sequence["Novel"]) -> "Novel":
        means, shares = zip(*parts, strict=True)
        return cls(mean_if_complete(means), mean_if_complete(shares))


@dataclass(eq=False, repr=False)
class Cell:
    """A Cell shows the score of the setting that dev chooses among its `candidates`."""

    place: Place
    split: str
    candidates: Sequence[Run]  # finished, pruned and failed

    # These are filled in once the other cells are known.
    interval: tuple[float, float] | None = None
    rivals: Sequence["Cell"] = ()  # all that compete with it, itself included
    not_worse: bool = False  # than the top rival, by the paired test
    best_on_dev: bool = False
    recommended: bool = False
    best_baseline: bool = False  # recommended among the rows that nnexp trained
    best_stored: bool = False  # recommended among the rows whose model is in the store
    too_small_dev: int | None = None  # the size of a dev split that could not single it out
    against: "Cell | None" = None  # the cell that `p_value` compares it with
    p_value: float | None = None
    smaller: "Cell | None" = None  # the same row, at the training size before
    p_value_of_growth: float | None = None  # from `smaller` to this cell
    published: float | None = None
    other_metrics: Sequence[Metric] = ()
    slices: Sequence[Slice] = ()
    novel: Novel | None = None

    # Its runs and their setting

    @cached_property
    def runs(self) -> list[Run]:
        """Return the runs of the chosen setting."""
        return best_of_each_fold(self.candidates, self.metric)

    @property
    def is_backtest(self) -> bool:
        run = self.runs[0]
        return run.fold is not None and run.params.get("data.time_column", "null") != "null"

    @property
    def run_to_use(self) -> Run:
        """Return the first seed's run. In a backtest it is the last fold's, which has seen most."""
        return max(self.runs, key=lambda run: run.fold or 0) if self.is_backtest else self.runs[0]

    @cached_property
    def chosen_from(self) -> int:
        """Return the number of settings that were tried, in the fold that tried most."""
        tried = [run for run in self.candidates if not run.failed]
        folds = group_by(tried, lambda run: run.fold).values()
        return max(len({run.setting for run in fold}) for fold in folds)

    @cached_property
    def chosen_settings(self) -> list[Choice]:
        """Return the chosen setting or, with folds, each one that some fold chose."""
        keys = varying_keys(self.candidates)
        return list(dict.fromkeys(choice_of(run, keys) for run in self.runs))

    @property
    def setting(self) -> str:
        if len(self.chosen_settings) > 1:
            return "differs by fold"
        return describe(self.chosen_settings[0])

    @property
    def is_added(self) -> bool:
        return self.runs[0].is_added

    @property
    def reads_only_text(self) -> bool:
        return any(run.reads_only_text for run in self.runs)

    @property
    def members(self) -> list[str]:
        """Return the models in an ensemble. With folds, they are those in any fold's."""
        names = []
        for run in self.runs:
            with suppress(ValueError):  # MLflow cuts a very long param short
                members = json.loads(run.params.get("model.members", "[]"))
                names += [member["name"] for member in members]
        return list(dict.fromkeys(names))

    # Its names

    @property
    def choice(self) -> Choice:
        return self.place.row + self.place.column

    @property
    def name(self) -> str:
        """Return its name among the cells of the same data, such as `svm train_size=100`."""
        return describe(without(self.choice, "data")) or self.runs[0].model

    @property
    def short_name(self) -> str:
        """Return its name among the cells of the same `examples`, such as `svm`."""
        rest = tuple(pair for pair in self.choice if pair not in self.data_choice)
        return describe(rest) or self.runs[0].model

    # Its data

    @property
    def data_choice(self) -> Choice:
        """Return the part of its row and column that says which examples it is about."""
        return tuple(pair for pair in data_part(self.choice) if pair not in self.place.difference)

    @property
    def data_name(self) -> str:
        """Return the name of its own data, such as `reviews (text_column=title)`."""
        difference = describe(self.place.difference)
        return f"{self.place.data} ({difference})" if difference else self.place.data

    @property
    def fingerprint(self) -> str:
        return self.runs[0].fingerprint

    @property
    def graded_on(self) -> object:
        """Return a key for the cells that are scored in one metric on the same examples."""
        return self.place.examples_id, self.metric, without(self.data_choice, TRAIN_SIZE)

    @property
    def curve(self) -> object:
        """Return a key for the cells that share `graded_on` and their dev examples too."""
        return self.graded_on, self.place.dev_id

    @property
    def examples(self) -> object:
        """Return a key for the cells of a `curve` at one training size. Dev recommends one."""
        return self.curve, self.data_choice

    @property
    def train_size(self) -> float:
        """Return a count, or infinity for all of train. Only an added row may give a share."""
        size = self.runs[0].params.get(TRAIN_SIZE, "null")
        if size in ("null", "1.0"):
            return math.inf
        return self.runs[0].metrics.get("train/examples", float(size))

    @property
    def leaks(self) -> str | None:
        """Return the serious findings about its data, from the first fold that has any."""
        return next((run.tags[Tag.LEAKS] for run in self.runs if Tag.LEAKS in run.tags), None)

    # Its scores

    @property
    def metric(self) -> Metric:
        return self.place.metric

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

    @property
    def seconds(self) -> float | None:
        return self.median_logged("train/seconds")

    def mean_in(self, metric: Metric) -> float | None:
        return self.mean_logged(metric.key(self.split))

    def mean_logged(self, key: str) -> float | None:
        return mean_of(self.runs, key)

    def median_logged(self, key: str) -> float | None:
        values = [run.metrics[key] for run in self.runs if key in run.metrics]
        return median(values) if values else None

    # Its standing among its rivals

    @property
    def top(self) -> "Cell":
        """Return the rival with the best mean, which may be this cell."""
        return max(self.rivals or [self], key=lambda cell: cell.metric.signed(cell.mean))

    @property
    def is_undecided(self) -> bool:
        """Tell whether no rival is significantly worse than the top one."""
        return bool(self.rivals) and all(cell.not_worse for cell in self.rivals)

    @property
    def is_bold(self) -> bool:
        """Tell whether it is marked best. If every rival were, the mark would say nothing."""
        return self.not_worse and not self.is_undecided

    @property
    def has_too_little_evidence(self) -> bool:
        """Tell whether the tests found no difference although the rivals are far apart."""
        if not self.is_undecided:
            return False
        top = self.top.mean
        widest_gap = max(abs(top - cell.mean) for cell in self.rivals)
        size = abs(top) if self.metric.scale.has_label_units else max(abs(top), 1)
        return widest_gap >= _OBVIOUS_GAP * size


def at_largest_size(cells: Sequence[Cell]) -> list[Cell]:
    """Return the cells of one learning curve that had the most training examples."""
    largest = max(cells, key=lambda cell: cell.train_size)
    return [cell for cell in cells if cell.examples == largest.examples]


@dataclass(eq=False, repr=False)
class Average(Cell):
    """An Average is a row's mean over several data sets, in which each weighs the same."""

    parts: Sequence[Cell] = ()

    @cached_property
    def runs(self) -> list[Run]:
        return [run for part in self.parts for run in part.runs]

    @property
    def fingerprint(self) -> str:
        return ""

    @property
    def leaks(self) -> None:
        return None

    @property
    def chosen_from(self) -> int:
        return max(part.chosen_from for part in self.parts)

    @property
    def setting(self) -> str:
        return ""

    @cached_property
    def scores(self) -> list[float]:
        """Return the average for each seed that all the data sets have."""
        by_part = [_mean_by_seed(part) for part in self.parts]
        seeds = [seed for seed in by_part[0] if all(seed in means for means in by_part)]
        return [fmean(means[seed] for means in by_part) for seed in seeds]

    @cached_property
    def mean(self) -> float:
        return fmean(part.mean for part in self.parts)

    @property
    def dev(self) -> float | None:
        return mean_if_complete([part.dev for part in self.parts])

    def mean_logged(self, key: str) -> float | None:
        return mean_if_complete([part.mean_logged(key) for part in self.parts])


def averages_of(cells: Sequence[Cell]) -> list[Average]:
    """Average each row that has every data set, if there are several and they share a scale."""
    data_names = {cell.place.data for cell in cells}
    metrics = {cell.metric for cell in cells}
    scales = {(metric.scale.unit, metric.higher_is_better) for metric in metrics}
    has_label_units = any(metric.scale.has_label_units for metric in metrics)
    if len(data_names) < 2 or len(scales) > 1 or has_label_units:
        return []
    metric = min(metrics, key=lambda metric: (metric.scale.bounds or (0, 0), metric.name))
    if len(metrics) > 1:
        metric = replace(metric, name=AVERAGE, title="")
    rows = group_by(cells, lambda cell: without(cell.choice, "data")).values()
    return [_average(parts, metric) for parts in rows if len(parts) == len(data_names)]


def mean_if_complete(values: Sequence[float | None]) -> float | None:
    """Return the mean, or None if any value is missing."""
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None


def _average(parts: Sequence[Cell], metric: Metric) -> Average:
    def renamed(choice: Choice) -> Choice:
        return tuple((key, AVERAGE if key == "data" else value) for key, value in choice)

    first = parts[0]
    novels = [part.novel for part in parts if part.novel]
    place = Place(
        row=renamed(first.place.row),
        column=renamed(first.place.column),
        data=AVERAGE,
        metric=metric,
        examples_id=AVERAGE,
        dev_id=AVERAGE,
        source=AVERAGE,
        difference=tuple(dict.fromkeys(pair for part in parts for pair in part.place.difference)),
    )
    return Average(
        place,
        first.split,
        candidates=(),
        published=mean_if_complete([part.published for part in parts]),
        other_metrics=first.other_metrics,
        novel=Novel.mean_of(novels) if novels else None,
        parts=parts,
    )


def _mean_by_seed(cell: Cell) -> dict[int, float]:
    scores: dict[int, list[float]] = {}
    for run, score in zip(cell.runs, cell.scores, strict=True):
        scores.setdefault(run.seed, []).append(score)
    return {seed: fmean(of_folds) for seed, of_folds in scores.items()}
