"""One cell of a table: the runs of its chosen setting, and what is known about their score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median, stdev
from typing import Any

from nnexp.evaluation.metric import Metric
from nnexp.grouping import group_by
from nnexp.runs.keys import (
    Choice,
    choice_of,
    describe,
    is_value,
    of_data,
    plain,
    value_of,
    varying_keys,
)
from nnexp.runs.scores import mean_of
from nnexp.runs.selection import best_of_each_fold
from nnexp.tables.pivot import Place
from nnexp.tracking.run import Run, Tag


@dataclass(eq=False)
class Cell:
    place: Place
    split: str
    candidates: Sequence[Run]

    # Filled in once the other cells are known:
    interval: tuple[float, float] | None = None
    bold: bool = False
    best_on_dev: bool = False
    recommended: bool = False
    against: "Cell | None" = None
    p_value: float | None = None
    published: float | None = None

    @cached_property
    def runs(self) -> list[Run]:
        return best_of_each_fold(self.candidates, self.metric)

    @property
    def metric(self) -> Metric:
        return self.place.metric

    @property
    def fingerprint(self) -> str:
        return self.runs[0].fingerprint

    @property
    def examples(self) -> object:
        """The same for cells that are graded on the same examples by the same metric."""
        return self.fingerprint, self.metric, of_data(self.place.row + self.place.column)

    @property
    def leaks(self) -> str | None:
        return self.runs[0].tags.get(Tag.LEAKS)

    @cached_property
    def scores(self) -> list[float]:
        return [run.metrics[self.metric.key(self.split)] for run in self.runs]

    @cached_property
    def mean(self) -> float:
        return mean_of(self.runs, self.metric.key(self.split)) or 0.0

    @property
    def std(self) -> float | None:
        return stdev(self.scores) if len(self.scores) > 1 else None

    @property
    def dev(self) -> float | None:
        return mean_of(self.runs, self.metric.key("dev"))

    @property
    def seconds(self) -> float | None:
        times = [
            run.metrics["train/seconds"] for run in self.runs if "train/seconds" in run.metrics
        ]
        return median(times) if times else None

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

    def find_published(self, figures: Sequence[Mapping[str, Any]]) -> float | None:
        """The most specific figure whose keys match the chosen runs, in the unit of `mean`."""

        def matches(figure: Mapping[str, Any], run: Run) -> bool:
            keys = figure.keys() - {"value", "metric"}
            same_metric = figure.get("metric", run.metric.name) == self.metric.name
            return same_metric and all(is_value(value_of(run, plain(k)), figure[k]) for k in keys)

        found = [figure for figure in figures if all(matches(figure, run) for run in self.runs)]
        if not found or self.split != "test":
            return None
        return round(max(found, key=len)["value"] / self.metric.scale.unit, 10)

    def record(self) -> dict[str, Any]:
        low, high = self.interval or (None, None)
        return {
            "model": self.runs[0].model,
            "data": self.place.data,
            **dict(self.place.row + self.place.column),
            "metric": self.metric.name,
            "split": self.split,
            "n": len(self.runs),
            "mean": self.mean,
            "std": self.std,
            "ci_low": low,
            "ci_high": high,
            "p_value": self.p_value,
            "against": self.against and self.against.name,
            "bold": self.bold,
            "dev": self.dev,
            "best_on_dev": self.best_on_dev,
            "recommended": self.recommended,
            "chosen_from": self.chosen_from,
            "setting": self.setting,
            "macro_f1": mean_of(self.runs, f"{self.split}/macro_f1"),
            "seconds": self.seconds,
            "parameters": mean_of(self.runs, "train/parameters"),
            "published": self.published,
            "difference": None if self.published is None else self.mean - self.published,
            "refitted": self.runs[0].is_refitted,
            "warning": self.leaks,
            "fingerprint": self.fingerprint,
            "run_ids": [run.id for run in self.runs],
        }

    @property
    def name(self) -> str:
        """Its name among the cells of the same data."""
        choice = [pair for pair in self.place.row + self.place.column if pair[0] != "data"]
        return describe(tuple(choice)) or self.runs[0].model
