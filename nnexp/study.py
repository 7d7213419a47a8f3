"""A Study is a finished sweep, as Python gets it back."""

import html
import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnexp.errors import NnexpError
from nnexp.lookup import model_folder
from nnexp.models.folder import restore_model
from nnexp.models.model import Model
from nnexp.models.predictor import Predictor
from nnexp.runs.spec import RunSpec, SpecMaker
from nnexp.shipping.card import Export
from nnexp.shipping.export import export_retrained, export_stored
from nnexp.shipping.thresholds import Goals
from nnexp.sweeping.execution import Outcome, with_members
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
    """A Study is what `nnexp.sweep` returns. It knows only its own runs, whatever is trained later.

    It prints as the sweep's table, and in Jupyter it shows as an HTML one.

    Args:
        specs: The runs that the sweep planned.
        maker: What made the specs. It holds their data, in case an export trains again.
        table: The sweep's table, or None if no run finished, which is an error.
        outcome: The sweep's stored runs and its failures.

    Attributes:
        table: The table, as a DataFrame.
        best: The recommended model.
        failures: The reason for each job that failed, by the job's name.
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
        self._specs = specs
        self._maker = maker
        self._table = table
        self._runs = outcome.runs
        self._store = Store.open()

    @cached_property
    def table(self) -> "pandas.DataFrame":
        """Return the table as a DataFrame with a row for each cell, as `nnexp.table` does."""
        import pandas

        return pandas.DataFrame(self._table.records())

    @cached_property
    def best(self) -> Predictor[Any] | Any:
        """Return the trained model of the recommended row."""
        return self._restore_best()

    def report(self, path: str | Path = "report.html", *, trust_code: bool = False) -> Path:
        """Write the table, plots and mistakes to one HTML file, and return its path.

        Args:
            path: The file to write.
            trust_code: Whether to run a model class from outside nnexp, to mark its words.
        """
        from nnexp.report.page import write_report

        path = Path(path).expanduser()
        write_report(self._store, self._table, path, trust_code=trust_code)
        return path

    @log_shown()
    def export(
        self,
        folder: str | Path,
        *,
        all_data: bool = False,
        accuracy: float | None = None,
        compact: bool = False,
        precision: Mapping[Any, float] | None = None,
    ) -> Export:
        """Write the recommended model to a folder to ship, as `nnexp.export` does.

        Args:
            folder: A new folder, or an earlier export to replace.
            all_data: Whether to train the model again on train, dev and test together.
            accuracy: The share of its answers that must be right, such as 0.98. The model then
                says `unsure` for the texts of which it is not sure enough.
            compact: Whether to prune the model and round it to 8 bits, so that it needs no torch.
            precision: The precision that some classes must reach, such as `{"spam": 0.95}`. Each
                of them gets a threshold, which is set on dev.

        Returns:
            The export's `folder`, `scores`, `thresholds` and `warnings`, as attributes.
        """
        run, folder, goals = self._best_run, Path(folder), Goals(precision or {}, accuracy)
        if all_data:
            return export_retrained(
                run, self._best_spec, self._maker, folder, goals, compact=compact
            )
        return export_stored(self._store, run, self._restore_best(), folder, goals, compact=compact)

    def __repr__(self) -> str:
        return render(self._table, "text").rstrip()

    def _repr_html_(self) -> str:
        layout = lay_out(self._table)
        sides = ["right" if column.is_number else "left" for column in layout.columns]
        titles = [Entry(column.title, bold=True) for column in layout.columns]
        rows = zip(*(column.entries for column in layout.columns), strict=True)
        header = _html_row("th", titles, sides)
        body = "".join(_html_row("td", row, sides) for row in rows)
        notes = "<br>".join(_html_text(note) for note in layout.notes)
        leaks = "".join(f"<p><mark>{_html_text(leak)}</mark></p>" for leak in layout.leaks)
        verdicts = "".join(
            f"<p><b>{_html_text(verdict.text)}</b></p>" for verdict in layout.verdicts
        )
        return (
            f"<p>{_html_text(layout.caption)}</p>"
            f"<table><thead>{header}</thead><tbody>{body}</tbody></table>"
            f"<p><small>{notes}</small></p>{leaks}{verdicts}"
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
        """Load the best model with the classes that the sweep was given, so it needs no trust."""
        run = self._best_run
        with model_folder(self._store, run) as folder:
            return restore_model(self._best_spec.config().model.build(run.seed), folder)


def _html_row(tag: str, entries: Sequence[Entry], sides: Sequence[str]) -> str:
    cells = []
    for entry, side in zip(entries, sides, strict=True):
        text = _html_text(entry.text)
        if entry.bold:
            text = f"<b>{text}</b>"
        content = f"{text} {entry.marks}".strip()
        cells.append(f'<{tag} style="text-align:{side}">{content}</{tag}>')
    return f"<tr>{''.join(cells)}</tr>"


def _html_text(text: str) -> str:
    """Escape text, its dollar signs too: Jupyter would typeset what lies between two of them."""
    return html.escape(printable(text)).replace("$", "<span>$</span>")
