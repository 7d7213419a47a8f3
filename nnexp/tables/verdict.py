"""The answer that a table gives for each data set: which model to use, and how sure that is."""

from collections.abc import Sequence
from typing import NamedTuple

from nnexp.evaluation.score_metrics import PERPLEXITY
from nnexp.evaluation.uncertainty import ALPHA
from nnexp.runs.keys import TRAIN_SIZE, describe, of_data, size_text, without
from nnexp.tables.arranging import at_largest_size
from nnexp.tables.cell import Cell
from nnexp.tables.table import Table
from nnexp.utils.grouping import group_by


class Verdict(NamedTuple):
    """`cell` is the one that the text is about. `command` uses the model, if there is one."""

    data: str
    cell: Cell
    text: str
    command: str | None


def verdicts(table: Table) -> list[Verdict]:
    """One for each data set. That of a learning curve is about its largest size."""
    curves = group_by(table.cells, lambda cell: cell.curve).values()
    return [_verdict(at_largest_size(cells), table.best) for cells in curves]


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _verdict(cells: Sequence[Cell], best: str | None) -> Verdict:
    data = describe(without(of_data(cells[0].choice), TRAIN_SIZE))
    stored = next((cell for cell in cells if cell.best_stored), None)
    if cell := next((cell for cell in cells if cell.recommended), None):
        text = f"For {data}, use {_name(cell)}: it has {_score(cell)}"
    else:
        cell = max(cells, key=lambda cell: cell.metric.signed(cell.mean))
        text = f"On {data}, {_name(cell)} has {_score(cell)}"
        stored = cell if len(cells) == 1 and cell.runs[0].has_model else None
    sentences = [", and ".join(filter(None, [text, _standing(cell)])) + ".", _growth(cell)]
    if len(cells) > 1 and not cell.recommended:
        sentences.append("With no dev scores to choose by, no row is recommended.")
    if stored and stored is not cell:
        sentences.append(f"The best model in the store is {_name(stored)}.")
    command = _use(stored, best) if stored else None
    return Verdict(data, cell, " ".join(filter(None, sentences)), command)


def _name(cell: Cell) -> str:
    is_tuned = cell.chosen_from > 1 and len(cell.choices) == 1 and cell.setting
    return f"{cell.short_name} ({cell.setting})" if is_tuned else cell.short_name


def _score(cell: Cell) -> str:
    metric = cell.metric
    score = f"a {cell.split} {metric.title} of {metric.text(cell.mean)}"
    ends = "–".join(map(metric.text, cell.interval or ()))
    return score + "%" * (metric.scale.unit == 100) + (ends and f" (95% CI {ends})")


def _standing(cell: Cell) -> str:
    top, worse = cell.top, sum(not rival.not_worse for rival in cell.rivals)
    if not top.not_worse:  # it is alone, or the rows could not be tested
        return ""
    if cell.has_too_little_evidence:
        return "there are too few examples or seeds to tell which row is best"
    if cell.is_undecided and cell is top:
        return "no other row is significantly worse"
    if cell.is_undecided:
        return f"no row is significantly worse than {top.short_name}, the top row on {cell.split}"
    if not cell.not_worse:
        return f"{top.short_name} is significantly better on {cell.split}"
    if cell.mean != top.mean:
        return f"it is not significantly worse than {top.short_name}, the top row on {cell.split}"
    if worse == len(cell.rivals) - 1:
        return "it is significantly better than every other row"
    return f"it is significantly better than {worse} of the {len(cell.rivals) - 1} other rows"


def _growth(cell: Cell) -> str:
    if not cell.smaller or (p_value := cell.p_value_of_growth) is None:
        return ""
    metric, before = cell.metric, cell.smaller
    start, end = (size_text(dict(c.choice)[TRAIN_SIZE]) for c in (before, cell))
    grows = p_value < ALPHA and metric.signed(cell.mean) > metric.signed(before.mean)
    p = f"p = {p_text(p_value)}".replace("= <", "< ")
    return (
        f"From {start} to {end} training examples it goes from {metric.text(before.mean)} to "
        f"{metric.text(cell.mean)} ({p}), so "
        f"{'more examples should help' if grows else 'a gain from more examples is not shown'}."
    )


def _use(cell: Cell, best: str | None) -> str:
    run = "best" if cell.runs[0].id == best else cell.runs[0].id
    return f"nnexp generate {run}" if cell.metric == PERPLEXITY else f"nnexp predict {run} FILE"
