"""Plots of every setting that was tried. They show dev scores, so that test steers no one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nnexp.evaluation.metric import Metric
from nnexp.grouping import group_by
from nnexp.report.drawing import (
    INK,
    MUTED,
    Plot,
    label,
    name_columns,
    panels,
    use_log_scale,
)
from nnexp.report.study import Study
from nnexp.runs.keys import (
    Choice,
    choice_of,
    natural_order,
    short_key,
    short_value,
    varying_keys,
)
from nnexp.runs.scores import mean_of
from nnexp.runs.selection import without_reruns

_MOST_TICKS = 10


@dataclass(frozen=True)
class Search:
    """One model's settings on one data set, each with its mean score as printed."""

    model: str
    colour: str
    split: str
    metric: Metric
    scores: Mapping[Choice, float]

    @property
    def keys(self) -> list[str]:
        return sorted({key for choice in self.scores for key, _ in choice})

    def values(self, key: str) -> list[str]:
        found = {value for choice in self.scores for k, value in choice if k == key}
        return sorted(found, key=natural_order)

    def scores_with(self, *pairs: tuple[str, str]) -> list[float]:
        return [score for choice, score in self.scores.items() if set(pairs) <= set(choice)]

    def best_with(self, *pairs: tuple[str, str]) -> float:
        best = max if self.metric.higher_is_better else min
        return best(self.scores_with(*pairs), default=math.nan)


def effects(study: Study) -> Iterator[Plot]:
    for search in _searches(study):
        pair = _most_telling_pair(search)
        count = len(search.keys) + bool(pair)
        figure, all_axes = panels(count, 2.75 if count == 4 else 3.6, 2.6)
        for axes, key in zip(all_axes, search.keys, strict=False):
            axes.sharey(all_axes[0])
            _draw_effect(axes, search, key)
        all_axes[0].set_ylabel(study.axis_title(search.split))
        caption = "A dot is a setting's mean; a line joins the best at each value."
        if pair:
            _draw_heat_map(all_axes[-1], search, *pair)
            caption += " The heat map shows the best at each pair of values; darker is better."
        title = f"{search.model}: {len(search.scores)} settings"
        yield Plot(f"settings-{search.model}", title, caption, figure)


def budget(study: Study) -> Iterator[Plot]:
    if not (searches := [search for search in _searches(study) if search.split == "dev"]):
        return
    figure, (axes,) = panels(1, 5.4, 2.6)
    for search in searches:
        worst_first = sorted(search.scores.values(), reverse=not search.metric.higher_is_better)
        tries = range(1, len(worst_first) + 1)
        marker = "o" if len(tries) <= 30 else ""
        axes.plot(tries, expected_best(worst_first), color=search.colour, marker=marker, ms=3)
    axes.set(xlabel="settings tried", ylabel=study.axis_title("dev"))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    names = [label(search.model) for search in searches]
    figure.legend(axes.lines, names, loc="outside right upper")
    caption = "The best dev score to expect from so many of these settings, drawn at random."
    yield Plot("budget", "Expected best score against search budget", caption, figure)


def expected_best(worst_first: Sequence[float]) -> list[float]:
    """For each k from 1, the mean of the best score over all ways to draw k of them."""
    count = len(worst_first)
    # The chance that the i worst hold the whole draw, for i = 0 … count.
    within, expected = np.ones(count + 1), []
    for drawn in range(count):
        within = within * np.maximum(np.arange(count + 1) - drawn, 0) / (count - drawn)
        expected.append(float(np.diff(within) @ worst_first))
    return expected


def _searches(study: Study) -> Iterator[Search]:
    split = "dev" if study.by_dev[0].dev is not None else study.split
    runs = [run for cell in study.cells for run in without_reruns(cell.candidates)]
    colours = {cell.runs[0].model: study.colour(cell) for cell in reversed(study.by_dev)}
    for model, tried in group_by(runs, lambda run: run.model).items():
        keys = varying_keys(tried)
        settings = group_by(tried, lambda run: choice_of(run, keys))  # noqa: B023
        means = {c: mean_of(alike, study.metric.key(split)) for c, alike in settings.items()}
        scores = {
            c: mean * study.metric.scale.unit for c, mean in means.items() if mean is not None
        }
        if len(scores) > 1:
            yield Search(model, colours.get(model, MUTED), split, study.metric, scores)


def _most_telling_pair(search: Search) -> list[str]:
    """The two keys of a grid whose values matter most."""

    def spread(key: str) -> float:
        return np.ptp([search.best_with((key, value)) for value in search.values(key)])

    keys = [key for key in search.keys if 1 < len(search.values(key)) <= _MOST_TICKS]
    return sorted(sorted(keys, key=spread)[-2:]) if len(keys) > 1 else []


def _draw_effect(axes: Axes, search: Search, key: str) -> None:
    values = search.values(key)
    places: Sequence[float] = range(len(values))
    if len(values) > _MOST_TICKS and (numbers := _as_numbers(values)):
        places = numbers
        use_log_scale(axes, "x", numbers)
    else:
        axes.plot(places, [search.best_with((key, value)) for value in values], color=search.colour)
        _set_value_ticks(axes, values)
        axes.margins(x=0.15)
    dots = [
        (x, s) for x, v in zip(places, values, strict=True) for s in search.scores_with((key, v))
    ]
    axes.plot(
        *zip(*dots, strict=True), "o", color=search.colour, alpha=0.45, ms=4.5, markeredgewidth=0
    )
    axes.set_xlabel(label(short_key(key)))


def _draw_heat_map(axes: Axes, search: Search, down: str, across: str) -> None:
    rows, columns = search.values(down), search.values(across)
    grid = np.array([[search.best_with((down, r), (across, c)) for c in columns] for r in rows])
    colours = "Blues" if search.metric.higher_is_better else "Blues_r"
    mesh = axes.pcolormesh(range(len(columns)), range(len(rows)), grid, cmap=colours)
    for row, column in np.argwhere(np.isfinite(grid)):
        dark = sum(mesh.to_rgba(grid[row, column])[:3]) < 1.6
        text, size = f"{grid[row, column]:.1f}", 8.5 if len(columns) <= 5 else 5.5
        axes.text(column, row, text, ha="center", va="center", size=size, c="w" if dark else INK)
    _set_value_ticks(axes, columns)
    axes.set_yticks(range(len(rows)), [label(short_value(value), 16) for value in rows])
    axes.set(xlabel=label(short_key(across)), ylabel=label(short_key(down)))
    axes.grid(False)


def _set_value_ticks(axes: Axes, values: Sequence[str]) -> None:
    names = [label(short_value(value), 16) for value in values]
    name_columns(axes, names, slant=max(map(len, names)) * len(names) > 26)


def _as_numbers(values: Sequence[str]) -> list[float]:
    try:
        return [float(value) for value in values]
    except ValueError:
        return []
