"""What the recommended row loses against dev's leader, over many cuts of four training sets.

Run it in an empty folder, with the sweeps to try as arguments. No corpus's test split is read.
"""

import json
import random
import sys
from pathlib import Path
from statistics import fmean, stdev

import nnexp
from benchmarks.common import corpus
from nnexp.cli.main import run_command

# Half of each sample is cut for test, and a tenth of the rest for dev.
SAMPLES = {"trec": 2000, "tweet_emotion": 2000, "titles_en": 3000, "sst2": 5000}
CUTS = 8


def write_sample(name: str, size: int) -> Path:
    train = corpus(name).train
    rows = random.Random(0).sample(list(zip(train.texts, train.labels, strict=True)), size)
    file = Path(f"{name}.jsonl")
    file.write_text("".join(json.dumps({"text": x, "label": y}) + "\n" for x, y in rows))
    return file


def points_lost(sweep: str) -> list[tuple[float, float]]:
    """For each cut: how far the recommended row, and dev's leader, are behind the best on test."""
    files = ",".join(str(write_sample(name, size)) for name, size in SAMPLES.items())
    data = ["data=files", f"data.train={files}", "data.test_fraction=0.5"]
    run_command(["sweep", sweep, *data, f"data.split_seed=range({CUTS})", "seed=0,1"])
    return [
        tuple(
            100 * (cells["mean"].max() - cells["mean"][cells[mark]].mean())
            for mark in ("recommended", "best_on_dev")
        )
        for _, cells in nnexp.table(sweep).groupby("fingerprint")
    ]


def main() -> None:
    found = {sweep: points_lost(sweep) for sweep in sys.argv[1:] or ["baselines", "strong"]}
    for sweep, losses in found.items():
        ours, leaders = map(fmean, zip(*losses, strict=True))
        error = stdev(a - b for a, b in losses) / len(losses) ** 0.5
        print(
            f"{sweep}, {len(losses)} cuts: the recommended row loses {ours:.2f} points and dev's "
            f"leader {leaders:.2f} (standard error of the difference {error:.2f})"
        )


if __name__ == "__main__":
    main()
