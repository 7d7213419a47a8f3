"""Texts and tables that are already in memory are read here, by the same rules as files."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from nnexp.data.cells import normalized, plain
from nnexp.data.examples import METADATA, Examples, Inputs, clean_column, items_of, text_or_pair
from nnexp.data.formats.binary import class_label_names, hugging_face_types
from nnexp.data.formats.columns import (
    Columns,
    Parsed,
    Record,
    find_columns,
    find_features,
    has_column,
    is_second_text,
    refuse_other_input,
)
from nnexp.data.formats.sources import errors_naming
from nnexp.data.options import ReadOptions, Roles
from nnexp.data.reading import DataFile, clean_records, collect, examples_of
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing

# Unrelated tables can share a column of short values, such as ids, dates or labels.
_LONGEST_CODE = 12
_MOST_COLUMNS_HASHED = 10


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


def read_given(
    given: Any,
    title: str,
    options: ReadOptions,
    *,
    labelled: bool,
    names: Mapping[str, str] | None = None,
) -> DataFile:
    """Read a table or `Examples` as `read_file` reads a file. An error calls it `title`."""
    if isinstance(given, Examples):
        given, options = _examples_as_table(given, options)
    with parse_given(given, title, options, options.roles(labelled=labelled)) as parsed:
        return collect(parsed, options, labelled=labelled, names=names)


@contextmanager
def parse_given(given: Any, title: str, options: ReadOptions, roles: Roles) -> Iterator[Parsed]:
    """Open a table as a `Parser` opens a file."""
    with errors_naming(title):
        table = _as_table(given)
        if not table:
            raise NnexpError(
                "give a pandas DataFrame, a polars one, a Hugging Face Dataset or "
                f"nnexp.Examples(texts, labels), not a {type(given).__name__}."
            )
        parsed = table.parsed(find_columns(table.names, roles, options))
        filled = (record for record in parsed.records if not record.is_blank)
        yield replace(parsed, records=filled)


def training_inputs(given: Any, features: Sequence[str]) -> tuple[Inputs, dict[str, Any]]:
    """Return an estimator's inputs, and the columns that its model must then be given by name.

    A table holds pairs if a column has a usual name for a second text.
    """
    table = _as_table(given.reset_index(drop=True) if hasattr(given, "iloc") else given)
    if not table:
        if features:
            raise NnexpError("With feature_columns, X must be a DataFrame that has them.")
        return Examples(given).inputs, {}
    with errors_naming("X"):
        feature_positions = find_features(table.names, features).values()
        names = [name for i, name in enumerate(table.names) if i not in feature_positions]
        second_texts = [name for name in names if is_second_text(name)]
        columns: dict[str, Any] = {}
        if len(names) == 1:
            columns["text_column"] = names[0]
        elif names == ["0", "1"]:  # as an array of pairs has them
            columns.update(text_column="0", pair_column="1")
        else:
            roles = ("text", "pair") if second_texts else ("text",)
            options = ReadOptions(remembered={"pair_column": "pair"} if second_texts else {})
            for role, (position,) in _find_text_columns(names, roles, options).positions.items():
                columns[f"{role}_column"] = names[position]
    # As in scikit-learn, columns that are only numbered have no names to insist on.
    columns["needs_names"] = not columns["text_column"].isdecimal()
    if len(table.names) == 1:  # It may hold pairs.
        return Examples(table.cells(0)).inputs, columns
    pairs = "pair_column" in columns
    return _inputs_of_table(table, {**columns, "feature_columns": features}, pairs), columns


def splits_in(given: Any) -> dict[str, Any]:
    """Return the tables in a Hugging Face DatasetDict or a dict like it, or else nothing."""
    if not isinstance(given, Mapping):
        return {}
    are_tables = (isinstance(value, Examples) or _has_columns(value) for value in given.values())
    return dict(given) if all(are_tables) else {}


def table_digests(given: Any) -> list[str]:
    """Hash a table that `read_given` took: first as a whole, and then each column of texts.

    By its texts, a table is still recognized once it has gained or lost another column.
    """
    if isinstance(given, Examples):
        given = given.inputs.text_columns()
    table = _as_table(given)
    assert table
    whole, of_texts = hashlib.sha256(), []
    for position in range(len(table.names)):
        with suppress(NnexpError):  # A column that is not read need not be readable.
            cells = [cell for cell in table.cells(position) if isinstance(cell, str | int | float)]
            content = json.dumps(cells).encode()
            whole.update(content)
            texts = {cell for cell in cells if isinstance(cell, str) and len(cell) > _LONGEST_CODE}
            if len(texts) > len(cells) / 2:
                of_texts.append(hashlib.sha256(content).hexdigest())
    return [whole.hexdigest(), *of_texts[:_MOST_COLUMNS_HASHED]]


@dataclass(frozen=True)
class _Table:
    """This is any library's table: its columns' names, and how to get the column at a position."""

    names: Sequence[str]
    column: Callable[[int], Any]
    types: Mapping[str, Any] = field(default_factory=dict)  # by name, as Hugging Face has them

    def cells(self, position: int) -> Sequence[Any]:
        column = self.column(position)
        if isinstance(column, Mapping):  # DataFrame.to_dict gives these.
            return list(column.values())
        return items_of(column, "values")

    def parsed(self, columns: Columns) -> Parsed:
        used = {i: self.cells(i) for i in columns.used}
        if len(set(map(len, used.values()))) > 1:
            raise NnexpError("its columns are of different lengths.")

        def records() -> Iterator[Record]:
            for number, cells in enumerate(zip(*used.values(), strict=True), 1):
                yield columns.record(number, dict(zip(used, map(plain, cells), strict=True)))

        label_names = class_label_names(columns, self.types)
        return columns.parsed("table", records(), "row", label_names=label_names)


def _as_table(given: Any) -> _Table | None:
    """Return a data frame, a dict of columns, a record or a list of records as a table."""
    if isinstance(given, list | tuple):
        if not given or not isinstance(given[0], Mapping):
            return None
        given = _columns_of_records(given)
    if splits := splits_in(given):
        raise NnexpError(f"it holds the splits {listing(splits)}. Give one of them, by its name.")
    if type(given).__name__ == "LazyFrame":
        given = given.collect()
    if isinstance(given, Mapping):
        if any(isinstance(value, str) for value in given.values()):
            given = _columns_of_records([given])
        keys = list(given)
    elif hasattr(type(given), "columns") and hasattr(given, "iloc"):
        has_named_index = given.index.name is not None and given.index.name not in given.columns
        if has_named_index and len(given.columns) > 1:
            given = given.reset_index()
        return _Table([str(key).strip() for key in given.columns], lambda i: given.iloc[:, i])
    elif _has_columns(given):
        keys = list(getattr(given, "column_names", None) or given.columns)
    else:
        return None
    types = hugging_face_types(getattr(given, "schema", None)) or getattr(given, "features", None)
    return _Table([str(key).strip() for key in keys], lambda i: given[keys[i]], types or {})


def _has_columns(given: Any) -> bool:
    return hasattr(type(given), "column_names") or hasattr(type(given), "columns")


def _columns_of_records(records: Sequence[Any]) -> dict[Any, "_ColumnOfRecords"]:
    if not all(isinstance(record, Mapping) for record in records):
        raise NnexpError("Some of the items are records and some are not. Make them all alike.")
    return {key: _ColumnOfRecords(records, key) for key in dict.fromkeys(chain(*records))}


@dataclass(frozen=True)
class _ColumnOfRecords:
    """This yields one key's values. A record without the key is an error only on iteration."""

    records: Sequence[Mapping[Any, Any]]
    key: Any

    def __iter__(self) -> Iterator[Any]:
        for number, record in enumerate(self.records, 1):
            if self.key not in record:
                raise NnexpError(f"record {number} must have the key {self.key!r}.")
            yield record[self.key]


