"""This module puts the report's page together, and writes it and its plots."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from nnexp.errors import NnexpError
from nnexp.report import (
    automation,
    classes,
    mistakes,
    periods,
    residuals,
    score_plots,
    sweep_plots,
    words,
)
from nnexp.report.chapter import Chapter, chapters_of
from nnexp.report.drawing import Plot, style, width_of
from nnexp.tables.layout import lay_out
from nnexp.tables.table import Table
from nnexp.tracking.run import Artifact, Run, Status, Tag
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by
from nnexp.utils.wording import counted, printable


class _Topic(NamedTuple):
    """A topic is a section of the page: some plots, and details such as a table under them."""

    plotters: Sequence[Callable[[Chapter], list[Plot]]] = ()
    find_details: Callable[[Chapter], object] | None = None


# A task's `report_topics` are among these.
_TASK_TOPICS = {
    "mistakes": _Topic(find_details=mistakes.mistakes_of),
    "classes": _Topic([classes.plot_confusion_matrices], classes.class_rows),
    "probabilities": _Topic([classes.plot_reliability, classes.plot_precision_recall]),
    "automation": _Topic([automation.plot_accuracy_by_share], automation.automation_of),
    "errors": _Topic([residuals.plot_predicted_against_true], residuals.residuals_of),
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
    store: Store,
    table: Table,
    path: Path,
    plots: Path | None = None,
    plot_format: str = "pdf",
    *,
    trust_code: bool = False,
) -> None:
    """Write the page to `path` and, if asked, each plot to the folder `plots`."""
    report = build_report(store, table, trust_code=trust_code)
    try:
        report.write(path)
        if plots:
            report.save_plots(plots, plot_format)
    except OSError as error:
        raise NnexpError(
            f"Cannot write {error.filename or path}: {error.strerror}. Choose another path."
        ) from error


def build_report(store: Store, table: Table, *, trust_code: bool = False) -> Report:
    chapters = chapters_of(store, table, trust_code=trust_code)
    with style():
        contents = [_contents(table, chapter) for chapter in chapters]
        html = _template().render(
            title=", ".join(sorted({run.experiment for run in table.runs})),
            facts=_header_facts(table, chapters),
            layout=lay_out(_in_detail(table)),
            warnings=table.warnings,
            contents=contents,
            commands=_commands(table),
            versions=_versions(store, table),
            failures=_failures(table.runs),
        )
    return Report(html, _plots_by_file_name(contents))


def _contents(table: Table, chapter: Chapter) -> dict[str, Any]:
    """Gather all that the page says about one data set. It leaves out the topics that are empty."""
    slices = score_plots.slice_scores(chapter)
    plots = {
        "sizes": score_plots.plot_learning_curve(chapter),
        "results": score_plots.plot_intervals(chapter) + score_plots.plot_training_time(chapter),
        "periods": periods.plot_periods(chapter),
        "slices": score_plots.plot_slices(chapter, slices),
    }
    details: dict[str, object] = {"slices": slices, "data": _data_facts(chapter)}
    details["words"] = words.explainer_of(chapter)
    for name in chapter.task.report_topics:
        topic = _TASK_TOPICS[name]
        plots[name] = [plot for plotter in topic.plotters for plot in plotter(chapter)]
        if topic.find_details:
            details[name] = topic.find_details(chapter)
    plots["training"] = score_plots.plot_epochs(chapter)
    plots["settings"] = sweep_plots.plot_settings(chapter) + sweep_plots.plot_search_budget(chapter)
    topics = dict.fromkeys(_TASK_TOPICS) | plots | details
    topics["likely-label-errors"] = topics["mistakes"] or topics["errors"]

    layout = None
    if chapter.cells != table.cells:
        layout = lay_out(_in_detail(replace(table, cells=chapter.cells, averages=[])))
    return {"chapter": chapter, "layout": layout, "plots": plots, "topics": topics}


def _in_detail(table: Table) -> Table:
    """Add the extra columns that a page has room for, unless the table has several or its own."""
    if len({(cell.place.column, cell.metric) for cell in table.cells}) > 1 or table.shape.extras:
        return table
    first = table.cells[0]
    further = [metric for metric in first.runs[0].task.report_metrics if metric != first.metric]
    extras = ["dev", *(metric.name for metric in further), "seconds", "parameters"]
    shape = table.shape.model_copy(update={"extras": extras})
    cells = [replace(c, other_metrics=further) for c in table.cells]
    return replace(table, shape=shape, cells=cells)


def _header_facts(table: Table, chapters: Sequence[Chapter]) -> list[str]:
    runs = [run for cell in table.cells for run in cell.candidates if run.finished]
    counts = {
        "model": len({run.model for run in runs}),
        "data set": len({chapter.leader.place.examples_id for chapter in chapters}),
        "finished run": len(runs),
    }
    last = datetime.fromtimestamp(max(run.started for run in runs) / 1000, UTC)
    return [*(counted(count, noun) for noun, count in counts.items()), f"last run {last:%Y-%m-%d}"]


def _data_facts(chapter: Chapter) -> dict[str, Any]:
    """Return the data's diagnostics, with its labels from the commonest down."""
    if not chapter.diagnostics:
        return {}
    labels: Counter[str] = Counter()
    summaries = {}
    for name, split in chapter.diagnostics["splits"].items():
        labels.update(split.get("labels") or {})
        if summary := chapter.task.summary(split):
            summaries[name] = summary
    run = chapter.leader.runs[0]
    return chapter.diagnostics | {
        "labels": [name for name, _ in labels.most_common()],
        "label_summaries": summaries,
        "learnt": chapter.training_examples(chapter.leader),
        "fold": run.fold,
        "fingerprint": run.fingerprint,
    }


