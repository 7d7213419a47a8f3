"""Putting the report together, and writing it and its plots."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2

from nnexp.errors import NnexpError
from nnexp.report import (
    classes,
    errors,
    learning_curve,
    provenance,
    score_plots,
    slices,
    sweep_plots,
)
from nnexp.report.chapter import Chapter, chapters_of
from nnexp.report.drawing import Plot, style
from nnexp.report.mistakes import mistakes_of
from nnexp.report.probability_plots import precision_recall, reliability
from nnexp.report.ticks import width_of
from nnexp.tables.layout import lay_out
from nnexp.tables.table import Table
from nnexp.tracking.store import Store
from nnexp.utils.wording import counted, printable

# A task chooses among these. Each has its kinds of plot, and what finds the details under them.
_TOPICS_OF_TASKS: dict[str, tuple[list[Callable[[Chapter], Iterator[Plot]]], Any]] = {
    "mistakes": ([], mistakes_of),
    "classes": ([classes.confusion_matrices], classes.class_rows),
    "probabilities": ([reliability, precision_recall], None),
    "errors": ([errors.predicted_against_true], errors.largest_errors),
}


@dataclass(frozen=True)
class Report:
    html: str
    plots: Mapping[str, Plot]  # by a name that is fit for a file

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.html, encoding="utf-8")

    def save_plots(self, folder: Path, format: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with style():
            for name, plot in self.plots.items():
                plot.save(folder / f"{name}.{format}")


def write_report(
    store: Store, table: Table, path: Path, plots: Path | None = None, plot_format: str = "pdf"
) -> None:
    """Write the page to `path` and, if asked, each plot to the folder `plots`."""
    report = build_report(store, table)
    try:
        report.write(path)
        if plots:
            report.save_plots(plots, plot_format)
    except OSError as error:
        raise NnexpError(
            f"Cannot write {error.filename or path}: {error.strerror}. Choose another path."
        ) from error


def build_report(store: Store, table: Table) -> Report:
    chapters = chapters_of(store, table)
    with style():
        contents = [_contents(table, chapter) for chapter in chapters]
        html = _template().render(
            title=", ".join(sorted({run.experiment for run in table.runs})),
            facts=_facts(table, chapters),
            layout=lay_out(_in_detail(table)),
            warnings=table.warnings,
            contents=contents,
            commands=provenance.commands(table),
            versions=provenance.versions(store, table),
            failures=provenance.failures(table.runs),
        )
    return Report(html, dict(_name_plots(contents)))


def _contents(table: Table, chapter: Chapter) -> dict[str, Any]:
    """Everything that the page says about one data set. A topic with nothing in it is left out."""
    by_slice = slices.slice_scores(chapter)
    plots = {
        "sizes": [*learning_curve.score_by_size(chapter)],
        "results": [*score_plots.intervals(chapter), *score_plots.cost(chapter)],
        "slices": [*slices.slice_intervals(chapter, by_slice)],
    }
    details: dict[str, Any] = {"slices": by_slice, "data": provenance.data_facts(chapter)}
    for topic in chapter.task.report_topics:
        draw, find_details = _TOPICS_OF_TASKS[topic]
        plots[topic] = [plot for kind in draw for plot in kind(chapter)]
        details[topic] = find_details(chapter) if find_details else plots[topic]
    plots["training"] = [*score_plots.epochs(chapter)]
    plots["settings"] = [*sweep_plots.effects(chapter), *sweep_plots.budget(chapter)]
    topics = dict.fromkeys(_TOPICS_OF_TASKS) | plots | details
    own_table = replace(table, cells=chapter.cells, averages=[])
    layout = lay_out(_in_detail(own_table)) if chapter.cells != table.cells else None
    return {"chapter": chapter, "layout": layout, "plots": plots, "topics": topics}


def _in_detail(table: Table) -> Table:
    """A page has room for more than a terminal, unless the columns are many."""
    if len({(cell.place.column, cell.metric) for cell in table.cells}) > 1 or table.shape.extras:
        return table
    first = table.cells[0]
    further = [metric for metric in first.runs[0].task.report_metrics if metric != first.metric]
    extras = ["dev", *(metric.name for metric in further), "seconds", "parameters"]
    shape = table.shape.model_copy(update={"extras": extras})
    cells = [replace(c, other_metrics=further) for c in table.cells]
    return replace(table, shape=shape, cells=cells)


def _facts(table: Table, chapters: Sequence[Chapter]) -> list[str]:
    runs = [run for cell in table.cells for run in cell.candidates if run.finished]
    counts = {
        "model": len({run.model for run in runs}),
        "data set": len({chapter.leader.place.examples_id for chapter in chapters}),
        "finished run": len(runs),
    }
    last = datetime.fromtimestamp(max(run.started for run in runs) / 1000, UTC)
    return [*(counted(count, noun) for noun, count in counts.items()), f"last run {last:%Y-%m-%d}"]


def _name_plots(contents: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, Plot]]:
    taken: set[str] = set()
    for part in contents:
        for plot in (plot for plots in part["plots"].values() for plot in plots):
            name = _file_name(part["chapter"].name, plot.name)
            name += f"-{len(taken)}" * (name.casefold() in taken)
            taken.add(name.casefold())
            yield name, plot


def _file_name(*parts: str) -> str:
    return re.sub(r"\W+", "-", " ".join(part[:40] for part in parts)).strip("-")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        # Every value passes through this, so none can forget it.
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "thousands": "{:,}".format,
        "counted": counted,
        "file_name": _file_name,
        "inches": width_of,
    }
    environment.globals["zip"] = zip
    return environment.get_template("page.html")
