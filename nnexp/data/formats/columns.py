"""Finding the columns that play each role, and making records of a table's rows."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from nnexp.data.cells import as_text
from nnexp.data.examples import FEATURE, METADATA, Label
from nnexp.data.formats.records import Parsed, Record
from nnexp.data.options import ReadOptions, Role, Roles, name_list
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import listing, printable, quote

Row = Sequence[object]

# Tried where no column is called `text`, `label` or `pair`.
SYNONYMS: dict[Role, set[str]] = {
    "text": {"texts", "sentence", "document", "content", "body", "message", "review", "comment"}
    | {"tweet", "question", "utterance"},
    "label": {"labels", "class", "category", "target", "sentiment", "intent", "topic"},
    "pair": {"text_pair", "text2", "text_b", "sentence2", "sentence_b", "question2", "hypothesis"},
}
# In a file of answers these come first, since a column called `label` may hold the gold ones.
ANSWERS = {"prediction", "predictions", "predicted", "predicted_label", "pred", "y_pred", "answer"}
FIRST_OF_PAIR = {"text1", "text_a", "sentence1", "sentence_a", "question1", "premise"}

# What a label's own column says.
MARKS = dict.fromkeys(["1", "1.0", "true", "yes"], True)
MARKS |= dict.fromkeys(["0", "0.0", "false", "no", ""], False)


@dataclass(frozen=True)
class Columns:
    """A table's column names, and the positions of those that play each role."""

    names: Sequence[str]
    positions: dict[Role, list[int]]
    scores: Sequence[int] = ()  # `score:CLASS`, or `scores` with an object in it
    features: dict[str, int] = field(default_factory=dict)  # by the name that the user gave

    @property
    def used(self) -> list[int]:
        with_roles = {i for found in self.positions.values() for i in found}
        return sorted({*with_roles, *self.scores, *self.features.values()})

    def parsed(self, format: str, records: Iterator[Record], unit: str, **more: Any) -> Parsed:
        named: dict[Role, str | list[str]] = {
            role: [self.names[i] for i in found] if len(found) > 1 else self.names[found[0]]
            for role, found in self.positions.items()
        }
        return Parsed(format, records, unit, named, self.names, **more)

    def record(self, number: int, row: Row | dict[int, object], unit: str = "row") -> Record:
        values: dict[str, Any] = {}
        metadata = {}
        try:
            if self.scores:
                values["scores"] = tuple(self._scores(row))
            for role, found in self.positions.items():
                cell = row[found[0]]
                if len(found) > 1:
                    values[role] = self._joined(role, {i: as_text(row[i], role) for i in found})
                elif role == "label" and isinstance(cell, list):
                    values[role] = tuple(as_text(label, role) for label in cell)
                else:
                    values[role] = as_text(cell, role)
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

    def _joined(self, role: Role, cells: dict[int, str]) -> Label:
        """One text from several fields, or the labels whose own columns are marked."""
        if role != "label":
            return " ".join(filter(None, map(str.strip, cells.values())))
        for i, cell in cells.items():
            if fold(cell) not in MARKS:
                raise NnexpError(
                    f"has {quote(cell)} under {quote(self.names[i])}. "
                    "Where each label has a column, it holds 0 or 1."
                )
        return tuple(self.names[i] for i, cell in cells.items() if MARKS[fold(cell)])


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def find_columns(names: Sequence[str], roles: Roles, options: ReadOptions) -> Columns:
    """A role that has no usual name, and that the options do not insist on, may be absent."""
    positions: dict[Role, list[int]] = {}
    for role in roles:
        fields = candidates(names, role, options)
        if not all(fields.values()) and role not in SYNONYMS and not options.column(role):
            continue
        fix = how_to_set(f"{role}_column", "NAME")
        for name, found in fields.items():
            if len(found) > 1:
                raise NnexpError(
                    f"the {role} could be in {listing([names[i] for i in found])}. "
                    f"Rename all but one, or choose with {fix}."
                )
            if not found:
                raise NnexpError(
                    f"there is no {role} column{f' {quote(name)}' if name else ''} among "
                    f"{listing(names, 15, width=24) or 'no columns'}. Name it with {fix}."
                    + _other_layouts(names, role, options)
                )
        taken = {i for other in SYNONYMS for i in positions.get(other, ())}
        positions[role] = [found[0] for found in fields.values()]
        if role in SYNONYMS and (shared := taken.intersection(positions[role])):
            raise NnexpError(f"the column {quote(names[min(shared)])} cannot be the {role} too.")
    scores = [i for i, name in enumerate(names) if re.fullmatch("scores|score:.+", fold(name))]
    features = find_features(names, options.feature_columns)
    for name, position in features.items():
        for role in "label", "text", "pair":
            # One of several fields that are joined into a text may be a feature too.
            is_part_of_text = role == "text" and len(positions.get(role, ())) > 1
            if position in positions.get(role, ()) and not is_part_of_text:
                raise NnexpError(
                    f"the column {quote(name)} cannot be both the {role} and a feature. "
                    "Leave it out of data.feature_columns (or --feature-columns)."
                )
    return Columns(names, positions, scores if options.are_answers else (), features)


