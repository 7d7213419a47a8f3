"""Putting the report together, and writing it and its plots."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2

from nnexp.errors import NnexpError
from nnexp.report import classes, mistakes, provenance, score_plots, sweep_plots
from nnexp.report.drawing import Plot, style
from nnexp.report.study import Study, studies_of
from nnexp.tables.layout import lay_out
from nnexp.tables.table import Table
from nnexp.tracking.store import Store
from nnexp.wording import printable

_PLOTS = {
    "results": [score_plots.intervals, score_plots.cost],
    "training": [score_plots.learning_curves],
    "settings": [sweep_plots.effects, sweep_plots.budget],
    "classes": [classes.confusion_matrices],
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
    studies = studies_of(store, table)
    with style():
        chapters = [_chapter(table, study) for study in studies]
        html = _template().render(
            title=", ".join(sorted({run.experiment for run in table.runs})),
            facts=_facts(table, studies),
            layout=lay_out(_in_detail(table)),
            chapters=chapters,
            commands=provenance.commands(table),
            versions=provenance.versions(store, table),
            failures=provenance.failures(table.runs),
        )
    return Report(html, dict(_name_plots(chapters)))


def _chapter(table: Table, study: Study) -> dict[str, Any]:
    """Everything that the page says about one data set."""
    plots = {
        topic: [plot for draw in drawers for plot in draw(study)]
        for topic, drawers in _PLOTS.items()
    }
    return plots | {
        "name": study.name,
        "split": study.split,
        "layout": lay_out(_in_detail(replace(table, cells=list(study.cells)))),
        "class_models": list(classes.confusions(study)),
        "class_rows": classes.class_rows(study),
        "mistakes": mistakes.listings(study),
        "data": provenance.diagnostics(study),
    }


def _in_detail(table: Table) -> Table:
    """A page has room for more than a terminal, unless the columns are many."""
    if len({(cell.place.column, cell.metric) for cell in table.cells}) > 1 or table.shape.extras:
        return table
    extras = ["dev", "macro_f1", "seconds", "parameters"]
    shape = table.shape.model_copy(update={"extras": extras})
    return replace(table, shape=shape, command=f"{table.command} --extras {','.join(extras)}")


def _facts(table: Table, studies: Sequence[Study]) -> list[str]:
    runs = [run for cell in table.cells for run in cell.candidates if run.finished]
    counts = {
        "model": len({run.model for run in runs}),
        "data set": len({study.cells[0].fingerprint for study in studies}),
        "finished run": len(runs),
    }
    last = datetime.fromtimestamp(max(run.started for run in runs) / 1000, UTC)
    counted = [f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items()]
    return [*counted, f"last run {last:%Y-%m-%d}"]


def _name_plots(chapters: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, Plot]]:
    taken: set[str] = set()
    for chapter in chapters:
        for plot in (plot for topic in _PLOTS for plot in chapter[topic]):
            name = re.sub(r"\W+", "-", f"{chapter['name'][:40]} {plot.name[:40]}").strip("-")
            name += f"-{len(taken)}" * (name.casefold() in taken)
            taken.add(name.casefold())
            yield name, plot


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "thousands": "{:,}".format}
    return environment.get_template("page.html")
