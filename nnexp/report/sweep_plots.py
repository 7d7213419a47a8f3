"""These plots show every setting that was tried, by dev scores, so that test steers no one."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nnexp.data.loading import source_of
from nnexp.evaluation.metric import Metric
from nnexp.report.chapter import Chapter
from nnexp.report.drawing import INK, MUTED, Panel, Plot, log_scale_if_skewed, tick_names
from nnexp.runs.keys import (
    Choice,
    choice_of,
    describe,
    natural_order,
    short_key,
    short_value,
    varying_keys,
)
from nnexp.runs.scores import mean_of
from nnexp.runs.selection import without_reruns
from nnexp.tracking.run import Run
from nnexp.utils.grouping import group_by
from nnexp.utils.wording import printable

_MOST_TICKS = 10
_CHARACTERS_ACROSS, _DOTS_ACROSS = 38, 44


@dataclass(frozen=True)
class SettingsTried:
    """These are one model's settings on one data set, each with its mean score as printed."""

    model: str
    colour: str
    split: str
    metric: Metric
    scores: Mapping[Choice, float]

    @property
    def keys(self) -> list[str]:
        return sorted({key for choice in self.scores for key, _ in choice})

    def values(self, key: str) -> list[str]:
        values = {value for choice in self.scores for k, value in choice if k == key}
        return sorted(values, key=natural_order)

    def scores_with(self, *pairs: tuple[str, str]) -> list[float]:
        return [score for choice, score in self.scores.items() if set(pairs) <= set(choice)]

    def best_with(self, *pairs: tuple[str, str]) -> float:
        best = max if self.metric.higher_is_better else min
        return best(self.scores_with(*pairs), default=math.nan)


def plot_settings(chapter: Chapter) -> list[Plot]:
    """Plot each model's score against each key that was swept."""
    plots = []
    for tried in _settings_tried(chapter):
        title = chapter.axis_title(tried.split)
        panels = [Panel(partial(_draw_effect, tried, key, title), 2.5) for key in tried.keys]
        caption = "A dot is a setting's mean; a line joins the best at each value."
        if pair := _most_telling_pair(tried):
            y_key, x_key = pair
            panels.append(Panel(partial(_draw_heat_map, tried, y_key, x_key), 2.5))
            caption += " The heat map shows the best at each pair of values; darker is better."
        heading = f"{tried.model}: {len(tried.scores)} settings"
        plots.append(Plot(f"settings-{tried.model}", heading, caption, panels))
    return plots


def plot_search_budget(chapter: Chapter) -> list[Plot]:
    models = [tried for tried in _settings_tried(chapter) if tried.split == "dev"]
    if not models:
        return []

    def draw(axes: Axes) -> None:
        for tried in models:
            worst_first = sorted(tried.scores.values(), key=tried.metric.signed)
            tries = range(1, len(worst_first) + 1)
            marker = "o" if len(tries) <= 30 else ""
            axes.plot(tries, expected_best(worst_first), color=tried.colour, marker=marker, ms=3)
        axes.set(xlabel="settings tried", ylabel=chapter.axis_title("dev"))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))

    title = "Expected best score against search budget"
    caption = "The best dev score to expect from so many of these settings, drawn at random."
    legend = {tried.model: tried.colour for tried in models}
    return [Plot("budget", title, caption, [Panel(draw, 2.5)], legend)]


def expected_best(worst_first: Sequence[float]) -> list[float]:
    """Return, for each k from 1, the mean of the best score over all ways to draw k of them."""
    count = len(worst_first)
    # The chance that the i worst hold the whole draw, for i = 0 … count.
    within, expected = np.ones(count + 1), []
    for drawn in range(count):
        within = within * np.maximum(np.arange(count + 1) - drawn, 0) / (count - drawn)
        expected.append(float(np.diff(within) @ worst_first))
    return expected


