"""Texts that are already in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

from nnexp.errors import NnexpError


def as_texts(given: Any, columns: Mapping[str, Any], *, pairs: bool) -> Sequence[str]:
    """A text for each item or row of `given`. A tuple of texts is returned as it is."""
    if isinstance(given, str):
        raise NnexpError("Give a list of texts, such as [text].")
    return given if isinstance(given, tuple) else list(given)
