"""Write the words around a table: its caption and its notes."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from nnexp.runs.keys import (
    INPUT_KEYS,
    SHOTS,
    TRAIN_SIZE,
    canonical_key,
    differing_data_keys,
    is_data_key,
    size_text,
    value_of,
)
from nnexp.runs.scores import has_score
from nnexp.tables.cell import Cell
from nnexp.tables.shape import BEST_BASELINE
from nnexp.tables.table import Table
from nnexp.tracking.run import Run, Tag
from nnexp.utils.grouping import group_by

RECOMMENDED, BETTER, WORSE, TEXT_ONLY = "†", "↑", "↓", "‡"


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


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
    if any(cell.is_backtest for cell in table.cells):
        lines.append(
            "A backtest's interval is for the mean of its periods. A later period may lie well "
            "outside it: nnexp report shows how the periods differ."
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
