"""Scores and counts, made fit to print."""

from nnexp.tables.cell import unit

METRIC_NAMES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "perplexity": "perplexity"}


def metric_title(metric: str) -> str:
    return METRIC_NAMES[metric] + " (%)" * (unit(metric) == 100)


def score_text(score: float | None, metric: str) -> str:
    if score is None:
        return ""
    return f"{score * unit(metric):.1f}" if score < 1e6 else f"{score:.1e}"


def count_text(count: float | None) -> str:
    """Three significant digits at most: 0.04, 12.3, 27.2k, 1.74M."""
    if count is None:
        return ""
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return "<0.01" if 0 < count < 0.01 else f"{round(count, 2):.3g}"
