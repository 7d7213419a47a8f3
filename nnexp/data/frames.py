"""Texts and tables that are already in memory, read by the same rules as files."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from nnexp.data.cells import normalized, plain
from nnexp.data.collecting import DataFile, cleaned, collect, examples_of, roles_for
from nnexp.data.examples import METADATA, Examples, Inputs, clean_column, items_of, text_or_pair
from nnexp.data.formats.columns import Columns, find_columns, find_features, has_column
from nnexp.data.formats.parquet import class_label_names
from nnexp.data.formats.records import Parsed, Record
from nnexp.data.formats.streams import errors_naming
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing


def as_inputs(given: Any, columns: Mapping[str, Any], *, pairs: bool) -> Inputs:
    """Return what a model reads from `given`, which is a list of texts or a table.

    A table is read as `predict` reads a file, by the model's remembered `columns`.
    """
    if isinstance(given, Examples):
        given = given.inputs
    inputs = given if isinstance(given, Inputs) else _read_inputs(given, columns, pairs)
    if inputs and pairs and not inputs.are_pairs:
        raise NnexpError("This model takes pairs of texts, such as [(first, second)].")
    if inputs.are_pairs and not pairs:
        raise NnexpError("This model takes single texts, not pairs: give [text, text].")
    missing = [name for name in columns.get("feature_columns", ()) if name not in inputs.features]
    if inputs and missing:
        raise NnexpError(
            f"This model reads {listing(missing)} beside the text. Give it a table that has them, "
            "with blank cells where a value is unknown."
        )
    return inputs


def _read_inputs(given: Any, columns: Mapping[str, Any], pairs: bool) -> Inputs:
    table = _Table.of(given)
    if not table:
        given = items_of(given, "texts")
        table = _Table.of(given)  # What a generator yields may be records.
    if table:
        return _inputs_of(table, columns, pairs)
    are_strings = set(map(type, given)) == {str}
    texts = clean_column(given, "texts", normalized if are_strings else text_or_pair)
    if not are_strings and len(set(map(type, texts))) > 1:
        wanted = "pairs of texts" if pairs else "single texts, not pairs"
        raise NnexpError(f"This model takes {wanted}, and only some of these are pairs.")
    return Inputs(texts)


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
        filled = (record for record in parsed.records if not record.is_blank)
        return collect(replace(parsed, records=filled), options, labelled=labelled, names=names)


def table_digest(given: Any) -> str:
    """Hash the strings and numbers in a table that `read_given` took, in read columns or not."""
    if isinstance(given, Examples):
        given = given.inputs.text_columns()
    table = _Table.of(given)
    assert table
    digest = hashlib.sha256()
    for position in range(len(table.names)):
        with suppress(NnexpError):  # A column that is not read need not be readable.
            cells = [c for c in table._cells(position) if isinstance(c, str | int | float)]
            digest.update(json.dumps(cells).encode())
    return digest.hexdigest()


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


def _inputs_of(table: _Table, remembered: Mapping[str, Any], pairs: bool) -> Inputs:
    second = remembered.get("pair_column") or "pair"
    options = ReadOptions(
        remembered={**remembered, "pair_column": second if pairs else None},
        feature_columns=tuple(remembered.get("feature_columns", ())),
    )
    roles: Roles = ("text", "pair") if pairs else ("text",)
    known = any(has_column(table.names, role, options) for role in (*roles, "label", "id"))
    with errors_naming("The table"):
        has_features = bool(find_features(table.names, options.feature_columns))
        is_bare_pair = pairs and len(table.names) == 2 and not known and "id" not in table.names
        if len(table.names) == 1 and not has_features:
            return as_inputs(table._cells(0), {}, pairs=pairs)
        if is_bare_pair and not has_features:
            columns = Columns(table.names, {"text": [0], "pair": [1]})
        else:
            columns = _text_columns(table.names, roles, options)
        parsed = table.parsed(columns)
        return examples_of(list(cleaned(parsed, options)), parsed, options).inputs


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
    """Return examples as a table, with the options that read it back."""
    table: dict[str, Any] = examples.inputs.text_columns()
    if examples.labels:
        table["label"] = examples.labels
    table |= {role: cells for role, cells in examples.metadata.items() if role in METADATA}
    named: dict[str, Any] = {f"{role}_column": role for role in table}
    if taken := sorted(table.keys() & examples.features.keys()):
        raise NnexpError(f"A feature cannot be called {listing(taken)}. Give it another name.")
    features = options.feature_columns or tuple(examples.features)
    return {**table, **examples.features}, replace(options, feature_columns=features, **named)
