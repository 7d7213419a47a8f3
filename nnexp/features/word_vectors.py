"""Pretrained vectors for a vocabulary's words."""

import gzip
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnexp.arrays import Array
from nnexp.errors import NnexpError
from nnexp.features.sources import refuse_missing_file


def load_word_vectors(source: str, words: Sequence[str]) -> dict[str, Array]:
    """The vectors of those words that the source knows, as they are or else in lower case."""
    refuse_missing_file(source)
    if Path(source).is_file():
        known = _read_text_file(Path(source), {*words, *map(str.lower, words)})
        vectors = {w: v for w in words if (v := known.get(w, known.get(w.lower()))) is not None}
    else:
        from nnexp.features.huggingface import word_vectors

        vectors = word_vectors(source, words)
    if not vectors:
        raise NnexpError(f"{source} has a vector for none of the training words.")
    return vectors


def _read_text_file(path: Path, wanted: set[str]) -> dict[str, Array]:
    """GloVe's format, or word2vec's, which adds a first line with the count and the width."""
    vectors: dict[str, Array] = {}
    width = 0
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(filter(str.strip, lines), start=1):
                if number == 1:
                    first = line.split()
                    is_header = len(first) == 2 and all(map(str.isdecimal, first))
                    width = int(first[1]) if is_header else len(first) - 1
                    if is_header:
                        continue
                if number == 1 or line.split(maxsplit=1)[0] in wanted:
                    word, vector = _parse(line, width, f"{path}, entry {number}")
                    vectors.setdefault(word, vector)
    except (UnicodeDecodeError, OSError, EOFError) as error:
        raise NnexpError(
            f"{path} is not UTF-8 text ({error}). Save the vectors in GloVe's or word2vec's "
            "text format."
        ) from error
    return vectors


def _parse(line: str, width: int, place: str) -> tuple[str, Array]:
    # Some of GloVe's own words hold spaces, so count from the right.
    word, *numbers = line.strip().rsplit(maxsplit=width)
    try:
        vector = np.array(numbers, np.float32)
    except ValueError:
        vector = np.empty(0, np.float32)
    if not width or len(vector) != width or not np.isfinite(vector).all():
        raise NnexpError(
            f"{place}: expected a word and {width or 'its'} numbers between spaces, "
            f"found {line.strip()[:60]!r}."
        )
    return word, vector