def _commands(table: Table) -> Counter[str]:
    """Return each command behind the table, oldest first, with the number of runs that it made."""
    runs = [run for cell in table.cells for run in cell.candidates if not run.failed]
    runs.sort(key=lambda run: run.started)
    return Counter(run.tags[Tag.COMMAND] for run in runs if Tag.COMMAND in run.tags)


def _versions(store: Store, table: Table) -> dict[str, dict[str, list[str]]]:
    """Return name → version → the models that ran with it, or no models where all agree."""
    runs = (run for cell in table.cells for run in cell.runs)
    one_per_launch = {(run.model, run.code, run.tags.get(Tag.LAUNCH)): run for run in runs}
    versions: dict[str, dict[str, list[str]]] = {}
    for run in one_per_launch.values():
        with suppress(NnexpError):  # the table's notes say when artifacts are missing
            for name, version in store.read_json(run, Artifact.VERSIONS).items():
                versions.setdefault(name, {}).setdefault(version, []).append(run.model)
    for by_version in versions.values():
        for version, models in by_version.items():
            by_version[version] = sorted(set(models)) if len(by_version) > 1 else []
    return versions


def _failures(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Group the failed and the killed runs by their reason."""
    ended = (r for r in runs if r.status in (Status.FAILED, Status.KILLED) and not r.deleted)
    failed = (run for run in ended if not run.was_stopped_early)
    return group_by(failed, lambda run: run.tags.get(Tag.REASON, "No reason was recorded."))


def _plots_by_file_name(contents: Sequence[Mapping[str, Any]]) -> dict[str, Plot]:
    """Name every plot, so that the names differ even on a disk that ignores case."""
    plots: dict[str, Plot] = {}
    for part in contents:
        for plot in chain(*part["plots"].values()):
            name = _file_name(part["chapter"].name, plot.name)
            if name.casefold() in map(str.casefold, plots):
                name += f"-{len(plots)}"
            plots[name] = plot
    return plots


def _file_name(*parts: str) -> str:
    return re.sub(r"\W+", "-", " ".join(part[:40] for part in parts)).strip("-")


def _chance(probability: float) -> str:
    """Print a probability in percent, but never round it to a certainty."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"


def _download_link(csv_file: str) -> str:
    content = base64.b64encode(csv_file.encode()).decode()
    return f"data:text/csv;charset=utf-8;base64,{content}"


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
        "chance": _chance,
        "breakable": lambda name: Markup("_<wbr>").join(printable(name).split("_")),
        "file_name": _file_name,
        "inches": width_of,
        "download_link": _download_link,
    }
    environment.globals["zip"] = zip
    return environment.get_template("page.html")
