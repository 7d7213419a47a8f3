"""fastText as a peer. Call each training in a process of its own: repeats can end in NaN."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import fasttext

from benchmarks.common import seconds
from nnexp.data.examples import Examples


def write_training_file(file: Path, train: Examples) -> None:
    """Shuffled, since fastText reads in file order and fails on a corpus sorted by label."""
    pairs = list(zip(train.labels, train.texts, strict=True))
    random.Random(0).shuffle(pairs)
    file.write_text("".join(f"__label__{y} {x}\n" for y, x in pairs), encoding="utf-8")


def training_seconds(file: Path, width: int, epochs: int) -> float:
    return seconds(lambda: _train(file, {"dim": width, "epoch": epochs}))


def train_and_predict(
    file: Path, options: dict[str, Any], texts: Sequence[str]
) -> list[str] | None:
    try:
        labels, _ = _train(file, options).predict(list(texts))
    except RuntimeError:  # it diverged
        return None
    return [best[0].removeprefix("__label__") for best in labels]


def _train(file: Path, options: dict[str, Any]) -> Any:
    return fasttext.train_supervised(str(file), thread=1, verbose=0, **options)
