"""Files of labels: the gold ones, or a system's answers, perhaps with ids and class scores."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from nnexp.data.cells import check_points_for_thousands, one_line
from nnexp.data.collecting import label_names, with_labels, within_limits
from nnexp.data.examples import Label
from nnexp.data.formats.columns import fold
from nnexp.data.formats.parsing import Parser
from nnexp.data.formats.records import Record
from nnexp.data.label_names import numbered, spelt_like
from nnexp.data.options import ReadOptions, Roles
from nnexp.data.reading import AS_IT_COMES, labels_parser
from nnexp.errors import NnexpError
from nnexp.utils.wording import counted, csv_text, listing, printable, quote

BLANK = "(blank)"

_NAMED = 5

T = TypeVar("T")


@dataclass(frozen=True)
class Labelled:
    """`ids` and `scores` are empty where the file has none. `names` are of numbered labels."""

    file: str
    labels: Sequence[Label]
    ids: Sequence[str] = ()
    scores: Sequence[Mapping[str, float]] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    header: Sequence[str] = ()
    groups: Sequence[str] = ()

    def matched(self, ids: Sequence[str], size: int, gold: str) -> "Labelled":
        """An answer for each example of what `gold` describes, by id if both sides have ids."""
        if not (ids and self.ids) or tuple(ids) == tuple(self.ids):
            rows: Sequence[int] = range(size)
            if len(self.labels) < size or {*self.labels[size:]} - {BLANK, ()}:
                raise NnexpError(
                    f"{gold} has {counted(size, 'label')} and {self.file} has "
                    f"{len(self.labels):,}. Give one answer for each example, in the same order."
                )
        else:
            rows = self._rows_of(ids, gold)

        def taken(column: Sequence[T]) -> Sequence[T]:
            return column and [column[row] for row in rows]

        return replace(
            self, labels=taken(self.labels), ids=taken(self.ids), scores=taken(self.scores)
        )

    def _rows_of(self, ids: Sequence[str], gold: str) -> list[int]:
        unguarded = _unguarded(ids)
        found = [unguarded.get(id, id) for id in self.ids]
        row_of = {id: row for row, id in enumerate(found)}
        faults = {
            "repeated": [id for row, id in enumerate(found) if row_of[id] != row],
            "missing": [id for id in ids if id not in row_of],
            "unknown": [id for id in found if id not in unguarded],
        }
        told = [
            f"{counted(len(distinct), f'{fault} id')} ({listing(distinct, _NAMED)})"
            for fault, own in faults.items()
            if (distinct := dict.fromkeys(own))
        ]
        if told:
            raise NnexpError(
                f"{self.file} has {' and '.join(told)}. Give one answer for each id of {gold}."
            )
        return [row_of[id] for id in ids]


def read_gold(path: str | Path, options: ReadOptions = AS_IT_COMES) -> Labelled:
    """The labels of a labelled file, or of a file with a bare label, or set of labels, a line."""
    keeps_blanks = options.task.has_label_sets
    if options.labels:
        return _read(labels_parser(options, keeps_blanks), options.labels, options, {})
    roles: Roles = ("label", "id", *(role for role in ("group", "split") if options.column(role)))
    options = replace(options, remembered={"id_column": "id"})
    return _read(Parser(options, roles, blank_labels=keeps_blanks), path, options, {})


def read_answers(
    path: str | Path,
    classes: Collection[str],
    names: Mapping[str, str] | None = None,
    options: ReadOptions = AS_IT_COMES,
    *,
    blanks: bool = False,
) -> Labelled:
    """Labels are spelt as in `classes`, and `names` name numbered ones. Any other is left as it is.

    With `blanks`, a blank line or cell is the answer `BLANK`.
    """
    options = replace(options, are_answers=True, remembered={"id_column": "id"})
    blank_is_a_label = options.task.has_label_sets
    parser = Parser(
        options, ("label", "id"), classes=classes, blank_labels=blanks or blank_is_a_label
    )
    return _read(parser, path, options, names or {}, blanks and not blank_is_a_label)


def _read(
    parser: Parser,
    path: str | Path,
    options: ReadOptions,
    names: Mapping[str, str],
    fills_blanks: bool = False,
) -> Labelled:
    task, classes = options.task, set(parser.classes)
    with parser.open(path) as parsed:
        given = label_names(parsed, options, names or None)
        every = within_limits(_filled(parsed.records) if fills_blanks else parsed.records)
        records = list(with_labels(every, parsed, options, given, classes))
        scores = [_scores(record, parsed.unit) for record in records]
        ids = [one_line(record.metadata.get("id", "")) for record in records]
        labels = [record.label for record in records]
        found = set(task.classes(labels))
        numbers = numbered(given, found)
        labels = task.rename_all(labels, _speller(classes, numbers, found))

        def place(i: int) -> str:
            return f"{parsed.unit} {records[i].number}"

        if parsed.delimiter == ";" and not found:
            check_points_for_thousands(labels, place)
        final = task.parse_labels(labels, place)
    scored = {name for own in scores for name in own}
    spell, folded = _speller(classes, numbers, scored), {fold(name): name for name in classes}
    known = {n: spell(n) if spell(n) in classes else folded.get(fold(n), spell(n)) for n in scored}
    scores = [{known[name]: score for name, score in own.items()} for own in scores]
    return Labelled(
        file=printable(path),
        labels=final,
        ids=ids if "id" in parsed.columns else [],
        scores=scores if scored else (),
        names=numbers,
        header=parsed.header,
        groups=[r.metadata.get("group", "") for r in records] if "group" in parsed.columns else (),
    )


def _filled(records: Iterable[Record]) -> Iterator[Record]:
    return (r if "".join(r.label).strip() else r._replace(label=BLANK) for r in records)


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


def _speller(
    classes: set[str], numbers: Mapping[str, str], found: set[str]
) -> Callable[[str], str]:
    # Classes that are themselves numbers, such as stars, are not named a second time.
    by_number = numbers if (found & numbers.keys()) - classes else {}
    unguarded, respell = _unguarded(classes), spelt_like(classes)

    def rename(name: str) -> str:
        name = by_number.get(name, name)
        return unguarded.get(name) or respell(name)

    return rename


def _unguarded(names: Collection[str]) -> dict[str, str]:
    """`predict` guards text that looks like a formula or would steer a terminal."""
    return {guard(name): name for guard in (csv_text, printable, str) for name in names}
