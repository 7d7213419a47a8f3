"""A table's cells as flat dictionaries, for JSON, CSV and pandas. Scores are not in percent."""

from collections.abc import Iterator
from typing import Any

from nnexp.evaluation.label_metrics import MACRO_F1
from nnexp.tables.cell import Cell


def records_of(cell: Cell) -> Iterator[dict[str, Any]]:
    """The cell's own, and then one for each of its slices."""
    place = {
        "model": cell.runs[0].model,
        "data": cell.place.data,
        **dict(cell.choice),
        "metric": cell.metric.name,
        "split": cell.split,
        "n": len(cell.scores),
    }
    yield place | ({"slice": None} if cell.slices else {}) | _statistics(cell)
    for part in cell.slices:
        score = {"slice": part.name, "examples": part.examples, "mean": part.mean}
        yield place | score | _ends(part.interval)


def _statistics(cell: Cell) -> dict[str, Any]:
    return {
        "mean": cell.mean,
        "std": cell.std,
        **_ends(cell.interval),
        "p_value": cell.p_value,
        "against": cell.against and cell.against.name,
        "bold": cell.not_worse and not cell.has_too_little_evidence,
        "dev": cell.dev,
        "best_on_dev": cell.best_on_dev,
        "recommended": cell.recommended,
        "added": cell.is_added,
        "chosen_from": cell.chosen_from,
        "setting": cell.setting,
        **({"p_value_of_growth": cell.p_value_of_growth} if cell.smaller else {}),
        **{metric.name: cell.mean_in(metric) for metric in (MACRO_F1, *cell.other_metrics)},
        "seconds": cell.seconds,
        "parameters": cell.mean_logged("train/parameters"),
        "model_bytes": cell.mean_logged("train/model_bytes"),
        "texts_per_second": cell.median_logged("test/texts_per_second"),
        "published": cell.published,
        "difference": None if cell.published is None else cell.mean - cell.published,
        "refitted": cell.runs[0].is_refitted,
        "warning": cell.leaks,
        "fingerprint": cell.fingerprint,
        "run_ids": [run.id for run in cell.runs],
    }


def _ends(interval: tuple[float, float] | None) -> dict[str, float | None]:
    return dict(zip(("ci_low", "ci_high"), interval or (None, None), strict=True))
