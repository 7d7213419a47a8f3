"""Parquet files, with what Hugging Face and Spark keep outside the columns."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import IO, Any

from nnexp.data.formats.columns import find_columns
from nnexp.data.formats.records import Parsed, Record
from nnexp.data.formats.streams import expecting, seekable
from nnexp.data.options import ReadOptions, Roles

# Few, since a tiny file can repeat one huge value in every row.
BATCH_ROWS = 64


def read_parquet(
    file: IO[bytes], roles: Roles, options: ReadOptions, partition: Mapping[str, str]
) -> Parsed:
    """`partition` has the columns that Spark wrote as folders, such as label=spam."""
    from pyarrow import parquet

    with expecting("Parquet"):
        table = parquet.ParquetFile(seekable(file))
        stored = table.schema_arrow.names
    names = [*stored, *(name for name in partition if name not in stored)]
    columns = find_columns(names, roles, options)
    used = {i: names[i] for i in columns.used}

    def records() -> Iterator[Record]:
        wanted = [name for name in used.values() if name in stored]
        with expecting("Parquet"):
            batches = table.iter_batches(BATCH_ROWS, columns=wanted, use_threads=False)
            rows = ({**partition, **row} for batch in batches for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield columns.record(number, {i: row[name] for i, name in used.items()})

    label_names = {}
    with suppress(KeyError, TypeError, ValueError):
        features = json.loads(table.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        (position,) = columns.positions["label"]
        label_names = class_label_names(features[names[position]])
    return columns.parsed("parquet", records(), "row", label_names=label_names)


def class_label_names(feature: Any) -> dict[str, str]:
    """The names of a Hugging Face ClassLabel, or of a list of them, as an object or as JSON."""
    if isinstance(feature, list):
        return class_label_names(feature[0]) if feature else {}
    about = feature if isinstance(feature, dict) else getattr(feature, "__dict__", {})
    if "feature" in about:
        return class_label_names(about["feature"])
    names = about.get("names") or getattr(feature, "names", None) or ()
    return {str(number): str(name) for number, name in enumerate(names)}
