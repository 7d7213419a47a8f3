"""A class's name and its description say what the class is about, even with no example."""

import json
import re

from nnexp.data import corpora
from nnexp.data.cells import MAX_CLASSES, one_line
from nnexp.data.formats.sources import errors_naming, open_text, sources
from nnexp.errors import NnexpError
from nnexp.utils.wording import quote

_FORMATS = 'Write lines of label<TAB>description, or a JSON object: {"label": "description"}.'
# Names such as `0`, `B` and `LABEL_3`, once they are spelt as words.
_MEANINGLESS = re.compile(r"(label|class|category|cluster|group|topic|intent)? ?([a-z]|[\d\W]*)")


def class_text(name: str, description: str = "") -> str:
    """Return the words that a class's name and description give, or "" if they say nothing."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", name)
    words = " ".join(parted.lower().split())
    if _MEANINGLESS.fullmatch(words):
        return description
    return f"{words}: {description}" if description else words


def read_descriptions(file: str, encoding: str) -> dict[str, str]:
    """Read each label's description, which is "" where a line has only the label."""
    path = corpora.locate(file)
    with errors_naming(path), open_text(sources(path)[0], encoding) as pieces:
        text = "".join(pieces)
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            pairs = _json_pairs(text)
        elif path.suffix.lower() == ".csv" and "," in text and "\t" not in text:
            raise NnexpError(f"it has commas and no tabs. {_FORMATS}")
        else:
            pairs = _line_pairs(text)
        descriptions: dict[str, str] = {}
        for label, description in pairs:
            name = one_line(label)
            if not name:
                raise NnexpError(f"{quote(description)} has no label. {_FORMATS}")
            if name in descriptions:
                raise NnexpError(f"it describes {quote(name)} twice. Join the two descriptions.")
            descriptions[name] = one_line(description)
        if not 0 < len(descriptions) <= MAX_CLASSES:
            raise NnexpError(f"it needs from 1 to {MAX_CLASSES:,} labels. {_FORMATS}")
        return descriptions


def _json_pairs(text: str) -> list[tuple[str, str]]:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        raise NnexpError(f"it is not valid JSON. {_FORMATS}") from None
    if not isinstance(values, dict) or not all(isinstance(value, str) for value in values.values()):
        raise NnexpError(f"it does not give each label a text. {_FORMATS}")
    return list(values.items())


def _line_pairs(text: str) -> list[tuple[str, str]]:
    lines = [line for line in text.split("\n") if line.strip()]
    if lines and lines[0].lower().split() == ["label", "description"]:
        del lines[0]
    parts = (line.partition("\t") for line in lines)
    return [(label, description) for label, _, description in parts]
