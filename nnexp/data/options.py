"""What a user can say about how to read a file."""

import io
from dataclasses import dataclass
from typing import Literal, get_args

from nnexp.errors import NnexpError, suggest

Format = Literal[
    "labeled",
    "csv",
    "tsv",
    "jsonl",
    "json",
    "parquet",
    "xlsx",
    "fasttext",
    "pipes",
    "folder",
    "trees",
    "trec",
    "text",
]
FORMATS: tuple[str, ...] = get_args(Format)


@dataclass(frozen=True)
class ReadOptions:
    """Where a value is None, the file's name or its first lines decide."""

    format: str | None = None
    encoding: str = "utf-8"
    text_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise NnexpError(f"There is no format {self.format!r}. {suggest(self.format, FORMATS)}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            raise NnexpError(
                f"There is no encoding {self.encoding!r}. "
                f"Give one such as utf-8, utf-16 or cp1252: {spellings('encoding', 'NAME')}."
            ) from None


def spellings(option: str, value: str) -> str:
    """An option as `train` takes it, and as `check`, `predict` and `grade` do."""
    if option == "group_column":
        return f"data.{option}={value}"
    flag = "input-format" if option == "format" else option.replace("_", "-")
    return f"data.{option}={value} (or --{flag} {value})"
