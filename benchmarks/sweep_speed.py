"""Whole sweep commands, each on a new store, against a plain script that may use every core too."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.common import corpus, report, seconds
from nnexp.tracking import local
from nnexp.tracking.store import Store

SWEEP = ["-m", "nnexp", "sweep", "baselines"]
PLAIN = [str(Path(__file__).with_name("plain_script.py")), "-m"]
LINEAR = "perceptron,svm,logreg"


@contextmanager
def new_folder() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


def start(folder: Path, *arguments: str) -> psutil.Popen:
    store = {"MLFLOW_TRACKING_URI": local.uri_of(folder / "mlflow.db")}
    with (folder / "log").open("w") as log:
        command = [sys.executable, *arguments]
        return psutil.Popen(
            command, cwd=folder, env=os.environ | store, stdout=log, stderr=subprocess.STDOUT
        )


def timed(folder: Path, *arguments: str) -> float:
    def run() -> None:
        assert start(folder, *arguments).wait() == 0, (folder / "log").read_text()

    return seconds(run)


def against_plain(what: str, models: str, seeds: int, target: float, *own: str) -> None:
    data, axes = corpus(), [f"model={models}", f"seed=range({seeds})"]
    with new_folder() as folder:
        ours = timed(folder, *SWEEP, "data=titles_en", *axes, *own)
    with new_folder() as folder:
        splits = {"train": data.train, "dev": data.dev, "test": data.test}
        written = {name: [split.texts, split.labels] for name, split in splits.items() if split}
        (folder / "splits.json").write_text(json.dumps(written))
        report(what, ours, timed(folder, *PLAIN, *(f"+{axis}" for axis in axes)), target)


def resuming() -> None:
    command = [*SWEEP, "data=titles_en", f"model={LINEAR},mlp", "seed=range(25)"]
    with new_folder() as folder:
        first = timed(folder, *command)
        report(
            "100 finished jobs again, against their first time", timed(folder, *command), first, 5
        )


def flatness() -> None:
    with new_folder() as folder:
        sweep, memory = start(folder, *SWEEP, "model=svm", "seed=range(1000)"), {}
        while sweep.poll() is None:
            with suppress(psutil.Error):
                processes = [sweep, *sweep.children(recursive=True)]
                memory[time.time()] = sum(process.memory_info().rss for process in processes)
            time.sleep(0.5)
        runs = Store.open(local.uri_of(folder / "mlflow.db")).runs(["baselines"])
    starts = sorted(run.started / 1000 for run in runs if run.finished)
    assert len(starts) == 1000
    # The first jobs also import scikit-learn, which would flatter the later ones.
    for name, hundred in ("first", starts[4:104]), ("last", starts[-100:]):
        used = max(size for when, size in memory.items() if hundred[0] <= when <= hundred[-1])
        each = 1000 * (hundred[-1] - hundred[0]) / 99
        print(f"1,000 jobs, {name} hundred: {each:.0f} ms a job, {used / 1e6:.0f} MB in all")


def main() -> None:
    with new_folder() as folder:
        timed(folder, *SWEEP, "model=mlp", "seed=0")  # fills numba's cache, as any first use does
    against_plain("30 linear runs", LINEAR, 10, 2)
    against_plain("20 MLP runs", "mlp", 20, 10, "model.epochs=5")
    resuming()
    flatness()


if __name__ == "__main__":
    main()
