"""fastText as a peer. Call each training in a process of its own: repeats can end in NaN."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import fasttext

from benchmarks.common import seconds
from nnexp.data.examples import Examples
from nnexp.features.tokens import Tokenizer

USUAL_OPTIONS = {"wordNgrams": 2, "lr": 0.5, "epoch": 25}


def tokenized(examples: Examples) -> Examples:
    tokenize = Tokenizer("words", lowercase=True)
    return Examples(tuple(" ".join(tokenize(text)) for text in examples.texts), examples.labels)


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


def save_quantized(file: Path, options: dict[str, Any], model_file: Path) -> None:
    """Train, and then keep the 100,000 largest vectors, train those again and quantize them."""
    model = _train(file, options)
    model.quantize(str(file), qnorm=True, retrain=True, cutoff=100_000, thread=1, verbose=0)
    model.save_model(str(model_file))


def _train(file: Path, options: dict[str, Any]) -> Any:
    return fasttext.train_supervised(str(file), thread=1, verbose=0, **options)