def _settings_tried(chapter: Chapter) -> Iterator[SettingsTried]:
    split = "dev" if any(cell.dev is not None for cell in chapter.cells) else chapter.split
    # One model's runs on different training data are not settings of one another.
    differences = {
        cell.place.source: describe(cell.place.difference)
        for cell in chapter.cells
        if not cell.is_added
    }

    def name(run: Run) -> str:
        return f"{run.model} {differences.get(source_of(run.fingerprint), '')}".strip()

    runs = [run for cell in chapter.cells for run in without_reruns(cell.candidates)]
    colours = {name(cell.runs[0]): chapter.colour(cell) for cell in reversed(chapter.compared)}
    for model, model_runs in group_by(runs, name).items():
        by_setting = group_by(model_runs, partial(choice_of, keys=varying_keys(model_runs)))
        scores = {}
        for setting, setting_runs in by_setting.items():
            mean = mean_of(setting_runs, chapter.metric.key(split))
            if mean is not None:
                scores[setting] = mean * chapter.metric.scale.unit
        if len(scores) > 1:
            yield SettingsTried(model, colours.get(model, MUTED), split, chapter.metric, scores)


def _most_telling_pair(tried: SettingsTried) -> list[str]:
    """Return the two keys of a grid whose values matter most, if it has two."""

    def spread(key: str) -> float:
        return np.ptp([tried.best_with((key, value)) for value in tried.values(key)])

    keys = [key for key in tried.keys if 1 < len(tried.values(key)) <= _MOST_TICKS]
    if len(keys) < 2:
        return []
    keys.sort(key=spread)
    return sorted(keys[-2:])


def _draw_effect(tried: SettingsTried, key: str, score_title: str, axes: Axes) -> None:
    values = tried.values(key)
    axes.set(xlabel=printable(short_key(key)), ylabel=score_title)
    places: Sequence[float] = range(len(values))
    lanes = [0.0]  # Along an axis of numbers, a dot that was moved would show another value.
    numbers = _as_numbers(values)
    if numbers and len(values) > _MOST_TICKS:
        places = numbers
        log_scale_if_skewed(axes, "x", numbers)
    else:
        axes.plot(places, [tried.best_with((key, value)) for value in values], color=tried.colour)
        _set_value_ticks(axes, values)
        axes.set_xlim(-0.5, len(values) - 0.5)
        # Settings with like scores stand side by side, and the best one in the middle.
        step = len(values) / _DOTS_ACROSS
        lanes = sorted([*np.arange(0, 0.4, step), *np.arange(-step, -0.4, -step)], key=abs)
    for place, value in zip(places, values, strict=True):
        scores = sorted(tried.scores_with((key, value)), key=tried.metric.signed, reverse=True)
        xs = place + np.resize(lanes, len(scores))
        axes.plot(xs, scores, "o", color=tried.colour, alpha=0.6, ms=4.5, markeredgewidth=0)


def _draw_heat_map(tried: SettingsTried, y_key: str, x_key: str, axes: Axes) -> None:
    rows, columns = tried.values(y_key), tried.values(x_key)
    grid = np.array([[tried.best_with((y_key, r), (x_key, c)) for c in columns] for r in rows])
    colours = "Blues" if tried.metric.higher_is_better else "Blues_r"
    mesh = axes.pcolormesh(range(len(columns)), range(len(rows)), grid, cmap=colours)
    decimals = tried.metric.scale.decimals_for(min(tried.scores.values()))
    texts = {(r, c): f"{grid[r, c]:.{decimals}f}" for r, c in np.argwhere(np.isfinite(grid))}
    if _fit_side_by_side(texts.values(), len(columns)):
        for (row, column), text in texts.items():
            dark = sum(mesh.to_rgba(grid[row, column])[:3]) < 1.6
            axes.text(column, row, text, ha="center", va="center", color="w" if dark else INK)
    else:
        axes.figure.colorbar(mesh)
    _set_value_ticks(axes, columns)
    axes.set_yticks(range(len(rows)), _value_names(rows))
    axes.set(xlabel=printable(short_key(x_key)), ylabel=printable(short_key(y_key)))
    axes.grid(False)


def _set_value_ticks(axes: Axes, values: Sequence[str]) -> None:
    names = _value_names(values)
    if _fit_side_by_side(names, len(names)):
        axes.set_xticks(range(len(names)), names)
    else:
        axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")


def _fit_side_by_side(texts: Iterable[str], columns: int) -> bool:
    return columns * (1 + max(map(len, texts), default=0)) <= _CHARACTERS_ACROSS


def _value_names(values: Sequence[str]) -> list[str]:
    return tick_names([*map(short_value, values)], 16, lines=1)


def _as_numbers(values: Sequence[str]) -> list[float]:
    try:
        return [float(value) for value in values]
    except ValueError:
        return []
