"""How many randomly changed labels are among as many top suspects of `nnexp check --suspects`.

Each of 5% of the training labels is replaced by a different one of the corpus's labels.
Name the corpora to try, as in `python -m benchmarks.suspects banking77 trec`.
"""

import random
import sys
import time
from statistics import fmean

from nnexp.config.composer import single_config
from nnexp.data.examples import Examples
from nnexp.data.loading import load_dataset
from nnexp.suspects import find_suspects
from nnexp.tasks.task import LabelTask

SHARE_CHANGED = 0.05
SEEDS = range(3)


def share_found(examples: Examples, task: LabelTask, seed: int) -> float:
    generator = random.Random(seed)
    labels, distinct = list(examples.labels), sorted(set(examples.labels))
    changed = set(generator.sample(range(len(labels)), round(SHARE_CHANGED * len(labels))))
    for i in sorted(changed):
        labels[i] = generator.choice([label for label in distinct if label != labels[i]])
    top = find_suspects(examples.with_labels(labels), task)[: len(changed)]
    return sum(suspect.position in changed for suspect in top) / len(changed)


def main() -> None:
    for name in sys.argv[1:] or ["banking77", "trec"]:
        config = single_config([f"data={name}", "model=svm"])
        dataset = load_dataset(config.data, config.task)
        assert isinstance(dataset.task, LabelTask)
        examples = dataset.train + dataset.dev if dataset.dev else dataset.train
        start = time.process_time()
        shares = [share_found(examples, dataset.task, seed) for seed in SEEDS]
        seconds = (time.process_time() - start) / len(SEEDS)
        each = ", ".join(f"{share:.1%}" for share in shares)
        print(f"{name}: {fmean(shares):.1%} ({each}), in {seconds:.0f} s of processor time each")


if __name__ == "__main__":
    main()