def find_features(names: Sequence[str], wanted: Sequence[str]) -> dict[str, int]:
    """Return the position of each feature column that is wanted, all of which must be there."""
    positions = _called(names, wanted)
    for name, found in positions.items():
        if not found:
            raise NnexpError(
                f"there is no feature column {quote(name)} among {listing(names, 15, width=24)}. "
                "Add it, with blank cells where its value is unknown."
            )
        if len(found) > 1:
            raise NnexpError(f"several columns are called {quote(name)}. Rename all but one.")
    return {name: found[0] for name, found in positions.items()}


def candidates(names: Sequence[str], role: Role, options: ReadOptions) -> dict[str, list[int]]:
    """For each of the role's fields, the positions that could hold it."""
    if named := options.column(role):
        return _called(names, named)
    remembered = options.remembered.get(f"{role}_column")
    if remembered and all((fields := _called(names, remembered)).values()):
        return fields
    if role not in SYNONYMS:
        return {"": []}
    others = (options.column(other) for other in SYNONYMS)
    taken = {fold(name) for name in others if isinstance(name, str)}
    first = FIRST_OF_PAIR if role == "text" and options.pairs else set()
    answers = ANSWERS if role == "label" and options.are_answers else set()
    of_task = set(options.task.label_columns) if role == "label" else set()
    features = set(map(fold, options.feature_columns))
    # A feature column is the last resort, so that the error can say why it will not do.
    for excluded in taken | features, taken:
        for usual in answers, {role}, first, SYNONYMS[role], of_task:
            if found := [i for i, name in enumerate(names) if fold(name) in usual - excluded]:
                return {"": found}
    return {"": []}


def has_column(names: Sequence[str], role: Role, options: ReadOptions) -> bool:
    return all(candidates(names, role, options).values())


def is_second_text(name: str) -> bool:
    return fold(name) in {"pair", *SYNONYMS["pair"]}


def _called(names: Sequence[str], wanted: str | Sequence[str]) -> dict[str, list[int]]:
    if isinstance(wanted, str):
        wanted = [wanted] if fold(wanted) in map(fold, names) else name_list(wanted)
    return {
        called: [i for i, name in enumerate(names) if name == called]
        or [i for i, name in enumerate(names) if fold(name) == fold(called)]
        for called in wanted
    }


def _other_layouts(names: Sequence[str], role: Role, options: ReadOptions) -> str:
    if role == "text" and (second := [name for name in names if is_second_text(name)]):
        return f" For pairs of texts, add {how_to_set('pair_column', printable(second[0]))}."
    if role != "label":
        return ""
    flags = ""
    if len(names) > 3 and not options.label_column:
        several = how_to_set("multi_label", "true")
        flags = f" For a 0/1 column for each label, give [A,B] and {several}."
    return (
        f"{flags} For labels in a file of their own, use {how_to_set('train_labels', 'FILE')}. "
        "Where test labels are not public, give the dev file as data.test."
    )
