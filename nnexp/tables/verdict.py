"""A verdict says in plain words which model to use on a data set, and how sure that is."""

from collections.abc import Sequence
from typing import NamedTuple

from nnexp.data.settings import is_users_file
from nnexp.evaluation.metric import UNBOUNDED
from nnexp.evaluation.uncertainty import ALPHA
from nnexp.runs.keys import (
    SHOTS,
    TRAIN_SIZE,
    describe,
    size_text,
    without,
)
from nnexp.runs.selection import ranked
from nnexp.tables.cell import Cell, at_largest_size
from nnexp.tables.notes import p_text
from nnexp.tables.table import Table, params_given
from nnexp.utils.grouping import group_by
from nnexp.utils.wording import counted


class Verdict(NamedTuple):
    """A Verdict says which model to use on one data set, and how sure that is."""

    data: str
    cell: Cell  # the one that the text is about
    text: str
    command: str | None  # uses the model, if there is one


def verdicts(table: Table) -> list[Verdict]:
    """Return a verdict for each set of cells that share their test and their dev examples.

    That of a learning curve is about its largest size.
    """
    result = []
    for column in group_by(table.cells, lambda cell: cell.graded_on).values():
        data = describe(without(column[0].data_choice, TRAIN_SIZE))
        for cells in group_by(column, lambda cell: cell.curve).values():
            others = [cell for cell in column if cell not in cells]
            name = f"{data} ({_name_dev_set(cells, others)})" if others else data
            result.append(_verdict(name, at_largest_size(cells)))
    return result


def _name_dev_set(cells: Sequence[Cell], others: Sequence[Cell]) -> str:
    """Return words that fit the cells of one dev split, and none of the column's `others`."""
    differences = [c.place.difference for c in cells if c.place.difference and c.dev is not None]
    if not differences:
        return ", ".join(dict.fromkeys(cell.short_name for cell in cells))
    common = tuple(pair for pair in differences[0] if all(pair in d for d in differences))
    if any(set(common).issubset(cell.place.difference) for cell in others):
        return " or ".join(dict.fromkeys(map(describe, differences)))
    return describe(common)


def _verdict(data: str, cells: Sequence[Cell]) -> Verdict:
    cell = next((cell for cell in cells if cell.recommended), None)
    if cell:
        opening = f"For {data}, use {_name_with_setting(cell)}: it has {_score_phrase(cell)}"
        stored = next((cell for cell in cells if cell.best_stored), None)
    else:
        cell = max(cells, key=lambda cell: cell.metric.signed(cell.mean))
        opening = f"On {data}, {_name_with_setting(cell)} has {_score_phrase(cell)}"
        stored = cell if len(cells) == 1 and cell.runs[0].has_model else None

    sentences = [f"{opening}.", _choice_sentence(cell, cells), _standing_sentence(cell)]
    sentences += [_small_dev_sentence(cell), _growth_sentence(cell)]
    if len(cells) > 1 and not cell.recommended:
        sentences.append("With no dev scores to choose by, no row is recommended.")
    if stored and stored is not cell:
        sentences.append(f"The best model in the store is {_name_with_setting(stored)}.")
    # The command has the run's id, since `best` names another run after the next sweep.
    command = stored.runs[0].task.usage.format(run=stored.run_to_use.id) if stored else None
    return Verdict(data, cell, " ".join(filter(None, sentences)), command)


def _name_with_setting(cell: Cell) -> str:
    if cell.chosen_from > 1 and len(cell.chosen_settings) == 1 and cell.setting:
        return f"{cell.short_name} ({cell.setting})"
    return cell.short_name


def _score_phrase(cell: Cell) -> str:
    metric = cell.metric
    phrase = f"a {cell.split} {metric.title} of {metric.text(cell.mean)}"
    if metric.scale.unit == 100:
        phrase += "%"
    if cell.interval and max(map(abs, cell.interval)) < UNBOUNDED:
        phrase += f" (likely {metric.interval_text(cell.interval)} on more texts like these)"
    return phrase


