"""These options are all that a user can say about how to read a file."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from nnexp.data.examples import METADATA
from nnexp.data.labels import LabelRules
from nnexp.errors import NnexpError, how_to_set, suggest
from nnexp.utils.wording import quote

Format = Literal[
    "labeled",
    "csv",
    "tsv",
    "jsonl",
    "json",
    "parquet",
    "arrow",
    "xlsx",
    "fasttext",
    "pipes",
    "folder",
    "trees",
    "trec",
    "text",
]
FORMATS: tuple[str, ...] = get_args(Format)

Role = str
Roles = tuple[Role, ...]
ROLES: Roles = ("text", "label", "pair", *METADATA, "split")
"""A column of a table may play one of these roles, and `data.ROLE_column` names it."""

Names = str | tuple[str, ...]

NO_QUOTES = "none"
_BY_NAME = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_LISTED_NAME = re.compile(r"""\s*(?:"(.*?)"|'(.*?)'|([^,]*?))\s*,""", re.DOTALL)


@dataclass(frozen=True)
class ReadOptions:
    """These say how to read a file, mostly as the `data.*` keys of the same names do.

    Where a value is None, the file's name or its first lines decide. `remembered` has further
    `ROLE_column` keys, such as a model's from training, which count only in a file that has those
    columns.
    """

    format: str | None = None
    encoding: str = "utf-8"
    text_column: Names | None = None
    label_column: Names | None = None
    group_column: str | None = None
    pair_column: str | None = None
    id_column: str | None = None
    slice_column: str | None = None
    split_column: str | None = None
    time_column: str | None = None
    feature_columns: tuple[str, ...] = ()
    columns: tuple[str, ...] | None = None
    delimiter: str | None = None
    quote_char: str | None = None
    labels: str | None = None  # a file of them, line for line with the texts
    label_names: str | None = None
    task: LabelRules = field(default_factory=LabelRules, compare=False)
    label_separator: str | None = None
    kept_columns: tuple[str, ...] = ()  # whose cells are passed on as they are
    notes_labels: bool = False  # where there are any, though none is needed
    are_answers: bool = False  # a system's, which may come with class scores
    remembered: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise NnexpError(f"There is no format {self.format!r}. {suggest(self.format, FORMATS)}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            raise NnexpError(
                f"There is no encoding {self.encoding!r}. "
                f"Give one such as utf-8, utf-16 or cp1252: {how_to_set('encoding', 'NAME')}."
            ) from None
        for option in "delimiter", "label_separator":
            if typed := getattr(self, option):
                object.__setattr__(self, option, _BY_NAME.get(typed.lower(), typed))
        if len(self.quote) > 1:
            raise NnexpError(
                f"A quote is one character, not {quote(self.quote)}. "
                f"Where quotes are text, use {how_to_set('quote_char', NO_QUOTES)}."
            )
        if self.delimiter and {*self.delimiter} & {"\n", "\r", self.quote}:
            raise NnexpError("The delimiter can be neither a line end nor the quote character.")
        if self.label_separator and not self.task.has_label_sets:
            raise NnexpError(f"A label separator needs {how_to_set('multi_label', 'true')}.")

    @property
    def quote(self) -> str:
        """The quote character, or "" where quotes are text."""
        if self.quote_char is None:
            return '"'
        return "" if self.quote_char.lower() == NO_QUOTES else self.quote_char

    @property
    def pairs(self) -> bool:
        return bool(self.pair_column or self.remembered.get("pair_column"))

    def column(self, role: Role) -> Names | None:
        return getattr(self, f"{role}_column")

    def roles(self, *, labelled: bool) -> Roles:
        """Return the roles to look for: the text, any label, and those whose column is named."""
        roles = ["text", "label"] if labelled else ["text"]
        for role in "pair", *METADATA, "split":
            if self.column(role) or self.remembered.get(f"{role}_column"):
                roles.append(role)
        return tuple(roles)


DEFAULT_OPTIONS = ReadOptions()


def name_list(typed: str) -> tuple[str, ...]:
    """Return the names in `a,b` or `[a, b]`. A name in quotes may hold commas."""
    names = typed.removeprefix("[").removesuffix("]")
    return tuple("".join(groups) for groups in _LISTED_NAME.findall(names + ","))


def typed_list(names: Iterable[str]) -> str:
    """Return the names as a user would type them, so that `name_list` reads them back."""
    typed = [f'"{name}"' if "," in name else name for name in names]
    return f"[{','.join(typed)}]"
