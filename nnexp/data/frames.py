"""Texts and tables that are already in memory, read by the same rules as files."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Any

from nnexp.data.cells import normalized, plain
from nnexp.data.collecting import DataFile, cleaned, collect, roles_for
from nnexp.data.examples import Examples, Pair, converted, items_of, text_or_pair
from nnexp.data.formats.columns import Columns, find_columns, has_column
from nnexp.data.formats.parquet import class_label_names
from nnexp.data.formats.records import Parsed, Record
from nnexp.data.formats.streams import errors_naming
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing


def as_texts(given: Any, columns: Mapping[str, Any], *, pairs: bool) -> tuple[str, ...]:
    """A text for each item or row of `given`. A tuple of clean texts is returned as it is.

    A table is read as `predict` reads a file, with the model's remembered `columns`.
    """
    if isinstance(given, Examples):
        given = given.texts
    if (
        type(given) is tuple
        and set(map(type, given)) == {Pair if pairs else str}
        and _are_clean(given)
    ):
        return given
    if not (table := _Table.of(given)):
        given = items_of(given, "texts")
        table = _Table.of(given)  # What a generator yields may be records.
    if table:
        return _texts_of(table, columns, pairs)
    kinds = set(map(type, given))
    texts = converted(given, "texts", normalized if kinds == {str} else text_or_pair)
    kinds = set(map(type, texts))
    if pairs and kinds - {Pair}:
        raise NnexpError("This model takes pairs of texts, such as [(first, second)].")
    if not pairs and Pair in kinds:
        raise NnexpError("This model takes single texts, not pairs: give [text, text].")
    return texts


@lru_cache(maxsize=4)
def _are_clean(texts: tuple[str, ...]) -> bool:
    """A data set's splits come back with every epoch."""
    return converted(texts, "texts", text_or_pair) == texts


def read_given(
    given: Any,
    what: str,
    options: ReadOptions,
    *,
    labelled: bool,
    names: Mapping[str, str] | None = None,
) -> DataFile:
    """A DataFrame, a Hugging Face Dataset or `Examples`, as `read_file` reads a file."""
    if isinstance(given, Examples):
        given, options = _as_columns(given, options)
    with errors_naming(what):
        if not (table := _Table.of(given)):
            raise NnexpError(
                "give a pandas DataFrame, a Hugging Face Dataset or nnexp.Examples(texts, labels), "
                f"not a {type(given).__name__}."
            )
        parsed = table.parsed(
            find_columns(table.names, roles_for(options, labelled=labelled), options)
        )
        filled = (r for r in parsed.records if r.label or "".join(r[1:2] + r[3:-1]).strip())
        return collect(replace(parsed, records=filled), options, labelled=labelled, names=names)


@dataclass(frozen=True)
class _Table:
    """Any library's table: its columns' names, the column at a position, and what describes it."""

    names: Sequence[str]
    column: Callable[[int], Any]
    features: Mapping[str, Any]

    @staticmethod
    def of(given: Any) -> "_Table | None":
        if isinstance(given, list | tuple):
            return _Table.of(_by_key(given)) if given and isinstance(given[0], Mapping) else None
        if isinstance(given, Mapping):
            keys = list(given)
            if any(isinstance(value, str) for value in given.values()):
                given = _by_key([given])
        elif hasattr(type(given), "columns") and hasattr(given, "iloc"):
            if given.index.name is not None and given.index.name not in given.columns:
                given = given.reset_index() if len(given.columns) > 1 else given
            return _Table(list(map(_name, given.columns)), lambda i: given.iloc[:, i], {})
        elif hasattr(type(given), "column_names") or hasattr(type(given), "columns"):
            keys = list(getattr(given, "column_names", None) or given.columns)
        else:
            return None
        return _Table(list(map(_name, keys)), lambda i: given[keys[i]], _features(given))

    def parsed(self, columns: Columns) -> Parsed:
        used = {i: self._cells(i) for i in columns.used}
        if len(set(map(len, used.values()))) > 1:
            raise NnexpError("its columns are of different lengths.")

        def records() -> Iterator[Record]:
            for number, cells in enumerate(zip(*used.values(), strict=True), 1):
                yield columns.record(number, dict(zip(used, map(plain, cells), strict=True)))

        labels = [self.names[i] for i in columns.positions.get("label", ())]
        names = class_label_names(self.features.get(labels[0])) if len(labels) == 1 else {}
        return columns.parsed("table", records(), "row", label_names=names)

    def _cells(self, position: int) -> Sequence[Any]:
        column = self.column(position)
        if hasattr(column, "to_pylist"):
            return column.to_pylist()
        if isinstance(column, Mapping):  # As DataFrame.to_dict gives it.
            return list(column.values())
        return items_of(column, "values")


def _texts_of(table: _Table, remembered: Mapping[str, Any], pairs: bool) -> tuple[str, ...]:
    second = remembered.get("pair_column") or "pair"
    options = ReadOptions(remembered={**remembered, "pair_column": second if pairs else None})
    roles: Roles = ("text", "pair") if pairs else ("text",)
    known = any(has_column(table.names, role, options) for role in (*roles, "label", "id"))
    with errors_naming("The table"):
        if len(table.names) == 1:
            return as_texts(table._cells(0), {}, pairs=pairs)
        if pairs and len(table.names) == 2 and not known and "id" not in table.names:
            columns = Columns(table.names, {"text": [0], "pair": [1]})
        else:
            columns = _text_columns(table.names, roles, options)
        return tuple(record.text for record in cleaned(table.parsed(columns), options))


def _text_columns(names: Sequence[str], roles: Roles, options: ReadOptions) -> Columns:
    try:
        return find_columns(names, roles, options)
    except NnexpError:
        # No flag or key can be given here, so the fix is another.
        wanted = [options.remembered.get(f"{role}_column") or role for role in roles]
        raise NnexpError(
            f"which of its columns, {listing(names, width=24)}, hold the texts? This model reads "
            f"{' and '.join(map(repr, wanted))}. Rename a column, or give only the texts."
        ) from None


def _by_key(records: Sequence[Any]) -> dict[Any, "_Values"]:
    if not all(isinstance(record, Mapping) for record in records):
        raise NnexpError("Some of the items are records and some are not. Make them all alike.")
    return {key: _Values(records, key) for key in dict.fromkeys(chain(*records))}


@dataclass(frozen=True)
class _Values:
    """A key's values, which every record must have only if they are read."""

    records: Sequence[Mapping[Any, Any]]
    key: Any

    def __iter__(self) -> Iterator[Any]:
        for number, record in enumerate(self.records, 1):
            if self.key not in record:
                raise NnexpError(f"record {number} must have the key {self.key!r}.")
            yield record[self.key]


def _features(given: Any) -> Mapping[str, Any]:
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        return json.loads(given.schema.metadata[b"huggingface"])["info"]["features"]
    return getattr(given, "features", None) or {}


def _name(key: Any) -> str:
    return str(key).strip()


def _as_columns(examples: Examples, options: ReadOptions) -> tuple[dict[str, Any], ReadOptions]:
    table: dict[str, Any] = {"text": examples.texts}
    if pairs := [text for text in examples.texts if isinstance(text, Pair)]:
        table = {"text": [pair.first for pair in pairs], "pair": [pair.second for pair in pairs]}
    described = {"label": examples.labels, "id": examples.ids, "slice": examples.slices}
    table |= {role: column for role, column in described.items() if column}
    named: dict[str, Any] = {f"{role}_column": role for role in table}
    return table, replace(options, **named)
