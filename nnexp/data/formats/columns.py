"""Every format is parsed into records. In a table, that takes finding each role's column."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from nnexp.data.cells import as_text
from nnexp.data.examples import FEATURE, METADATA, Label
from nnexp.data.label_cells import as_cell
from nnexp.data.options import ReadOptions, Role, Roles, name_list
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import from_csv_cell, listing, printable, quote

log = logging.getLogger(__name__)

Row = Sequence[object]

# These are tried where no column is called `text`, `label` or `pair`.
_SYNONYMS: dict[Role, set[str]] = {
    "text": {"texts", "sentence", "document", "content", "body", "message", "review", "comment"}
    | {"tweet", "question", "utterance"},
    "label": {"labels", "class", "category", "target", "sentiment", "intent", "topic"},
    "pair": {"text_pair", "text2", "text_b", "sentence2", "sentence_b", "question2", "hypothesis"},
}
_FIRST_OF_PAIR = {"text1", "text_a", "sentence1", "sentence_a", "question1", "premise"}
# In a file of answers these come first, since a column called `label` may hold the gold ones.
ANSWERS = {"prediction", "predictions", "predicted", "predicted_label", "pred", "y_pred", "answer"}
MARGIN = "model_margin"
"""Only a table from `predict --least-sure` has this column. Its cells may be escaped."""


class Record(NamedTuple):
    """A Record is one example as the file has it. A value that the file lacks is empty."""

    number: int  # of its line or row
    text: str = ""
    label: Label = ""
    pair: str = ""
    split: str = ""
    metadata: Mapping[str, str] = {}  # by role, as `Examples.metadata` has them
    scores: tuple[tuple[str, str], ...] = ()  # by class
    kept: tuple[str, ...] = ()  # the cells of `ReadOptions.kept_columns`

    @property
    def has_label(self) -> bool:
        return bool("".join(self.label).strip())

    @property
    def is_blank(self) -> bool:
        cells = [self.text, self.pair, self.split, *self.metadata.values()]
        return not self.has_label and not "".join(cells).strip()


@dataclass(frozen=True)
class Parsed:
    """Parsed holds a file's records. `unit` is what their numbers count, such as "line".

    A table also has a `header`, the `columns` in it that play each role, and perhaps a
    `delimiter` and its own names for numbered labels.
    """

    format: str
    records: Iterator[Record]
    unit: str = "line"
    columns: dict[Role, str | list[str]] = field(default_factory=dict)
    header: Sequence[str] = ()
    delimiter: str | None = None
    label_names: Mapping[str, str] = field(default_factory=dict)
    label_headers: Sequence[str] = ()  # where each class has a 0/1 column


@dataclass(frozen=True)
class Columns:
    """Columns hold a table's column names, and each role's positions: text, label and so on."""

    names: Sequence[str]
    positions: dict[Role, list[int]]
    scores: Sequence[int] = ()  # `score:CLASS`, or `scores` with an object in it
    features: dict[str, int] = field(default_factory=dict)  # by the name that the user gave
    kept: Sequence[int] = ()

    @property
    def used(self) -> list[int]:
        with_roles = {i for positions in self.positions.values() for i in positions}
        return sorted({*with_roles, *self.scores, *self.features.values(), *self.kept})

    def parsed(self, format: str, records: Iterator[Record], unit: str, **fields: Any) -> Parsed:
        """Return the records of a table that has these columns, with any further `fields`."""
        columns: dict[Role, str | list[str]] = {}
        for role, positions in self.positions.items():
            names = [self.names[i] for i in positions]
            columns[role] = names if len(names) > 1 else names[0]
        if isinstance(columns.get("label"), list):
            fields["label_headers"] = columns["label"]
        return Parsed(format, records, unit, columns, self.names, **fields)

    def record(self, number: int, row: Row | dict[int, object], unit: str = "row") -> Record:
        """Make a record of a row, which gives its cells by position."""
        values: dict[str, Any] = {}
        metadata = {}
        if MARGIN in self.names:
            row = {i: _unescaped(row[i]) for i in self.used}
        try:
            if self.kept:
                values["kept"] = tuple(as_text(row[i], self.names[i]) for i in self.kept)
            if self.scores:
                values["scores"] = tuple(self._scores(row))
            for role, positions in self.positions.items():
                if len(positions) == 1:
                    cell = row[positions[0]]
                    values[role] = as_cell(cell) if role == "label" else as_text(cell, role)
                elif role == "label":
                    values[role] = as_cell([row[i] for i in positions])
                else:
                    parts = (as_text(row[i], role).strip() for i in positions)
                    values[role] = " ".join(part for part in parts if part)
                if role in METADATA:
                    metadata[role] = values.pop(role)
            for name, position in self.features.items():
                metadata[FEATURE + name] = as_text(row[position], name)
        except NnexpError as error:
            raise NnexpError(f"{unit} {number} {error}") from None
        return Record(number, metadata=metadata, **values)

    def _scores(self, row: Row | dict[int, object]) -> Iterator[tuple[str, str]]:
        for i in self.scores:
            cell = row[i]
            if label := self.names[i].partition(":")[2]:
                yield label, as_text(cell, "score")
            elif isinstance(cell, dict | tuple):
                yield from ((name, as_text(score, "score")) for name, score in dict(cell).items())
            else:
                raise NnexpError(
                    'needs its scores by class, as {"CLASS": 0.9} or in columns called score:CLASS.'
                )


def _unescaped(cell: object) -> object:
    return from_csv_cell(cell) if isinstance(cell, str) else cell


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """Return a name in a form in which case, spacing and how accents are stored do not count."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def find_columns(names: Sequence[str], roles: Roles, options: ReadOptions) -> Columns:
    """Find the columns of each role among a table's `names`.

    A role that has no usual name, and that the options do not insist on, may be absent.
    """
    positions: dict[Role, list[int]] = {}
    taken: set[int] = set()
    for role in roles:
        if role == "split" and MARGIN in names:  # All its rows are for training.
            continue
        is_required = role in _SYNONYMS or options.column(role)
        if is_required or has_column(names, role, options):
            positions[role] = _positions_of(names, role, options)
            if role in ("text", "pair") and not options.column(role):
                found = [names[i] for i in positions[role]]
                refuse_other_input(found, role, options.remembered, is_only=len(names) == 1)
        if role in _SYNONYMS:
            if shared := taken.intersection(positions[role]):
                name = names[min(shared)]
                raise NnexpError(f"the column {quote(name)} cannot be the {role} too.")
            taken.update(positions[role])
    features = find_features(names, options.feature_columns)
    for name, position in features.items():
        for role in "label", "text", "pair":
            # One of several columns that are joined into a text may be a feature too.
            is_part_of_text = role == "text" and len(positions.get(role, ())) > 1
            if position in positions.get(role, ()) and not is_part_of_text:
                raise NnexpError(
                    f"the column {quote(name)} cannot be both the {role} and a feature. "
                    "Leave it out of data.feature_columns (or --feature-columns)."
                )
    scores = [i for i, name in enumerate(names) if re.fullmatch("scores|score:.+", name_key(name))]
    if options.notes_labels:
        label_names = {name_key(name) for name in noted_labels(options)}
        others = set(range(len(names))) - taken - set(features.values())
        if found_labels := [i for i in sorted(others) if name_key(names[i]) in label_names]:
            positions["label"] = found_labels
    kept = _find_each(names, options.kept_columns, "column", "Leave it out of --keep.")
    scores = scores if options.are_answers else []
    return Columns(names, positions, scores, features, list(kept.values()))


