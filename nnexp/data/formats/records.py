"""What every parser yields."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nnexp.data.examples import Label
from nnexp.data.options import Role


class Record(NamedTuple):
    """One example as the file has it. A value that the file lacks is empty."""

    number: int
    text: str = ""
    label: Label = ""
    pair: str = ""
    split: str = ""
    metadata: Mapping[str, str] = {}  # by role, as `Examples.metadata` has them
    scores: tuple[tuple[str, str], ...] = ()  # by class

    @property
    def is_blank(self) -> bool:
        cells = [self.text, self.pair, self.split, *self.metadata.values()]
        return not self.label and not "".join(cells).strip()


@dataclass(frozen=True)
class Parsed:
    """A file's records and what their numbers count.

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
