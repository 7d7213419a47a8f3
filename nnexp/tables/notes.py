"""Write the words around a table: its caption, its notes, and its verdict on each data set."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from nnexp.data.settings import is_users_file
from nnexp.evaluation.metric import UNBOUNDED
from nnexp.evaluation.uncertainty import ALPHA
from nnexp.runs.keys import (
    INPUT_KEYS,
    SHOTS,
    TRAIN_SIZE,
    canonical_key,
    describe,
    differing_data_keys,
    is_data_key,
    size_text,
    value_of,
    without,
)
from nnexp.runs.scores import has_score
from nnexp.runs.selection import ranked
from nnexp.tables.cell import Cell, at_largest_size
from nnexp.tables.shape import BEST_BASELINE
from nnexp.tables.table import Table, params_given
from nnexp.tracking.run import Run, Tag
from nnexp.utils.grouping import group_by
from nnexp.utils.wording import counted

RECOMMENDED, BETTER, WORSE, TEXT_ONLY = "†", "↑", "↓", "‡"


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


# The caption and the notes


def caption(table: Table) -> str:
    cells = table.cells
    if not cells:
        return "No finished run to show."
    metrics = " and ".join(dict.fromkeys(cell.metric.heading for cell in cells))
    text = f"{table.shape.split.capitalize()} {metrics}"
    if len({cell.place.data for cell in cells}) == 1:
        text += f" on {cells[0].place.data}"

    sizes = {value_of(cell.runs[0], TRAIN_SIZE) or "null" for cell in cells}
    if len(sizes) > 1:
        text += ", by training size"
    elif sizes != {"null"}:
        text += f", trained on {size_text(sizes.pop())} of the examples"
    shots, *other_shots = {value_of(cell.runs[0], SHOTS) for cell in cells}
    if shots != "null" and not other_shots:
        text += f", {shots}-shot"

    has_folds = any(run.fold is not None for cell in cells for run in cell.runs)
    return f"{text}: mean ± s.d. over n {'runs (seeds and folds)' if has_folds else 'seeds'}"


def notes(table: Table, bold: str) -> list[str]:
    """Return the notes that let a table be read without the manual.

    `bold` is what they call the way that the format marks the best cells.
    """
    cells, shape = table.cells, table.shape
    lines = _explain_marks(cells, shape.against, bold)
    lines += _list_differences(cells) + _list_members(cells)
    is_tuned = any(cell.chosen_from > 1 for cell in cells)
    if is_tuned:
        lines.append("Tried: the settings from which mean dev score chose the one shown.")
    if any(cell.published is not None for cell in cells):
        lines.append("Published: in brackets, ours minus theirs.")
    if any(cell.novel for cell in cells):
        lines.append(
            "Novel: the score on texts with no near copy in train, and their share of all."
        )
    if is_tuned and shape.split == "dev":
        lines.append("These dev scores also made that choice, so they flatter it.")
    if any(len({run.seed for run in cell.runs}) == 1 for cell in cells):
        lines.append("With one seed, intervals and tests cannot allow for the luck of the seed.")
    without_dev = [cell for cell in cells if cell.dev is None and not cell.is_added]
    asked_for = _count_model_keys(map(canonical_key, shape.rows))
    if any(_count_model_keys(dict(cell.place.row)) > asked_for for cell in without_dev):
        lines.append("With no dev split nothing is chosen: each setting has a row.")
    return lines + caveats(table)


def caveats(table: Table) -> list[str]:
    """Return the notes that a reader of the bare numbers must see too."""
    lines = []
    refitted = [cell for cell in table.cells if cell.runs[0].is_refitted and cell.dev is not None]
    if refitted:
        data_names = dict.fromkeys(cell.place.data for cell in refitted)
        is_everywhere = all(cell.place.data in data_names for cell in table.cells)
        models = "models" if is_everywhere else f"models for {', '.join(data_names)}"
        lines.append(f"Once dev had chosen, {models} were trained again on train and dev together.")
    if any(cell.runs[0].params.get("data.dev_folds", "null") != "null" for cell in table.cells):
        lines.append(
            "Dev is the training examples, each predicted by a model that did not see it "
            "(data.dev_folds). No other dev split is read, and the models learnt from them all."
        )
    lines += _explain_several_dev_splits(table.cells)
    if table.shape.split == "test":
        lines += _explain_moved_cuts(table.cells)
    runs = [cell.runs[0] for cell in table.cells]
    tuned = [run for run in runs if not run.is_added and has_score(run, "dev", run.metric)]
    lines += dict.fromkeys(filter(None, (run.task.tuning_note(run.metric) for run in tuned)))
    if any(Tag.GROUPING in run.tags for run in runs) and any(map(_lacks_its_groups, runs)):
        lines.append(
            "Runs of an earlier release did not store their groups, so their intervals count rows "
            "and may be too narrow. Train them again to count groups."
        )
    if any(cell.novel and cell.novel.share is None for cell in table.cells):
        lines.append(
            "Runs of an earlier release did not record which texts have near copies, so they have "
            "no novel score. Train them again with --force, or add them again."
        )
    if table.left_out:
        lines.append(table.omissions())
    return lines + table.warnings


def _lacks_its_groups(run: Run) -> bool:
    has_groups = run.params.get("data.group_column", "null") != "null"
    return has_groups and int(run.tags.get(Tag.FORMAT, 1)) < 3


def _explain_marks(cells: Sequence[Cell], against: str | None, bold: str) -> list[str]:
    lines = []
    if any(cell.is_bold for cell in cells):
        lines.append(f"{bold}: the best, or not significantly worse (paired test, Holm, p ≥ 0.05).")
    undecided = [cell for cell in cells if cell.is_undecided]
    if undecided:
        if any(cell.has_too_little_evidence for cell in undecided):
            reason = "there are too few examples or seeds to tell"
        else:
            reason = "none is significantly worse than the top one"
        if len(undecided) == len(cells):
            lines.append(f"No row is marked best: {reason}.")
        else:
            lines.append(f"Where no row is marked best, {reason}.")
    if any(cell.recommended for cell in cells):
        lines.append(f"{RECOMMENDED}: recommended, by dev alone.")
    if against and any(cell.against for cell in cells):
        reference = "that column's best baseline" if against == BEST_BASELINE else against
        lines.append(f"{BETTER} {WORSE}: significantly better or worse than {reference}.")
    if any(cell.reads_only_text for cell in cells):
        lines.append(f"{TEXT_ONLY}: reads only the text, not data.feature_columns.")
    return lines


def _count_model_keys(keys: Iterable[str]) -> int:
    return sum(not is_data_key(key) for key in keys)


def _list_differences(cells: Sequence[Cell]) -> list[str]:
    """Name every key in which a column's data differs. Its rows' names may need only some."""
    lines = []
    differing = [cell for cell in cells if cell.place.difference]
    for column in group_by(differing, lambda cell: cell.graded_on).values():
        keys = differing_data_keys([cell.runs[0] for cell in column])
        difference = ", ".join(keys) or "the content of their data"
        data, split = column[0].place.data, column[0].split
        lines.append(
            f"On {data}, the rows share their {split} examples but differ in {difference}."
        )
    return list(dict.fromkeys(lines))


def _explain_several_dev_splits(cells: Sequence[Cell]) -> list[str]:
    columns = group_by(cells, lambda cell: cell.graded_on).values()
    names = [column[0].place.data for column in columns if len({c.curve for c in column}) > 1]
    return [
        f"On {name}, the rows have different dev examples, so dev recommends one among each set "
        "of rows that share theirs. One data.dev for all lets it choose between them."
        for name in dict.fromkeys(names)
    ]


def _explain_moved_cuts(cells: Sequence[Cell]) -> list[str]:
    """Say why one file has several columns, where only its input columns differ."""

    def is_cut_from_train(run: Run) -> bool:
        keys = ("data.train", "data.test", "data.split_column")
        return [key for key in keys if run.params.get(key, "null") != "null"] == ["data.train"]

    # Runs without test keys stand apart because nothing is known of their examples.
    known = [cell for cell in cells if Tag.TEST_KEYS in cell.runs[0].tags]
    variants = {cell.place.source: cell for cell in known if is_cut_from_train(cell.runs[0])}
    names = []
    for first, second in combinations(variants.values(), 2):
        if first.place.examples_id != second.place.examples_id:
            keys = differing_data_keys([first.runs[0], second.runs[0]])
            if keys and set(keys).issubset(INPUT_KEYS):
                names.append(first.runs[0].data)
    return [
        f"The test examples of {name} differ with its input columns, since the cut keeps equal "
        "texts together. To make them the same, give data.test, data.split_column, or the same "
        "data.group_column on the repeated column."
        for name in dict.fromkeys(names)
    ]


def _list_members(cells: Sequence[Cell]) -> list[str]:
    lines = []
    ensembles = [cell for cell in cells if cell.members]
    for name, row in group_by(ensembles, lambda cell: cell.short_name).items():
        by_members = group_by(row, lambda cell: ", ".join(sorted(cell.members)))
        for members, same_members in by_members.items():
            data_names = ", ".join(dict.fromkeys(cell.place.data for cell in same_members))
            where = f" on {data_names}" if len(by_members) > 1 else ""
            lines.append(f"Members of {name}{where}: {members}.")
    return lines


# The verdicts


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
