"""Processor time and disk as the rows and the classes grow. Arguments name the parts to run."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from string import ascii_lowercase
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.common import in_new_process, report
from nnexp.config.composer import single_config
from nnexp.data.examples import Examples
from nnexp.tracking import local

VOCABULARY, FILLERS, CUES, NOISE = 30_000, 10, 4, 0.15


def made_up(rows: int, classes: int) -> Examples:
    """Each text has ten words by Zipf's law, and two that mostly point to its class."""
    rng = np.random.default_rng(0)
    letters = list(ascii_lowercase)
    words = np.array(["".join(rng.choice(letters, n)) for n in rng.integers(3, 9, VOCABULARY)])
    frequency = 1 / np.arange(1, VOCABULARY + 1)
    fillers = rng.choice(words, (rows, FILLERS), p=frequency / frequency.sum())
    labels = np.arange(rows) % classes
    hinted = np.where(rng.random(rows) < NOISE, rng.integers(classes, size=rows), labels)
    cues = rng.permuted(rng.choice(words, (classes, CUES))[hinted], axis=1)[:, :2]
    texts = rng.permuted(np.hstack([fillers, cues]), axis=1).tolist()
    return Examples(tuple(map(" ".join, texts)), tuple(f"class{label}" for label in labels))


def fit_seconds(rows: int, classes: int, *overrides: str) -> float:
    """Time features and fitting. Run it in a new process, since one keeps its fitted features."""
    model, train = single_config(list(overrides)).model.build(0), made_up(rows, classes)
    loose = single_config([*overrides, "model.tol=1"]).model.build(0)
    loose.fit(train.take(range(100)))  # loads what is imported or compiled on first use
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(train)
        return time.process_time() - start


def many_rows() -> None:
    for classes in 2, 5, 20:
        small, large = (
            median(in_new_process(fit_seconds, rows, classes, "model=nbsvm") for _ in range(3))
            for rows in (20_000, 200_000)
        )
        print(
            f"nbsvm on {classes} classes, 200,000 rows against 20,000: {large:.3g} s against",
            f"{small:.3g} s = {large / small:.1f}× {verdict(large / small, 11)}",
            flush=True,
        )


def many_classes() -> None:
    overrides = "model=svm", "model/features=words_chars", "model.tol=0.3"
    ours = in_new_process(fit_seconds, 10_000, 1000, *overrides)
    model, train = single_config(list(overrides)).model.build(0), made_up(10_000, 1000)
    start = time.process_time()
    peer = LinearSVC(C=model.settings.C, tol=model.settings.tol, dual=True)
    peer.fit(model.fit_features(train.inputs), train.labels)
    report("svm on 1,000 classes, against LinearSVC", ours, time.process_time() - start, None)


def strong_on_many_classes() -> None:
    train = made_up(10_000, 1000)
    with TemporaryDirectory() as folder:
        file = Path(folder, "train.csv")
        with file.open("w", newline="") as stream:
            rows = zip(train.texts, train.labels, strict=True)
            csv.writer(stream).writerows([("text", "label"), *rows])
        seconds, megabytes, largest = strong("data=files", f"data.train={file}", "seed=0")
    print(
        f"strong on 10,000 rows of 1,000 classes: {seconds:.0f} s, {megabytes:.0f} MB of store;",
        f"the ensemble has {largest:.0f} MB {verdict(largest, 240)}",
        flush=True,
    )


def strong_on_titles() -> None:
    _, megabytes, _ = strong("data=titles_en")
    print(f"strong on titles_en: {megabytes:.1f} MB of store {verdict(megabytes, 70)}", flush=True)


def strong(*overrides: str) -> tuple[float, float, float]:
    """Return the sweep's seconds, and the megabytes of its store and of the largest file there."""
    command = [sys.executable, "-m", "nnexp", "sweep", "strong", "--jobs=1", *overrides]
    with TemporaryDirectory() as folder:
        variables = os.environ | {"MLFLOW_TRACKING_URI": local.uri_of(Path(folder, "mlflow.db"))}
        before = os.times()
        subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, check=True)
        after = os.times()
        # A file with several links counts once.
        sizes = {file.stat().st_ino: file.stat().st_size for file in Path(folder).rglob("*")}
    user = after.children_user - before.children_user
    system = after.children_system - before.children_system
    return user + system, sum(sizes.values()) / 1e6, max(sizes.values()) / 1e6


def verdict(value: float, most: float) -> str:
    return f"(at most {most:g}: {'met' if value <= most else 'MISSED'})"


def main() -> None:
    for part in many_rows, many_classes, strong_on_many_classes, strong_on_titles:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()


if __name__ == "__main__":
    main()