def _choice_sentence(cell: Cell, cells: Sequence[Cell]) -> str:
    """Say why `selection.recommend` chose this cell, or return "" if there was no choice."""
    if len(cells) == 1 or not cell.recommended:
        return ""
    metric = cell.metric
    ahead = [other for other in cells if metric.signed(other.dev) > metric.signed(cell.dev)]
    if not ahead:
        return "It was chosen on dev, where no row does better."
    tried = [run for other in cells for run in other.candidates]
    leading_row = ranked([other.runs for other in cells], tried, metric)[0]
    leader = next((other for other in ahead if other.runs is leading_row), None)
    if not leader:
        return f"{ahead[0].short_name} leads it on dev, but has failed runs or other seeds."
    if cell.runs[0].is_ensemble:
        reason = "a blend of models is the safer choice"
    else:
        reason = f"{cell.short_name} is better at knowing how sure to be"
    return f"{leader.short_name} leads on dev, but that could be luck, and {reason}."


def _standing_sentence(cell: Cell) -> str:
    """Say whether the gaps to the cell's rivals matter, or return "" if there is nothing to add."""
    top, split = cell.top, cell.split
    if not top.not_worse:  # it is alone, or the rows could not be tested
        return ""
    if cell.has_too_little_evidence:
        return f"On {split} there are too few examples or seeds to tell which row is best."
    if cell.metric.signed(cell.mean) == cell.metric.signed(top.mean):
        worse = sum(not rival.not_worse for rival in cell.rivals)
        others = len(cell.rivals) - 1
        if not worse:
            return f"On {split} no row beats it, but the gaps could be luck."
        beaten = "every other row" if worse == others else f"{worse} of the {others} other rows"
        return f"On {split} it beats {beaten} by more than luck explains."
    if not cell.not_worse:
        return f"On {split}, {top.short_name} leads by more than luck explains. Test both afresh."
    if split == "dev" and cell.recommended:  # the reason for the choice has said it
        return ""
    return f"On {split}, {top.short_name} leads, but that could be luck and is no reason to switch."


def _small_dev_sentence(cell: Cell) -> str:
    """Say which key helps where dev is too small to choose, or else return ""."""
    if not cell.too_small_dev:
        return ""
    task, given = cell.runs[0].task, params_given(cell.runs[0])
    # Cross-validation would shuffle the order in time, and would see only a sample of train.
    suits_folds = task.has_labels and not given.keys() & {"data.time_column", TRAIN_SIZE, SHOTS}
    if "data.dev_folds" in given:
        remedy = "More training examples would help."
    elif "data.dev" in given and (is_users_file(given["data.dev"]) or not suits_folds):
        remedy = "Give a larger data.dev."
    elif suits_folds:
        remedy = "Set data.dev_folds=5 to choose on all the training examples instead."
    else:
        remedy = "Raise data.dev_fraction."
    size = counted(cell.too_small_dev, "example")
    return f"With only {size}, dev is too small to choose reliably. {remedy}"


def _growth_sentence(cell: Cell) -> str:
    """Say whether the last step of a learning curve helped, or return "" if there is none."""
    metric, smaller, p_value = cell.metric, cell.smaller, cell.p_value_of_growth
    if not smaller or p_value is None:
        return ""
    start = size_text(dict(smaller.choice)[TRAIN_SIZE])
    end = size_text(dict(cell.choice)[TRAIN_SIZE])
    p = f"p = {p_text(p_value)}".replace("= <", "< ")
    if p_value < ALPHA and metric.signed(cell.mean) > metric.signed(smaller.mean):
        conclusion = "more examples should help"
    else:
        conclusion = "a gain from more examples is not shown"
    return (
        f"From {start} to {end} training examples it goes from {metric.text(smaller.mean)} to "
        f"{metric.text(cell.mean)} ({p}), so {conclusion}."
    )
