"""A sweep's recommended model, whole and compact, beside a quantized fastText model.

Give a sweep and its overrides, or nothing for `strong data=banking77 seed=0`. It runs in the store
that MLFLOW_TRACKING_URI names, where finished runs are used again, or else in a new one.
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


def main() -> None:
    sweep, *overrides = sys.argv[1:] or ["strong", "data=banking77", "seed=0"]
    data = corpus(dict(override.split("=", 1) for override in overrides)["data"])
    with TemporaryDirectory() as scratch:
        os.environ.setdefault("MLFLOW_TRACKING_URI", f"sqlite:///{scratch}/mlflow.db")
        study = nnexp.sweep(sweep, *overrides)
        print("| Model | Size | Accuracy | Start-up | One text |\n|---|---|---|---|---|")
        for name in "whole", "compact":
            export = study.export(Path(scratch, name), compact=name == "compact")
            report(f"`{sweep}`, {name}", export.folder, NNEXP, data.test)

        train, model = Path(scratch, "train.txt"), Path(scratch, "model.ftz")
        write_training_file(train, tokenized(data.train + data.dev))
        in_new_process(save_quantized, train, USUAL_OPTIONS, model)
        report("fastText, quantized", model, FASTTEXT, tokenized(data.test))


if __name__ == "__main__":
    main()
