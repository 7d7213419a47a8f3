"""The row that `nnexp sweep strong` recommends, against fastText at its usual settings.

Run the sweeps first, then this in the same folder. fastText gets the same tokens, seeds and
training examples: train, and dev too wherever nnexp learnt from it.
"""

import multiprocessing
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.fasttext_peer import (
    USUAL_OPTIONS,
    tokenized,
    train_and_predict,
    write_training_file,
)
from nnexp.data.loading import load_dataset
from nnexp.data.settings import DataSettings
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.uncertainty import Fold
from nnexp.runs.scores import p_value_between, read_folds
from nnexp.tables.cell import Cell
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tracking.run import Artifact, Run
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by

# Forked from a server that has imported everything, a new process starts at once.
PROCESSES = multiprocessing.get_context("forkserver")


def fasttext_on(store: Store, runs: Sequence[Run], metric: Metric) -> Fold:
    """Its test results on the data of these runs, which differ only in their seed."""
    data = load_dataset(
        DataSettings(**store.read_json(runs[0], Artifact.CONFIG)["data"]), runs[0].task
    )
    train = data.train + data.dev if data.dev and runs[0].is_refitted else data.train
    test, graded = tokenized(data.test), {}
    with TemporaryDirectory() as folder, PROCESSES.Pool(1, maxtasksperchild=1) as pool:
        write_training_file(file := Path(folder, "train.txt"), tokenized(train))
        for run in runs:
            options = USUAL_OPTIONS | {"seed": run.seed}
            if said := pool.apply(train_and_predict, (file, options, test.texts)):
                graded[run.seed] = LabelPredictions(test.texts, test.labels, said, ())
    scores = {seed: metric.value(predictions) for seed, predictions in graded.items()}
    return Fold.of(metric, scores, graded.values())


def compare(store: Store, cell: Cell) -> float:
    """Prints a row of the table, and returns nnexp's lead."""
    metric, folds = cell.metric, group_by(cell.runs, lambda run: run.fold)
    peer = {fold: fasttext_on(store, runs, metric) for fold, runs in folds.items()}
    p_value = p_value_between(read_folds(store, cell.runs, "test", metric), peer)
    ours, theirs = 100 * cell.mean, 100 * fmean(fold.score for fold in peer.values())
    names = [cell.place.data, metric.title, cell.runs[0].model]
    figures = [f"{ours:.1f}", f"{theirs:.1f}", f"{ours - theirs:+.1f}", f"{p_value:.3f}"]
    print("|", " | ".join(names + figures), "|", flush=True)
    return ours - theirs


def is_for_fasttext(store: Store, run: Run) -> bool:
    """Its usual settings are for one text with one label."""
    data = store.read_json(run, Artifact.CONFIG)["data"]
    return not (data.get("multi_label") or data.get("pair_column"))


def main() -> None:
    PROCESSES.set_forkserver_preload(["benchmarks.fasttext_peer", "nnexp.tables.table"])
    store = Store.open()
    cells = read_table(store, ["strong"], TableShape()).cells
    cells = [cell for cell in cells if cell.recommended and is_for_fasttext(store, cell.runs[0])]
    print("| data | metric | recommended | nnexp | fastText | lead | p |")
    print("|---" * 7 + "|")
    leads = [compare(store, cell) for cell in cells]
    print(f"\nMean lead: {fmean(leads):+.2f} points")


if __name__ == "__main__":
    main()
