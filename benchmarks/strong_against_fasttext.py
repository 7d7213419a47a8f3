"""The row that `nnexp sweep strong` recommends, against fastText's autotune, with seed 0.

fastText gets the same tokens and splits, and at least the processor time that the sweep took.
Like nnexp, it then learns again from train and dev.

Usage: python -m benchmarks.strong_against_fasttext [NEW_FOLDER_FOR_THE_STORES [DATA ...]]
"""

import math
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.common import corpus, processor_seconds
from benchmarks.fasttext_peer import (
    USUAL_OPTIONS,
    autotune,
    tokenized,
    train_and_predict,
    write_training_file,
)
from nnexp.data.examples import Examples
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.uncertainty import Fold
from nnexp.runs.scores import p_value_between, read_folds
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tracking import local
from nnexp.tracking.store import Store

CORPORA = [
    "banking77",
    "clinc150",
    "sst2",
    "sst5",
    "titles_en",
    "trec",
    "tweet_emotion",
    "tweet_irony",
]
# Forked from a server that has imported everything, a new process starts at once.
PROCESSES = multiprocessing.get_context("forkserver")


def in_fork(function: Callable[..., Any], *arguments: Any) -> Any:
    with PROCESSES.Pool(1) as pool:
        return pool.apply(function, arguments)


def sweep_strong(name: str, folder: Path) -> tuple[Store, float]:
    """Returns the sweep's store, and the processor time of all its processes."""
    folder.mkdir(parents=True)  # In an old store, the sweep would have nothing to do.
    uri = local.uri_of(folder / "mlflow.db")
    command = [sys.executable, "-m", "nnexp", "sweep", "strong", f"data={name}", "seed=0"]
    variables = os.environ | {"MLFLOW_TRACKING_URI": uri}
    with (folder / "log").open("w") as log:
        spent = processor_seconds(
            lambda: subprocess.run(command, env=variables, stdout=log, stderr=log, check=True)
        )
    return Store.open(uri), spent


def search(train: Path, dev: Path, metric: Metric, budget: float) -> tuple[dict[str, Any], float]:
    """Gives autotune a quarter more than the budget. If it got too little, it starts again."""
    # autotune knows one label's F1, and micro-F1, which is accuracy. It has no macro-F1.
    goal = metric.name.replace("f1:", "f1:__label__") if metric.name.startswith("f1:") else "f1"
    slowness = max(1, os.getloadavg()[0] / (os.cpu_count() or 1))
    duration = 2 * budget * slowness
    while True:
        options, spent = in_fork(autotune, train, dev, goal, math.ceil(duration), 1.25 * budget)
        if spent >= budget:
            return options, spent
        duration *= 2 * budget / spent


def predictions(file: Path, options: dict[str, Any], split: Examples) -> LabelPredictions | None:
    said = in_fork(train_and_predict, file, options, split.texts)
    return LabelPredictions(split.texts, split.labels, said, ()) if said else None


def fasttext_on(name: str, folder: Path, metric: Metric, budget: float) -> tuple[Fold, float]:
    """Returns its test results, and the processor time of its search."""
    data = corpus(name)
    assert data.dev
    train, dev, both = (folder / f"{split}.txt" for split in ("train", "dev", "both"))
    for file, examples in {train: data.train, dev: data.dev, both: data.train + data.dev}.items():
        write_training_file(file, tokenized(examples))
    tuned, spent = search(train, dev, metric, budget)

    def dev_score(options: dict[str, Any]) -> float:
        on_dev = predictions(train, options, tokenized(data.dev))
        score = metric.value(on_dev) if on_dev else 0.0
        print(f"{name}: {100 * score:.1f} on dev with {options}", file=sys.stderr)
        return score

    # A short search may not find settings as good as the usual ones, which any user would try.
    best, test = max(tuned, USUAL_OPTIONS, key=dev_score), tokenized(data.test)
    on_test = predictions(both, best, test)
    assert on_test, f"fastText diverged on {name} with {best}."
    return Fold.of(metric, {0: metric.value(on_test)}, [on_test]), spent


def compare(name: str, folder: Path) -> float:
    """Prints a row of the table, and returns nnexp's lead."""
    store, our_time = sweep_strong(name, folder)
    cell = next(c for c in read_table(store, ["strong"], TableShape()).cells if c.recommended)
    peer, peer_time = fasttext_on(name, folder, cell.metric, our_time)
    our_folds = read_folds(store, cell.runs, "test", cell.metric)
    p_value = p_value_between(our_folds, dict.fromkeys(our_folds, peer))
    ours, theirs = 100 * cell.mean, 100 * peer.score
    names = [name, cell.metric.title, cell.runs[0].model]
    scores = [f"{ours:.1f} ({our_time:.0f} s)", f"{theirs:.1f} ({peer_time:.0f} s)"]
    print("|", " | ".join([*names, *scores, f"{ours - theirs:+.1f}", f"{p_value:.3f}"]), "|")
    return ours - theirs


def main(folder: str, *names: str) -> None:
    PROCESSES.set_forkserver_preload(["benchmarks.fasttext_peer", "nnexp.tables.table"])
    print("| data | metric | recommended | nnexp | fastText | lead | p |")
    print("|---" * 7 + "|")
    leads = [compare(name, Path(folder, name).resolve()) for name in names or CORPORA]
    print(f"\nMean lead: {fmean(leads):+.2f} points")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(*sys.argv[1:] or [temporary])
