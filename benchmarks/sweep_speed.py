"""Whole sweep commands, each on a new store, against a plain script that may use every core too."""

import json
import os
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
# Fills numba's cache and keeps an empty store, as any first use does.
WARM_UP = [*SWEEP, "model=mlp", "seed=0"]
LINEAR = "perceptron,svm,logreg"


@contextmanager
def new_folder() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


def start(folder: Path, *arguments: str) -> psutil.Popen:
    variables = os.environ | {"MLFLOW_TRACKING_URI": local.uri_of(folder / "mlflow.db")}
    with (folder / "log").open("w") as log:
        command = [sys.executable, *arguments]
        return psutil.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log)


def timed(folder: Path, *arguments: str) -> float:
    def run() -> None:
        assert start(folder, *arguments).wait() == 0, (folder / "log").read_text()

    return seconds(run)


def against_plain(what: str, target: float | None, ours: list[str], plain: list[str]) -> None:
    data = corpus()
    with new_folder() as folder:
        our_time = timed(folder, *SWEEP, "data=titles_en", *ours)
    with new_folder() as folder:
        splits = {"train": data.train, "dev": data.dev, "test": data.test}
        written = {name: [split.texts, split.labels] for name, split in splits.items() if split}
        (folder / "splits.json").write_text(json.dumps(written))
        report(what, our_time, timed(folder, *PLAIN, *(f"+{axis}" for axis in plain)), target)


def against_the_plain_script() -> None:
    linear = [f"model={LINEAR}", "seed=range(10)"]
    against_plain("30 linear runs", 6, linear, linear)
    distinct, values = (
        ["model=svm,logreg", "seed=0"],
        ",".join(f"{1.5**i / 50:.3g}" for i in range(15)),
    )
    against_plain(
        "30 distinct settings", None, [*distinct, f"model.C={values}"], [*distinct, f"C={values}"]
    )
    nets = ["model=mlp", "seed=range(20)"]
    against_plain("20 MLP runs", 15, [*nets, "model.epochs=5"], nets)


def resuming() -> None:
    command = [*SWEEP, "data=titles_en", f"model={LINEAR},mlp", "seed=range(25)"]
    with new_folder() as folder:
        first = timed(folder, *command)
        report(
            "100 finished jobs again, against their first time",
            timed(folder, *command),
            first,
            None,
        )


def flatness() -> None:
    with new_folder() as folder:
        sweep, memory = start(folder, *SWEEP, "model=perceptron", "seed=range(1000)"), {}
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
    """The arguments, if any, name the parts to run."""
    with new_folder() as folder:
        timed(folder, *WARM_UP)
    for part in against_the_plain_script, resuming, flatness:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()


if __name__ == "__main__":
    main()
