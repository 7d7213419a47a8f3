"""This module reads pretrained word vectors, from a text file or from an encoder's token table."""

import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from nnexp.errors import NnexpError
from nnexp.utils.arrays import Array
from nnexp.utils.wording import quote

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def load_word_vectors(source: str, words: Sequence[str]) -> dict[str, Array]:
    """Return the vectors of the words that the source knows, as they are or else in lower case."""
    if Path(source).is_file():
        known = _read_text_file(Path(source), {*words, *map(str.lower, words)})
        entries = {word: word if word in known else word.lower() for word in words}
        vectors = {word: known[entry] for word, entry in entries.items() if entry in known}
    else:
        from nnexp.features.huggingface import word_vectors

        vectors = word_vectors(source, words)
    if not vectors:
        raise NnexpError(f"{source} has a vector for none of the training words.")
    return vectors


def _read_text_file(path: Path, wanted: set[str]) -> dict[str, Array]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as lines:
            # Other white space, such as a no-break space, can be a word.
            rows = (line.replace("\t", " ").strip(" \n") for line in lines)
            return _read_rows((row for row in rows if row), wanted)
    except UnicodeDecodeError as error:
        raise NnexpError(
            f"{path} is not UTF-8 text. Save the vectors in GloVe's or word2vec's text format."
        ) from error
    except (OSError, EOFError, zlib.error, ValueError) as error:
        raise NnexpError(f"Cannot read the vectors in {path}: {error}") from error


def _read_rows(rows: Iterator[str], wanted: set[str]) -> dict[str, Array]:
    """Read GloVe's format, or word2vec's, which adds a first line with the count and width."""
    first = next(rows, "")
    if not first:
        raise ValueError("the file is empty.")
    header = re.fullmatch(r"(?P<count>\d+) +(?P<width>\d+)", first)
    if header:
        width = int(header["width"])
    else:
        width = len(first.split()) - 1
        rows = chain([first], rows)
    vectors: dict[str, Array] = {}
    count = 0
    for count, row in enumerate(rows, start=1):
        # The first row is always parsed, to check the file's format.
        if count == 1 or row.partition(" ")[0] in wanted:
            word, vector = _parse(row, width, count)
            vectors.setdefault(word, vector)
    if header and count != int(header["count"]):
        raise ValueError(f"its first line promises {header['count']} of them, but it has {count}.")
    return vectors


def _parse(row: str, width: int, entry: int) -> tuple[str, Array]:
    # Some of GloVe's own words hold spaces, so count from the right.
    fields = re.split(" +", row)
    word, numbers = fields[:-width], fields[-width:]
    has_more_numbers = len(word) > 1 and _NUMBER.fullmatch(word[-1])
    if not word or has_more_numbers or not all(map(_NUMBER.fullmatch, numbers)):
        raise ValueError(f"entry {entry}: expected a word and {width} numbers, found {quote(row)}.")
    return " ".join(word), np.array(numbers, np.float32)
