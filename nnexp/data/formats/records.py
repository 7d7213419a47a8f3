"""What every parser yields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Role = Literal["text", "label", "group"]
Roles = tuple[Role, ...]


class Record(NamedTuple):
    """One example as the file has it. A value that the file lacks is empty."""

    number: int
    text: str = ""
    label: str = ""
    group: str = ""


@dataclass(frozen=True)
class Parsed:
    """A file's records, what their numbers count, and the column that plays each role."""

    format: str
    records: Iterator[Record]
    unit: str = "line"
    columns: dict[Role, str] = field(default_factory=dict)