def noted_labels(options: ReadOptions) -> Sequence[str]:
    """Return the names of the columns in which a text that has been labelled has its label."""
    names = options.label_column or options.remembered.get("label_column") or "label"
    return ["label", names, *name_list(names)] if isinstance(names, str) else ["label", *names]


def refuse_other_input(
    found: Sequence[str], role: Role, remembered: Mapping[str, Any], *, is_only: bool
) -> None:
    """Refuse the columns `found` for a model's text or pair, unless it was trained on them.

    A column may stand in for those if it has nnexp's own name for the role, or if the table has no
    other to choose from. One that meant something else in training never may.
    """
    if "text_column" not in remembered:  # The model was trained on no table.
        return
    trained_on = remembered.get(f"{role}_column") or role
    trained_on = [trained_on] if isinstance(trained_on, str) else trained_on
    keys = list(map(name_key, found))
    if keys == list(map(name_key, trained_on)):
        return
    meant_otherwise = keys[0] in map(name_key, remembered.get("other_columns", ()))
    may_stand_in = (is_only or keys == [role]) and not remembered.get("needs_names")
    if meant_otherwise or not may_stand_in:
        raise NnexpError(
            f"this model was trained on the column {listing(trained_on)}, not on {listing(found)}. "
            f"Rename a column or, in a file, choose one with --{role}-column NAME."
        )
    if not is_only:
        log.warning("There is no column %s, so %s is read.", listing(trained_on), listing(found))


