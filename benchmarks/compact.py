"""A sweep's recommended model, whole and compact, beside a quantized fastText model.

Give the name of the sweep, or nothing for `strong`.
Each model is timed in a new process, by the processor's clock.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import nnexp
from benchmarks.common import corpus, in_new_process
from benchmarks.fasttext_peer import USUAL_OPTIONS, save_quantized, tokenized, write_training_file
from nnexp.data.examples import Examples
from nnexp.data.loading import Dataset

CORPUS = "banking77"
TEXTS_TIMED = 200

NNEXP = "import nnexp; predict = nnexp.load(sys.argv[1]).predict"
FASTTEXT = """
import fasttext
model = fasttext.load_model(sys.argv[1])
predict = lambda texts: [best[0].removeprefix("__label__") for best in model.predict(texts)[0]]
"""
TIMING = """
import json, statistics, sys, time
texts = json.load(sys.stdin)
{load}
predict(texts[:1])
start_up, times = time.process_time(), []
for text in texts[:: max(len(texts) // {count}, 1)]:
    start = time.process_time()
    predict([text])
    times.append(time.process_time() - start)
print(json.dumps([start_up, statistics.median(times), predict(texts)]))
"""


def report(name: str, path: Path, load: str, test: Examples) -> None:
    script = TIMING.format(load=load, count=TEXTS_TIMED)
    printed = subprocess.check_output(
        [sys.executable, "-c", script, path],
        input=json.dumps(test.texts).encode(),
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    start_up, latency, answers = json.loads(printed)
    accuracy = fmean(a == b for a, b in zip(answers, test.labels, strict=True))
    size = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
    figures = f"{size / 1e6:.2f} MB | {100 * accuracy:.2f} | {start_up:.2f} s"
    print(f"| {name} | {figures} | {1000 * latency:.2f} ms |", flush=True)


def compare(data: Dataset, scratch: Path) -> None:
    """Print the table for the model that the store's last sweep recommends."""
    print("| Model | Size | Accuracy | Start-up | One text |\n|---|---|---|---|---|")
    for name in "whole", "compact":
        export = nnexp.export("best", scratch / name, compact=name == "compact")
        report(name, export.folder, NNEXP, data.test)

    train, model = scratch / "train.txt", scratch / "model.ftz"
    write_training_file(train, tokenized(data.train + data.dev))
    in_new_process(save_quantized, train, USUAL_OPTIONS, model)
    report("fastText, quantized", model, FASTTEXT, tokenized(data.test))


def main() -> None:
    sweep = sys.argv[1] if len(sys.argv) > 1 else "strong"
    with TemporaryDirectory() as scratch:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow.db"
        nnexp.sweep(sweep, f"data={CORPUS}", "seed=0")
        compare(corpus(CORPUS), Path(scratch))


if __name__ == "__main__":
    main()
