"""Make the baseline table from stored runs alone, and find the run that `best` names."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nnexp.data.formats.sources import PART
from nnexp.data.loading import source_of
from nnexp.data.settings import CORPUS, SPLIT_KEYS
from nnexp.errors import NnexpError, suggest
from nnexp.evaluation.label_metrics import MACRO_F1
from nnexp.runs.keys import FOLD, check_keys, describe, has_value, shots_of
from nnexp.runs.scores import fill_in, metric_among, stored_scores
from nnexp.runs.selection import without_reruns
from nnexp.tables.cell import Average, Cell, at_largest_size, averages_of
from nnexp.tables.comparison import (
    compare,
    is_named,
    mark_recommended,
    mark_too_small_dev,
    novel_of,
    slices_of,
)
from nnexp.tables.pivot import arrange
from nnexp.tables.shape import BEST_BASELINE, TableShape
from nnexp.tables.views import (
    View,
    filled_from_sweep,
    last_command,
    published_figures,
    runs_in_view,
)
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by
from nnexp.utils.wording import command_line

Figure = Mapping[str, Any]
"""A Figure is a score from a paper: its `value`, and the config keys that it is for."""


@dataclass(frozen=True)
class Table:
    """A Table holds the cells and their statistics, ready for any format."""

    shape: TableShape
    runs: Sequence[Run]  # all that `where` let in, finished or not
    cells: list[Cell]  # row by row
    averages: list[Average]
    quoted: dict[str, list[Figure]]  # published systems that have no run
    left_out: Counter[str]  # the number of runs, by reason
    warnings: list[str]
    command: str  # prints this table again
    made_by: list[str]  # the commands that trained or added its runs
    sources: dict[str, str]  # where each data set is from

    def records(self) -> list[dict[str, Any]]:
        """Return a flat dictionary for each cell and slice. Scores are not in percent."""
        has_differences = any(cell.place.difference for cell in self.cells)
        has_text_only = any(cell.reads_only_text for cell in self.cells)
        records = []
        for cell in [*self.cells, *self.averages]:
            last_fields: dict[str, Any] = {}
            if has_differences:
                last_fields["differs"] = describe(cell.place.difference)
            if has_text_only:
                last_fields["text_only"] = cell.reads_only_text
            last_fields["command"] = self.command
            records += [record | last_fields for record in _records(cell)]
        return records

    @property
    def leaks(self) -> list[str]:
        """Return the serious findings about the data, which stand above the verdicts."""
        leaks = (f"{cell.data_name}: {cell.leaks}" for cell in self.cells if cell.leaks)
        return list(dict.fromkeys(leaks))

    def omissions(self) -> str:
        """Return a sentence that counts the runs left out, or "" if there are none."""
        if not self.left_out:
            return ""
        counts = ", ".join(f"{count:,} {why}" for why, count in sorted(self.left_out.items()))
        return f"Runs left out: {counts}."


def _records(cell: Cell) -> list[dict[str, Any]]:
    """Return the cell's record, and then one for each of its slices."""

    def ends(interval: tuple[float, float] | None) -> dict[str, float | None]:
        low, high = interval or (None, None)
        return {"ci_low": low, "ci_high": high}

    place = {
        "model": cell.runs[0].model,
        "data": cell.place.data,
        **dict(cell.choice),
        "metric": cell.metric.name,
        "split": cell.split,
        "n": len(cell.scores),
    }
    record = {
        **place,
        **({"slice": None} if cell.slices else {}),
        "mean": cell.mean,
        "std": cell.std,
        **ends(cell.interval),
        "p_value": cell.p_value,
        "against": cell.against.name if cell.against else None,
        "bold": cell.not_worse and not cell.has_too_little_evidence,
        "dev": cell.dev,
        "best_on_dev": cell.best_on_dev,
        "recommended": cell.recommended,
        "added": cell.is_added,
        "chosen_from": cell.chosen_from,
        "setting": cell.setting,
        **({"p_value_of_growth": cell.p_value_of_growth} if cell.smaller else {}),
        **{metric.name: cell.mean_in(metric) for metric in (MACRO_F1, *cell.other_metrics)},
        **({"novel": cell.novel.mean, "novel_share": cell.novel.share} if cell.novel else {}),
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
    records = [record]
    for part in cell.slices:
        score = {"slice": part.name, "examples": part.examples, "mean": part.mean}
        records.append(place | score | ends(part.interval))
    return records


# Building a table


def build_table(store: Store, runs: Sequence[Run], shape: TableShape, command: str) -> Table:
    """Return the table of `runs`. It ends a long sweep, so it refuses nothing."""
    wanted, cells, left_out = arrange(store, runs, shape)
    for cell in cells:
        _add_details(store, cell, shape, runs)
        finished = [run for run in cell.candidates if run.finished]
        left_out["replaced by a rerun"] += len(finished) - len(without_reruns(finished))
    mark_recommended(store, cells)
    mark_too_small_dev(store, cells)
    averages = averages_of(cells) if shape.average else []

    warnings = compare(store, cells, averages, shape.against) + _missing_folds(cells)
    if shape.average and not averages:
        warnings.append("No average: it needs a row on several data sets, in metrics of one scale.")
    return Table(
        shape=shape,
        runs=wanted,
        cells=cells,
        averages=averages,
        quoted=_quoted_systems(shape.published, {run.model for run in runs}),
        left_out=+left_out,  # without the counts of zero
        warnings=warnings,
        command=command,
        made_by=_commands_behind(cells) or [command],
        sources=_data_sources(store, cells),
    )


def table_of_view(store: Store, runs: Sequence[Run], view: View) -> Table:
    """Return the table that a command printed, with any rows that were added since."""
    table = build_table(store, runs_in_view(store, view, runs), view.shape, view.command)
    added = [cell for cell in table.cells if cell.is_added]
    return replace(
        table,
        warnings=table.warnings + view.notes,
        made_by=[view.command, *_commands_behind(added)],
    )


def _add_details(store: Store, cell: Cell, shape: TableShape, runs: Sequence[Run]) -> None:
    cell.published = published_for(cell, shape.published)
    cell.other_metrics = [metric_among(runs, name) for name in shape.other_metrics]
    for metric in cell.other_metrics:
        fill_in(store, cell.runs, metric)
    if "novel" in shape.extras:
        cell.novel = novel_of(store, cell)
    if shape.slices:
        with suppress(NnexpError):  # lost predictions are reported with the statistics
            cell.slices = slices_of(store, cell)


def _missing_folds(cells: Sequence[Cell]) -> list[str]:
    """Return a warning if some cells lack some of their data's folds."""
    gaps = []
    for same_data in group_by(cells, lambda cell: cell.fingerprint).values():
        expected = same_data[0].runs[0].params.get("data.folds", "")
        for cell in same_data:
            count = len({run.fold for run in cell.runs})
            if expected.isdigit() and count < int(expected) and FOLD not in dict(cell.choice):
                gaps.append(f"{cell.name} on {cell.place.data} has {count} of {expected}")
    if not gaps:
        return []
    more = f", and {len(gaps) - 3} more" if len(gaps) > 3 else ""
    return [f"Folds are missing: {', '.join(gaps[:3])}{more}."]


def published_for(cell: Cell, figures: Sequence[Figure]) -> float | None:
    """Return the most specific figure that matches the cell's runs, in the unit of its mean."""

    def matches(figure: Figure, run: Run) -> bool:
        if figure.get("metric", run.metric.name) != cell.metric.name:
            return False
        return all(has_value(run, key, figure[key]) for key in figure.keys() - {"value", "metric"})

    matching = [figure for figure in figures if all(matches(figure, run) for run in cell.runs)]
    if not matching or cell.split != "test":
        return None
    return round(max(matching, key=len)["value"] / cell.metric.scale.unit, 10)


def _quoted_systems(figures: Sequence[Figure], models: Collection[str]) -> dict[str, list[Figure]]:
    """Return the figures of each system that is none of `models`, ready to match any cell."""
    systems: dict[str, list[Figure]] = {}
    for figure in figures:
        if "model" in figure and str(figure["model"]) not in models:
            for_any_model = {key: value for key, value in figure.items() if key != "model"}
            systems.setdefault(str(figure["model"]), []).append(for_any_model)
    return systems


def _commands_behind(cells: Iterable[Cell]) -> list[str]:
    """Return the commands that made the cells' runs, starting with the oldest."""
    runs = sorted((run for cell in cells for run in cell.runs), key=lambda run: run.started)
    return list(dict.fromkeys(run.tags[Tag.COMMAND] for run in runs if Tag.COMMAND in run.tags))


def _data_sources(store: Store, cells: Sequence[Cell]) -> dict[str, str]:
    """Return where each data set is from, by its name."""
    runs = {(cell.place.data, cell.place.source): cell.runs[0] for cell in cells}
    origins: dict[str, list[str]] = {}
    for (name, _), run in runs.items():
        if "data.train" in run.params:
            origins.setdefault(name, []).extend(_origins(store, run))
    return {name: ", ".join(dict.fromkeys(files)) for name, files in origins.items()}


def _origins(store: Store, run: Run) -> list[str]:
    """Return the files that the run's data came from. A corpus's are given by their addresses."""
    files = _files_read(run)
    with suppress(NnexpError, KeyError):  # Its artifacts may be lost.
        if store.learnt_from_memory(run):
            files.insert(0, "a table in memory")
        if of_corpus := [file for file in files if file.startswith(CORPUS)]:
            downloads = store.read_json(run, Artifact.CONFIG)["data"]["downloads"]
            if addresses := _addresses(of_corpus, downloads):
                files = addresses + [file for file in files if file not in of_corpus]
    here = f"{Path.cwd()}{os.sep}"  # left out, since tables and reports are passed on
    return [file.removeprefix(here) for file in files]


def params_given(run: Run) -> dict[str, str]:
    return {key: value for key, value in run.params.items() if value != "null"}


def _files_read(run: Run) -> list[str]:
    """Return the files of the run's examples and labels, but not those that its keys set aside."""
    given = params_given(run)
    splits = list(SPLIT_KEYS)
    if "data.folds" in given:
        splits = ["train"]
    elif "data.dev_folds" in given or given.get("data.dev_fraction") in ("0", "0.0"):
        splits.remove("dev")
    keys = [f"data.{split}{suffix}" for split in splits for suffix in ("", "_labels")]
    keys += ["data.label_names", "data.label_descriptions"]
    return [given[key] for key in keys if key in given]


def _addresses(files: Sequence[str], downloads: Sequence[Mapping[str, str]]) -> list[str]:
    """Return where corpus files came from. Those of one folder are joined, as in `url/{a,b}`."""
    names_by_folder: dict[str, list[str]] = {}
    for path in dict.fromkeys(file.partition(PART)[0] for file in files):
        for download in downloads:
            if f"{CORPUS}{download['file']}/".startswith(f"{path}/"):
                folder, _, name = download["url"].rpartition("/")
                names_by_folder.setdefault(folder, []).append(name)
    return [
        f"{folder}/{{{','.join(names)}}}" if len(names) > 1 else f"{folder}/{names[0]}"
        for folder, names in names_by_folder.items()
    ]


# Reading the table that a user asks for


def read_table(
    store: Store, experiments: Sequence[str], shape: TableShape, *, like_sweep: bool = False
) -> Table:
    """Return the table of the named experiments, or else of the last command.

    With `like_sweep`, whatever `shape` leaves unset is as in the newest sweep's own table.
    """
    asked = shape
    experiments = list(dict.fromkeys(experiments))
    view = None
    if not experiments:
        last, view = last_command(store)
        experiments = [last.experiment]
    runs = store.runs(experiments)
    _check_shape(shape, runs)
    if "published" in shape.extras and not shape.published:
        shape = shape.model_copy(update={"published": published_figures(store, experiments)})

    # Whoever asks for other rows or columns is asking about the whole experiment.
    if view and not asked.model_fields_set & {"rows", "columns", "where"}:
        shape = view.shape.model_copy(update=shape.model_dump(exclude_unset=True))
        table = table_of_view(store, runs, view.model_copy(update={"shape": shape}))
        arguments = asked.flags()
    else:
        if like_sweep:
            shape = filled_from_sweep(store, experiments, shape, runs)
        table = build_table(store, runs, shape, command="")
        arguments = [*experiments, *shape.flags()]
    _check_request_met(store, table, asked, experiments)
    if not arguments:
        return table
    command = command_line(["table", *arguments])
    made_by = [made or command for made in table.made_by]
    return replace(table, command=command, made_by=made_by)


def _check_shape(shape: TableShape, runs: Sequence[Run]) -> None:
    shape.check_metrics(known={run.metric.name for run in runs})
    if any(run.finished for run in runs):
        check_keys(shape.config_keys(), runs)


def _check_request_met(
    store: Store, table: Table, asked: TableShape, experiments: Sequence[str]
) -> None:
    """Raise an error for whatever was asked for and is nowhere in the table."""
    finished = [run for run in table.runs if run.finished]
    for name in asked.named_metrics:
        metric = metric_among(table.runs, name)
        if finished and not any(metric.key("test") in run.metrics for run in finished):
            stored_scores(store, finished[0], metric)  # raises the reason, if there is one
    if not table.cells:
        problem = f"There is no run to show in {', '.join(experiments)}"
        if table.shape.where:
            problem += f" with {' and '.join(table.shape.where)}"
        raise NnexpError(f"{problem}. {table.omissions()}".strip())
    if asked.against and not any(is_named(cell, asked.against) for cell in table.cells):
        if asked.against == BEST_BASELINE:
            raise NnexpError("The best baseline goes by dev score, and no trained row has one.")
        rows = {BEST_BASELINE, *(cell.name for cell in table.cells)}
        raise NnexpError(f"No row is named {asked.against}. {suggest(asked.against, rows)}")
    if asked.slices and not any(cell.slices for cell in table.cells):
        raise NnexpError("These runs have no slices. Train them with data.slice_column=NAME.")


# The run that `best` names


def best_run(store: Store) -> Run:
    """Return the first run of the row that a bare `nnexp table` recommends for the last data."""
    last, view = last_command(store)
    runs = store.runs([last.experiment])
    if view:
        return best_of(store, runs_in_view(store, view, runs), view.shape, view.data)
    return best_of(store, runs, TableShape(), last.fingerprint)


def best_of(store: Store, runs: Sequence[Run], shape: TableShape, fingerprint: str) -> Run:
    """Return the first run of the row that the table of `runs` recommends for this data."""
    cells = _contenders_for_best(arrange(store, runs, shape).cells, fingerprint)
    if not cells:
        raise NnexpError("`best` needs a run that nnexp trained. Try: nnexp sweep baselines")
    mark_recommended(store, cells)
    chosen = max(cells, key=lambda cell: (cell.best_stored, cell.best_baseline))
    if not (chosen.best_stored or chosen.best_baseline):
        raise NnexpError("`best` goes by dev score, and these runs have no dev split. Use latest.")
    return chosen.run_to_use


def _contenders_for_best(cells: Sequence[Cell], fingerprint: str) -> list[Cell]:
    """Return the trained cells that `best` chooses from, preferably on this data."""
    trained = [cell for cell in cells if not cell.is_added]
    if not trained:
        return []
    # The data may be that of an added row, which shares only its examples with the trained ones.
    on_data = [cell for cell in cells if cell.place.source == source_of(fingerprint)]
    curves, graded_on = {c.curve for c in on_data}, {c.graded_on for c in on_data}
    trained.sort(key=lambda cell: -shots_of(cell.runs[0]))  # Of equals, the first is taken.
    closest = max(trained, key=lambda cell: (cell.curve in curves, cell.graded_on in graded_on))
    return at_largest_size([cell for cell in trained if cell.curve == closest.curve])
