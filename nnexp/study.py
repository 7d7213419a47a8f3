"""A finished sweep, as Python gets it back."""

import html
import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnexp.errors import NnexpError
from nnexp.lookup import model_folder
from nnexp.models.classifier import Classifier
from nnexp.models.folder import restore_model
from nnexp.models.model import Model
from nnexp.runs.spec import RunSpec, SpecMaker
from nnexp.shipping.card import Export
from nnexp.shipping.export import export_retrained, export_stored
from nnexp.sweeping.ensembling import with_members
from nnexp.sweeping.execution import Outcome
from nnexp.tables.formats import render
from nnexp.tables.layout import Entry, lay_out
from nnexp.tables.table import Table, best_of
from nnexp.tracking.run import Run
from nnexp.tracking.store import Store
from nnexp.utils.startup import log_shown
from nnexp.utils.wording import printable

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)


class Study:
    """What `nnexp.sweep` returns. It speaks only of its own runs, whatever is trained later.

    `failures` has the reason for each job that failed, by the job's name.
    """

    def __init__(
        self, specs: Sequence[RunSpec], maker: SpecMaker, table: Table | None, outcome: Outcome
    ) -> None:
        try:
            outcome.raise_failures()
        except NnexpError as error:
            if not table:
                raise
            log.warning("%s", error)
        if not table:
            raise NnexpError("No run of this sweep finished.")
        self.failures = {failure.spec.name: failure.reason for failure in outcome.failures}
        self._table, self._maker, self._store = table, maker, Store.open()
        self._specs, self._runs = specs, outcome.runs

    @cached_property
    def table(self) -> "pandas.DataFrame":
        """A row per cell, as `nnexp.table` gives."""
        import pandas

        return pandas.DataFrame(self._table.records())

    @cached_property
    def best(self) -> Classifier[Any] | Any:
        """The model of the recommended row."""
        return self._restore_best()

    def report(self, path: str | Path = "report.html") -> Path:
        """Write the table, plots and mistakes to one HTML file."""
        from nnexp.report.page import write_report

        write_report(self._store, self._table, path := Path(path).expanduser())
        return path

    @log_shown()
    def export(
        self,
        folder: str | Path,
        *,
        all_data: bool = False,
        precision: Mapping[Any, float] | None = None,
    ) -> Export:
        """Write the recommended model to a folder to ship, as `nnexp export` does."""
        run, folder, goals = self._best_run, Path(folder), precision or {}
        if all_data:
            return export_retrained(run, self._best_spec, self._maker, folder, goals)
        return export_stored(self._store, run, self._restore_best(), folder, goals)

    def __repr__(self) -> str:
        return render(self._table, "text").rstrip()

    def _repr_html_(self) -> str:
        layout = lay_out(self._table)
        rows = [[Entry(column.title, bold=True) for column in layout.columns]]
        rows += map(list, zip(*(column.entries for column in layout.columns), strict=True))
        sides = ["right" if column.is_number else "left" for column in layout.columns]
        header, *body = (
            f"<tr>{''.join(map(_cell, [tag] * len(row), row, sides))}</tr>"
            for tag, row in zip(["th"] + ["td"] * (len(rows) - 1), rows, strict=True)
        )
        return (
            f"<p>{_text(layout.caption)}</p>"
            f"<table><thead>{header}</thead><tbody>{''.join(body)}</tbody></table>"
            f"<p><small>{'<br>'.join(map(_text, layout.notes))}</small></p>"
            + "".join(f"<p><b>{_text(verdict.text)}</b></p>" for verdict in layout.verdicts)
        )

    @cached_property
    def _best_run(self) -> Run:
        last_data = self._specs[-1].dataset.fingerprint
        return best_of(self._store, self._runs, self._table.shape, last_data)

    @cached_property
    def _best_spec(self) -> RunSpec:
        waiting = [spec for spec in self._specs if spec.awaits_members]
        specs = chain(self._specs, with_members(self._store, waiting, self._specs, self._runs))
        return next(spec for spec in specs if spec.key == self._best_run.key)

    def _restore_best(self) -> Model[Any]:
        """With the classes and objects that the sweep was given, so it needs no trust."""
        run = self._best_run
        with model_folder(self._store, run) as folder:
            return restore_model(self._best_spec.config().model.build(run.seed), folder)


def _cell(tag: str, entry: Entry, side: str) -> str:
    text = f"<b>{_text(entry.text)}</b>" if entry.bold else _text(entry.text)
    return f'<{tag} style="text-align:{side}">{f"{text} {entry.marks}".strip()}</{tag}>'


def _text(text: str) -> str:
    """Jupyter would typeset whatever lies between two dollar signs of one element."""
    return html.escape(printable(text)).replace("$", "<span>$</span>")
