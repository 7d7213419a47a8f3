"""This module reads the files that grading compares: the gold labels, and a system's answers."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nnexp.data.cells import check_points_for_thousands, one_line
from nnexp.data.examples import Label
from nnexp.data.formats.columns import Record, name_key
from nnexp.data.formats.parsing import Parser
from nnexp.data.labels import are_numbered, numbered, spelt_like
from nnexp.data.options import DEFAULT_OPTIONS, ReadOptions
from nnexp.data.reading import clean_labels, label_names_for, labels_parser, within_limits
from nnexp.errors import NnexpError
from nnexp.utils.wording import counted, csv_text, listing, printable, quote

BLANK = "(blank)"

_IDS_SHOWN = 5


@dataclass(frozen=True)
class LabelFile:
    """A LabelFile holds a file's labels, and the ids, class scores and groups that it may have."""

    file: str
    labels: Sequence[Label]
    ids: Sequence[str] = ()
    scores: Sequence[Mapping[str, float]] = ()
    names: Mapping[str, str] = field(default_factory=dict)  # of numbered labels
    header: Sequence[str] = ()
    groups: Sequence[str] = ()

    def matched(self, ids: Sequence[str], size: int, gold: str) -> "LabelFile":
        """Return an answer for each of `size` examples, by id if both sides have `ids`.

        An error calls those examples `gold`.
        """
        if ids and self.ids and tuple(ids) != tuple(self.ids):
            rows = self._rows_with(ids, gold)
        else:
            rows = list(range(size))
            has_surplus = any(label not in (BLANK, ()) for label in self.labels[size:])
            if len(self.labels) < size or has_surplus:
                raise NnexpError(
                    f"{gold} has {counted(size, 'label')} and {self.file} has "
                    f"{len(self.labels):,}. Give one answer for each example, in the same order."
                )

        def taken(column: Sequence[Any]) -> Sequence[Any]:
            return [column[row] for row in rows] if column else column

        return replace(
            self, labels=taken(self.labels), ids=taken(self.ids), scores=taken(self.scores)
        )

    def _rows_with(self, gold_ids: Sequence[str], gold: str) -> list[int]:
        originals = _originals_of_escaped(gold_ids)
        ids = [originals.get(id, id) for id in self.ids]
        row_of = {id: row for row, id in enumerate(ids)}
        ids_by_fault = {
            "repeated": [id for row, id in enumerate(ids) if row_of[id] != row],
            "missing": [id for id in gold_ids if id not in row_of],
            "unknown": [id for id in ids if id not in originals],
        }
        faults = []
        for fault, faulty_ids in ids_by_fault.items():
            if distinct := dict.fromkeys(faulty_ids):
                shown = listing(distinct, _IDS_SHOWN)
                faults.append(f"{counted(len(distinct), f'{fault} id')} ({shown})")
        if faults:
            raise NnexpError(
                f"{self.file} has {' and '.join(faults)}. Give one answer for each id of {gold}."
            )
        return [row_of[id] for id in gold_ids]


def read_gold(path: str | Path, options: ReadOptions = DEFAULT_OPTIONS) -> LabelFile:
    """Read the labels of a labelled file, or of one with a bare label, or set of labels, a line."""
    blank_is_a_label = options.task.has_label_sets
    if options.labels:
        return _read(labels_parser(options, blank_is_a_label), options.labels, options)
    asked_for = [role for role in ("group", "split") if options.column(role)]
    options = replace(options, remembered={"id_column": "id"})
    parser = Parser(options, ("label", "id", *asked_for), blank_labels=blank_is_a_label)
    return _read(parser, path, options)


def read_answers(
    path: str | Path,
    classes: Collection[str],
    names: Mapping[str, str] | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    blanks: bool = False,
) -> LabelFile:
    """Read a system's answers, and spell them as in `classes`. Any other is left as it is.

    `names` name numbered labels. With `blanks`, a blank line or cell is the answer `BLANK`.
    """
    options = replace(options, are_answers=True, remembered={"id_column": "id"})
    blank_is_a_label = options.task.has_label_sets
    parser = Parser(
        options, ("label", "id"), classes=classes, blank_labels=blanks or blank_is_a_label
    )
    return _read(parser, path, options, names, BLANK if blanks else "")


def _read(
    parser: Parser,
    path: str | Path,
    options: ReadOptions,
    names: Mapping[str, str] | None = None,
    blank: str = "",
) -> LabelFile:
    task, gold_classes = options.task, set(parser.classes)
    with parser.open(path) as parsed:
        given_names = label_names_for(parsed, options, names or None)
        records = list(within_limits(parsed.records))
        labels = clean_labels(records, parsed, options, given_names, gold_classes, blank)
        scores = [_scores(record, parsed.unit) for record in records]
        ids = [one_line(record.metadata.get("id", "")) for record in records]
        groups = [record.metadata.get("group", "") for record in records]
        classes = set(task.classes(labels))
        names = numbered(given_names, classes)
        labels = task.rename_all(labels, _respeller(gold_classes, names, classes))

        def place(i: int) -> str:
            return f"{parsed.unit} {records[i].number}"

        if parsed.delimiter == ";" and not classes:
            check_points_for_thousands(labels, place)
        return LabelFile(
            file=printable(path),
            labels=task.parse_labels(labels, place),
            ids=ids if "id" in parsed.columns else [],
            scores=_respell_scores(scores, gold_classes, names) if any(scores) else (),
            names=names,
            header=parsed.header,
            groups=groups if "group" in parsed.columns else (),
        )


def _scores(record: Record, unit: str) -> dict[str, float]:
    scores = {}
    for name, cell in record.scores:
        try:
            scores[one_line(name)] = float(cell.replace(",", "."))  # as some spreadsheets write it
        except ValueError:
            raise NnexpError(
                f"{unit} {record.number} has {quote(cell)} as the score of {quote(name)}. "
                "Give a probability."
            ) from None
    return scores


def _respell_scores(
    scores: list[dict[str, float]], gold_classes: set[str], names: Mapping[str, str]
) -> list[dict[str, float]]:
    """Name the classes of each row's scores as the gold labels do, whatever their case."""
    classes = {name for row in scores for name in row}
    respell = _respeller(gold_classes, names, classes)
    by_name_key = {name_key(name): name for name in gold_classes}
    respelt = {name: respell(name) for name in classes}
    for name in classes:
        if respelt[name] not in gold_classes and name_key(name) in by_name_key:
            respelt[name] = by_name_key[name_key(name)]
    return [{respelt[name]: score for name, score in row.items()} for row in scores]


def _respeller(
    gold_classes: set[str], names: Mapping[str, str], classes: set[str]
) -> Callable[[str], str]:
    """Return a function that spells any of a file's `classes` as the gold labels do."""
    needs_names = are_numbered(classes, names, gold_classes)
    originals, as_in_gold = _originals_of_escaped(gold_classes), spelt_like(gold_classes)

    def respell(name: str) -> str:
        if needs_names:
            name = names.get(name, name)
        return originals.get(name) or as_in_gold(name)

    return respell


def _originals_of_escaped(names: Collection[str]) -> dict[str, str]:
    """Map each way in which `predict` may write a name back to that name.

    It escapes text that looks like a formula or would steer a terminal.
    """
    return {escape(name): name for escape in (csv_text, printable, str) for name in names}
