"""The row that `nnexp sweep strong` selects on dev, against fastText tuned for as long.

Run the sweeps first, then this in the same folder. fastText gets bigrams, the same splits, the
same tokenizer, and a random search on dev that lasts as long as the sweep's runs did together.
"""

import math
import multiprocessing
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from nnexp.evaluation.metrics import Confusion

from benchmarks.fasttext_peer import train_and_predict, write_training_file
from nnexp.data.examples import Dataset, Examples
from nnexp.data.loading import load_dataset
from nnexp.data.settings import DataSettings
from nnexp.evaluation.one_label import LabelPredictions
from nnexp.evaluation.uncertainty import Fold, paired_p_value
from nnexp.features.tokens import Tokenizer
from nnexp.grouping import group_by
from nnexp.runs.selection import best_of_each_fold, mean_of, without_reruns
from nnexp.tracking.run import Artifact, Run
from nnexp.tracking.store import Store

# Forked from a server that has imported everything, a new process costs fastText no time.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([m for m in sys.modules if m.startswith(("nnexp", "benchmarks"))])

# The search starts here, so that a short one is no worse on dev than no search at all.
USUAL_OPTIONS = {"wordNgrams": 2, "bucket": 500_000, "lr": 0.5, "epoch": 25}


def random_options(rng: random.Random) -> dict[str, Any]:
    shortest, longest = rng.choice([(0, 0), (0, 0), (0, 0), (3, 5)])
    return USUAL_OPTIONS | {
        "lr": math.exp(rng.uniform(math.log(0.05), math.log(1.5))),
        "epoch": rng.choice([3, 5, 10, 25, 50]),
        "dim": rng.choice([10, 30, 100]),
        "minCount": rng.choice([1, 2]),
        "minn": shortest,
        "maxn": longest,
    }


def tokenized(examples: Examples, lowercase: bool) -> Examples:
    tokenize = Tokenizer("words", lowercase)
    return Examples(tuple(" ".join(tokenize(text)) for text in examples.texts), examples.labels)


def tuned_fasttext(data: Dataset, budget: float, seeds: list[int]) -> tuple[Fold, int]:
    """The best setting's test results, and how many settings were tried."""
    assert data.dev
    rng, trials = random.Random(0), []
    with TemporaryDirectory() as folder:
        for lowercase in False, True:
            write_training_file(Path(folder, str(lowercase)), tokenized(data.train, lowercase))

        def answers(lowercase: bool, options: dict[str, Any], split: Examples) -> list[str] | None:
            job = Path(folder, str(lowercase)), options, tokenized(split, lowercase).texts
            with PROCESSES.Pool(1) as pool:
                return pool.apply(train_and_predict, job)

        deadline, setting = time.monotonic() + budget, (True, USUAL_OPTIONS)
        while not trials or time.monotonic() < deadline:
            if predicted := answers(*setting, data.dev):
                trials.append((Confusion(data.dev.labels, predicted).accuracy, setting))
            setting = rng.random() < 0.5, random_options(rng)
        _, (lowercase, options) = max(trials, key=lambda trial: trial[0])
        by_seed = {seed: answers(lowercase, options | {"seed": seed}, data.test) for seed in seeds}
    test = data.test
    graded = {s: LabelPredictions(test.texts, test.labels, a, ()) for s, a in by_seed.items() if a}
    scores = {seed: predictions.scores()["accuracy"] for seed, predictions in graded.items()}
    return Fold.of("accuracy", scores, graded.values()), len(trials)


def compare(store: Store, runs: list[Run]) -> float:
    rows = [
        best_of_each_fold(own, "accuracy") for own in group_by(runs, lambda r: r.model).values()
    ]
    chosen = max(rows, key=lambda row: mean_of(row, "dev/accuracy") or 0)
    infos = [store.client.get_run(run.id).info for run in runs]
    budget = sum(info.end_time - info.start_time for info in infos) / 1000
    folds = list(group_by(chosen, lambda run: run.fold).values())
    ours, theirs, tried = [], [], 0
    for own in folds:
        data = load_dataset(DataSettings(**store.read_json(own[0], Artifact.CONFIG)["data"]))
        scores = {run.seed: run.metrics["test/accuracy"] for run in own}
        ours.append(Fold.of("accuracy", scores, (store.predictions(run, "test") for run in own)))
        peer, trials = tuned_fasttext(data, budget / len(folds), list(scores))
        theirs.append(peer)
        tried += trials
    a, b = (100 * fmean(fold.score for fold in side) for side in (ours, theirs))
    cells = [runs[0].data, chosen[0].model, f"{a:.1f}", f"{b:.1f}", f"{a - b:+.1f}"]
    cells += [f"{paired_p_value(ours, theirs):.3f}", f"{budget:.0f}", str(tried)]
    print("|", " | ".join(cells), "|", flush=True)
    return a - b


def main() -> None:
    store = Store.open()
    by_data = group_by(without_reruns(store.runs(["strong"])), lambda run: run.fingerprint)
    print("| data | chosen on dev | nnexp | fastText | gap | p | core-seconds | fastText trials |")
    print("|---" * 8 + "|")
    with ThreadPoolExecutor(2) as pool:
        gaps = list(pool.map(lambda runs: compare(store, runs), reversed(by_data.values())))
    print(f"\nMean gap: {fmean(gaps):+.2f} points (target +1.5)")


if __name__ == "__main__":
    main()
