"""Where the cuts follow time, the report shows whether the score holds up from period to period."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate, chain, islice, pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nnexp.data.times import are_dates, parse_times
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions
from nnexp.evaluation.uncertainty import score_with_interval
from nnexp.report.chapter import Chapter
from nnexp.report.drawing import Panel, Plot
from nnexp.utils.grouping import group_by

_MOST_MODELS, _MOST_TICKS = 3, 4
_MOST_PERIODS_OF_A_SPLIT, _FEWEST_IN_A_PERIOD = 4, 20
_EPOCH = datetime.fromtimestamp(0, UTC)


class Score(NamedTuple):
    """A Score is one model's on one period, with the ends of its 95% interval."""

    value: float
    low: float
    high: float


def plot_periods(chapter: Chapter) -> list[Plot]:
    models = dict(islice(chapter.predictions.items(), _MOST_MODELS))
    if not models:
        return []
    first, metric = next(iter(models)), chapter.metric
    cells = models[first].metadata.get("time", ())
    try:
        times = parse_times(cells, str) if cells else []
    except NnexpError:  # A split that the user gave is not cut, so its times may be anything.
        return []
    folds = chapter.predictions_by_fold[first]
    periods = _periods_of_folds(folds) if len(folds) > 1 else _periods_of_split(times)
    # Some metrics have no value on a period with a single class.
    periods = [p for p in periods if times and math.isfinite(metric.value(models[first].take(p)))]
    if len(periods) < 2:
        return []
    starts = [min(times[i] for i in period) for period in periods]
    names = _date_names(starts) if are_dates(cells) else [f"{start:.10g}" for start in starts]
    scores = {
        cell: [Score(*score_with_interval(metric, model.take(period))) for period in periods]
        for cell, model in models.items()
    }

    def draw(axes: Axes) -> None:
        for place, (cell, of_cell) in enumerate(scores.items()):
            values, lows, highs = metric.scale.unit * np.transpose(of_cell)
            xs = np.arange(len(periods)) + 0.1 * (place - (len(scores) - 1) / 2)
            axes.vlines(xs, lows, highs, color=chapter.colour(cell), lw=5, alpha=0.25)
            axes.plot(xs, values, "o-", color=chapter.colour(cell), ms=4)
        ticks = range(0, len(periods), math.ceil(len(periods) / _MOST_TICKS))
        axes.set_xticks(ticks, [names[i].replace(" ", "\n") for i in ticks])
        axes.set_xlim(-0.5, len(periods) - 0.5)
        axes.set(xlabel="start of the period", ylabel=chapter.axis_title())

    if len(folds) > 1:
        caption = "Each period is a fold, whose model learnt from the periods before it."
    else:
        caption = f"The {chapter.split} split is cut into periods of about one size."
    caption += " Bars are 95% intervals over the examples. Any times of day are in UTC."
    caption += chapter.models_shown(len(models))
    earlier = Score(*score_with_interval(metric, models[first].take(list(chain(*periods[:-1])))))
    finding = _finding(first.short_name, metric, earlier, scores[first][-1])
    legend = chapter.legend(models)
    return [Plot("periods", "Score by period", caption, [Panel(draw)], legend, finding)]


def _periods_of_folds(folds: Sequence[Predictions]) -> list[list[int]]:
    """Return the positions of each fold's examples, once the folds are joined."""
    edges = accumulate(map(len, folds), initial=0)
    return [list(range(start, end)) for start, end in pairwise(edges)]


def _periods_of_split(times: Sequence[float]) -> list[list[int]]:
    """Return the positions of each period's examples. Those of one time stay together."""
    count = min(len(times) // _FEWEST_IN_A_PERIOD, _MOST_PERIODS_OF_A_SPLIT)
    earlier_examples = np.sort(times).searchsorted(times)
    periods = group_by(range(len(times)), lambda i: earlier_examples[i] * count // len(times))
    return [periods[number] for number in sorted(periods)]


def _date_names(seconds: Sequence[float]) -> list[str]:
    """Write Unix times as dates, with the time of day if the dates alone would not do."""
    dates = [_EPOCH + timedelta(seconds=time) for time in seconds]
    days = [f"{date:%Y-%m-%d}" for date in dates]
    return days if len(set(days)) == len(days) else [f"{date:%Y-%m-%d %H:%M}" for date in dates]


def _finding(model: str, metric: Metric, earlier: Score, last: Score) -> str:
    """Say whether the last period differs from the rest, by Newcombe's interval of their gap."""
    lower, higher = sorted([earlier, last])
    chance = math.hypot(lower.high - lower.value, higher.value - higher.low)
    scores = f"{model} has {metric.text(last.value)}, against {metric.text(earlier.value)} before"
    if higher.value - lower.value <= chance:
        return f"No change shows in the last period: {scores}, which could be chance."
    change = "better" if metric.signed(last.value) > metric.signed(earlier.value) else "worse"
    return f"The last period is {change} by more than chance: {scores}."