def _read_inputs(given: Any, columns: Mapping[str, Any], pairs: bool) -> Inputs:
    table = _as_table(given)
    if not table:
        given = items_of(given, "texts")
        table = _as_table(given)  # What a generator yields may be records.
    if table:
        return _inputs_of_table(table, columns, pairs)
    are_strings = set(map(type, given)) == {str}
    texts = clean_column(given, "texts", normalized if are_strings else text_or_pair)
    if not are_strings and len(set(map(type, texts))) > 1:
        wanted = "pairs of texts" if pairs else "single texts, not pairs"
        raise NnexpError(f"This model takes {wanted}, and only some of these are pairs.")
    return Inputs(texts)


def _inputs_of_table(table: _Table, remembered: Mapping[str, Any], pairs: bool) -> Inputs:
    """Read a model's inputs from a table. One column, or two for pairs, need no names."""
    pair_column = remembered.get("pair_column") or "pair"
    options = ReadOptions(
        remembered={**remembered, "pair_column": pair_column if pairs else None},
        feature_columns=tuple(remembered.get("feature_columns", ())),
    )
    roles: Roles = ("text", "pair") if pairs else ("text",)
    names = table.names
    has_known_name = any(has_column(names, role, options) for role in (*roles, "label", "id"))
    is_bare_pair = pairs and len(names) == 2 and not has_known_name and "id" not in names
    with errors_naming("The table"):
        features = find_features(names, options.feature_columns)
        if len(names) == 1 and not features:
            refuse_other_input(names, "text", remembered, is_only=True)
            return as_inputs(table.cells(0), {}, pairs=pairs)
        if is_bare_pair and not features:
            for name, role in zip(names, roles, strict=True):
                refuse_other_input([name], role, remembered, is_only=True)
            columns = Columns(names, {"text": [0], "pair": [1]})
        else:
            columns = _find_text_columns(names, roles, options)
        parsed = table.parsed(columns)
        return examples_of(list(clean_records(parsed, options)), parsed, options).inputs


def _find_text_columns(names: Sequence[str], roles: Roles, options: ReadOptions) -> Columns:
    try:
        return find_columns(names, roles, options)
    except NnexpError:
        # The usual advice is a flag or a key, and neither can be given here.
        wanted = [options.remembered.get(f"{role}_column") or role for role in roles]
        raise NnexpError(
            f"which of its columns, {listing(names, width=24)}, hold the texts? This model reads "
            f"{' and '.join(map(repr, wanted))}. Rename a column, or give only the texts."
        ) from None


def _examples_as_table(
    examples: Examples, options: ReadOptions
) -> tuple[dict[str, Any], ReadOptions]:
    """Return examples as a dict of columns, with the options that read it back."""
    table: dict[str, Any] = examples.inputs.text_columns()
    if examples.labels:
        table["label"] = examples.labels
    table |= {role: cells for role, cells in examples.metadata.items() if role in METADATA}
    keys: dict[str, Any] = {f"{role}_column": role for role in table}
    if taken := sorted(table.keys() & examples.features.keys()):
        raise NnexpError(f"A feature cannot be called {listing(taken)}. Give it another name.")
    features = options.feature_columns or tuple(examples.features)
    return {**table, **examples.features}, replace(options, feature_columns=features, **keys)
