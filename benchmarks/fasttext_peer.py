"""fastText as a peer. Call each training in a process of its own: repeats can end in NaN."""

import ctypes
import random
import signal
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import fasttext

from benchmarks.common import processor_seconds
from nnexp.data.examples import Examples
from nnexp.features.tokens import Tokenizer

USUAL_OPTIONS = {"wordNgrams": 2, "lr": 0.5, "epoch": 25}
TUNED_OPTIONS = "lr", "epoch", "dim", "wordNgrams", "minn", "maxn", "bucket"
M_MMAP_THRESHOLD, M_PERTURB = -3, -6  # from glibc's malloc.h


def tokenized(examples: Examples) -> Examples:
    tokenize = Tokenizer("words", lowercase=True)
    return Examples(tuple(" ".join(tokenize(text)) for text in examples.texts), examples.labels)


def write_training_file(file: Path, train: Examples) -> None:
    """Shuffled, since fastText reads in file order and fails on a corpus sorted by label."""
    pairs = list(zip(train.labels, train.texts, strict=True))
    random.Random(0).shuffle(pairs)
    file.write_text("".join(f"__label__{y} {x}\n" for y, x in pairs), encoding="utf-8")


def training_seconds(file: Path, width: int, epochs: int) -> float:
    return processor_seconds(lambda: _train(file, {"dim": width, "epoch": epochs}))


def autotune(
    train: Path, dev: Path, metric: str, duration: int, limit: float
) -> tuple[dict[str, Any], float]:
    """Search for `duration` seconds on the wall's clock, or `limit` on the processor's.

    Returns the best options, and the processor time that it took.
    """
    # On one thread, fastText initializes only a tenth of its vectors. The rest must be the zeros of
    # fresh pages, as in a new process, and not what an earlier trial left in memory.
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 64 * 1024)
    start = time.process_time()
    threading.Thread(target=_interrupt_at, args=[start + limit], daemon=True).start()
    search = {
        "autotuneValidationFile": str(dev),
        "autotuneMetric": metric,
        "autotuneDuration": duration,
    }
    model = _train(train, search)
    return {name: getattr(model, name) for name in TUNED_OPTIONS}, time.process_time() - start


def _interrupt_at(processor_time: float) -> None:
    """At an interrupt, autotune ends with its best so far. Its own timer can fail to start."""
    while time.process_time() < processor_time:
        time.sleep(0.1)
    signal.raise_signal(signal.SIGINT)


def train_and_predict(
    file: Path, options: dict[str, Any], texts: Sequence[str]
) -> list[str] | None:
    # This is not timed, so glibc can zero all that it hands out. See `autotune` for why it must.
    ctypes.CDLL(None).mallopt(M_PERTURB, 0xFF)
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
