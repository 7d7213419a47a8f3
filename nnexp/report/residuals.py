"""Where the labels are numbers, the report shows how far the answers are from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nnexp.evaluation.number_metrics import MAE
from nnexp.evaluation.predictions import LabelledPredictions
from nnexp.report.chapter import Chapter
from nnexp.report.downloads import as_csv
from nnexp.report.drawing import INK, MUTED, Panel, Plot, thin_out_x_ticks, tick_names
from nnexp.report.mistakes import features_of
from nnexp.utils.arrays import Array

_MOST_MODELS, _MOST_DOTS, _MOST_EXAMPLES = 3, 1000, 25
_BANDS = 10


class LargeError(NamedTuple):
    id: str
    position: int
    features: dict[str, str]
    true: str
    predicted: str


@dataclass(frozen=True)
class Residuals:
    """Residuals are one model's answers minus the true values, on one split."""

    model: str
    predictions: LabelledPredictions
    others: Sequence[LabelledPredictions] = ()  # of the models that it is compared with

    @property
    def errors(self) -> Array:
        return np.subtract(self.predictions.predicted, self.predictions.gold)

    def within(self, share: float) -> str:
        """Print the size of error that this share of the answers stay within."""
        return MAE.text(float(np.quantile(abs(self.errors), share)))

    def largest(self) -> list[LargeError]:
        return self._examples(self._largest_first())

    def label_errors(self) -> list[LargeError]:
        """Return the examples whose label is furthest from even the nearest model's answer."""
        answers = [model.predicted for model in (self.predictions, *self.others)]
        least_errors = abs(np.subtract(answers, self.predictions.gold)).min(axis=0)
        return self._examples(np.argsort(-least_errors, kind="stable").tolist())

    def csv(self) -> str:
        """Return every answer as a CSV file, with the largest error first."""
        order = self._largest_first()
        examples, errors = self.predictions.take(order), self.errors[order].tolist()
        columns = {"true": examples.gold, "predicted": examples.predicted, "error": errors}
        return as_csv(examples, examples.id, columns)

    def _examples(self, positions: list[int]) -> list[LargeError]:
        predictions = self.predictions
        # A prediction is shown to about a hundredth of the typical error.
        like = 10 * MAE.value(predictions)
        return [
            LargeError(
                id=predictions.id[i],
                position=i,
                features=features_of(predictions, i),
                true=f"{predictions.gold[i]:.10g}",
                predicted=MAE.text(predictions.predicted[i], like=like),
            )
            for i in positions[:_MOST_EXAMPLES]
        ]

    def _largest_first(self) -> list[int]:
        return np.argsort(-abs(self.errors), kind="stable").tolist()


def residuals_of(chapter: Chapter) -> Residuals | None:
    """Return the residuals of the chapter's leading model, unless its predictions are lost."""
    if not chapter.predictions:
        return None
    first, *others = chapter.predictions.values()
    return Residuals(next(iter(chapter.predictions)).short_name, first, others)


def plot_predicted_against_true(chapter: Chapter) -> list[Plot]:
    models = dict(islice(chapter.predictions.items(), _MOST_MODELS))
    if not models:
        return []
    values = np.concatenate([[*model.gold, *model.predicted] for model in models.values()])
    limits = values.min(), values.max()
    titles = tick_names([cell.short_name for cell in models], 36)
    panels = [
        Panel(partial(_draw, predictions, title, chapter.colour(cell), limits), 3.8)
        for title, (cell, predictions) in zip(titles, models.items(), strict=True)
    ]
    caption = (
        "A dot is an example, and a perfect answer lies on the dashed line. "
        "The dark line joins the mean answers to examples of about the same true value."
    )
    examples = len(next(iter(models.values())))
    if examples > _MOST_DOTS:
        caption += f" The dots are {_MOST_DOTS:,} of the {examples:,} examples, drawn at random."
    caption += chapter.models_shown(len(models))
    return [Plot("predicted-true", "Predicted against true", caption, panels)]


def _draw(
    predictions: LabelledPredictions,
    title: str,
    colour: str,
    limits: tuple[float, float],
    axes: Axes,
) -> None:
    gold, predicted = np.array(predictions.gold), np.array(predictions.predicted)
    shown = np.random.default_rng(0).permutation(len(gold))[:_MOST_DOTS]
    opacity = 0.25 if len(shown) > 300 else 0.55
    axes.plot(gold[shown], predicted[shown], "o", color=colour, alpha=opacity, ms=3.5, mew=0)
    axes.plot(limits, limits, "--", color=MUTED, lw=1)

    edges = np.quantile(gold, np.arange(1, _BANDS) / _BANDS, method="lower")
    band = np.unique(edges.searchsorted(gold), return_inverse=True)[1]
    sizes = np.bincount(band)
    mean_gold = np.bincount(band, gold) / sizes
    mean_predicted = np.bincount(band, predicted) / sizes
    axes.plot(mean_gold, mean_predicted, ".-", color=INK)
    axes.set(title=title, xlabel="true", ylabel="predicted")
    thin_out_x_ticks(axes)