def find_features(names: Sequence[str], wanted: Sequence[str]) -> dict[str, int]:
    """Return the position of each feature column that is wanted, all of which must be there."""
    fix = "Add it, with blank cells where its value is unknown."
    return _find_each(names, wanted, "feature column", fix)


def _find_each(names: Sequence[str], wanted: Sequence[str], kind: str, fix: str) -> dict[str, int]:
    positions = {}
    for name, matches in _matches_by_name(names, wanted).items():
        if not matches:
            raise NnexpError(
                f"there is no {kind} {quote(name)} among {listing(names, 15, width=24)}. {fix}"
            )
        if len(matches) > 1:
            raise NnexpError(f"several columns are called {quote(name)}. Rename all but one.")
        positions[name] = matches[0]
    return positions


def has_column(names: Sequence[str], role: Role, options: ReadOptions) -> bool:
    return all(_candidates(names, role, options).values())


def is_second_text(name: str) -> bool:
    return name_key(name) in {"pair", *_SYNONYMS["pair"]}


def _positions_of(names: Sequence[str], role: Role, options: ReadOptions) -> list[int]:
    """Return the position of each of a role's columns, of which there must be exactly one."""
    fix = how_to_set(f"{role}_column", "NAME")
    positions = []
    for name, matches in _candidates(names, role, options).items():
        if len(matches) > 1:
            raise NnexpError(
                f"the {role} could be in {listing([names[i] for i in matches])}. "
                f"Rename all but one, or choose with {fix}."
            )
        if not matches:
            column = f"{role} column {quote(name)}" if name else f"{role} column"
            raise NnexpError(
                f"there is no {column} among {listing(names, 15, width=24) or 'no columns'}. "
                f"Name it with {fix}.{_advice_on_other_layouts(names, role, options)}"
            )
        positions.append(matches[0])
    return positions


def _candidates(names: Sequence[str], role: Role, options: ReadOptions) -> dict[str, list[int]]:
    """Return the positions that match each name given for a role. With no name, the key is ""."""
    if MARGIN in names and role in _SYNONYMS and role in names:
        return {role: [names.index(role)]}  # whatever the user's own files call it
    if wanted := options.column(role):
        return _matches_by_name(names, wanted)
    if preferred := options.remembered.get(f"{role}_column"):
        matches = _matches_by_name(names, preferred)
        if all(matches.values()):
            return matches
    return {"": _matches_by_usual_name(names, role, options) if role in _SYNONYMS else []}


def _matches_by_name(names: Sequence[str], wanted: str | Sequence[str]) -> dict[str, list[int]]:
    """Return the positions of each wanted name. Case counts only if some column matches in it."""
    if isinstance(wanted, str):
        wanted = [wanted] if name_key(wanted) in map(name_key, names) else name_list(wanted)
    matches = {}
    for target in wanted:
        exact = [i for i, name in enumerate(names) if name == target]
        loose = [i for i, name in enumerate(names) if name_key(name) == name_key(target)]
        matches[target] = exact or loose
    return matches


def _matches_by_usual_name(names: Sequence[str], role: Role, options: ReadOptions) -> list[int]:
    """Return the positions of the columns that have the most usual names there are for a role."""
    by_preference = [{role}, _SYNONYMS[role]]
    if role == "text" and options.pairs:
        by_preference.insert(1, _FIRST_OF_PAIR)
    if role == "label":
        by_preference.append(set(options.task.label_columns))
        if options.are_answers:
            by_preference.insert(0, ANSWERS)
    given = (options.column(other) for other in _SYNONYMS)
    taken = {name_key(name) for name in given if isinstance(name, str)}
    features = set(map(name_key, options.feature_columns))
    # A feature column is the last resort, so that the error can say why it will not do.
    for excluded in taken | features, taken:
        for usual in by_preference:
            if matches := [i for i, name in enumerate(names) if name_key(name) in usual - excluded]:
                return matches
    return []


def _advice_on_other_layouts(names: Sequence[str], role: Role, options: ReadOptions) -> str:
    second_texts = [name for name in names if is_second_text(name)]
    if role == "text" and second_texts:
        return f" For pairs of texts, add {how_to_set('pair_column', printable(second_texts[0]))}."
    if role != "label":
        return ""
    advice = ""
    if len(names) > 3 and not options.label_column:
        several = how_to_set("label_column", "[A,B]", multi_label="true")
        advice = f" For a 0/1 column for each label, use {several}."
    return (
        f"{advice} For labels in a file of their own, use {how_to_set('train_labels', 'FILE')}. "
        "Where test labels are not public, give the dev file as data.test."
    )
