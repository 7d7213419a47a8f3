"""Time a table over 2,000 runs against one bare, paged `search_runs` over the same runs."""

import time
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from nnexp.tables.formats import render
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tracking.local import uri_of
from nnexp.tracking.recording import record
from nnexp.tracking.run import Tag
from nnexp.tracking.store import Store

MODELS, DATA_SETS, SETTINGS, SEEDS = 5, 4, 20, 5
EXAMPLES, REPEATS, TARGET = 2000, 5, 1.5


def fill(store: Store, experiment_id: str) -> None:
    """Runs with as many params, metrics and predictions as real ones have."""
    random = np.random.default_rng(0)
    texts = ["a sentence of about the length that a real corpus has, give or take " * 2] * EXAMPLES
    gold = random.integers(2, size=EXAMPLES)
    for model, data, setting, seed in product(*map(range, [MODELS, DATA_SETS, SETTINGS, SEEDS])):
        tags = {
            Tag.SETTING: f"{model}-{data}-{setting}",
            Tag.DATA: f"data{data}",
            Tag.CODE: "code",
            Tag.METRIC: "accuracy",
        }
        params = {"model.name": f"model{model}", "data.name": f"data{data}", "seed": str(seed)}
        params |= {"model.C": str(setting)} | {f"model.fixed{i}": "1" for i in range(20)}
        predicted = gold ^ (random.random(EXAMPLES) < 0.1 + model / 100)
        answers = LabelPredictions(
            texts, list(map(str, gold)), list(map(str, predicted)), random.random(EXAMPLES).tolist()
        )
        metrics = {f"test/{name}": score for name, score in answers.scores().items()}
        metrics |= dict.fromkeys(["dev/accuracy", "dev/macro_f1"], random.uniform(0.8, 0.9))
        metrics |= {"train/seconds": 1, "train/parameters": 1000}
        with record(store, experiment_id, "run", tags, params) as run:
            run.write_predictions("test", answers)
            run.log_metrics({0: metrics})


def bare_search(store: Store, experiment_id: str) -> int:
    pages = [store.client.search_runs([experiment_id])]
    while pages[-1].token:
        pages.append(store.client.search_runs([experiment_id], page_token=pages[-1].token))
    return sum(map(len, pages))


def table(store: Store) -> int:
    made = read_table(store, ["speed"], TableShape())
    render(made, "text")
    return sum(len(cell.candidates) for cell in made.cells)


def main() -> None:
    runs = MODELS * DATA_SETS * SETTINGS * SEEDS
    with TemporaryDirectory() as folder:
        store = Store.open(uri_of(Path(folder, "mlflow.db")), create=True)
        experiment_id = store.ensure_experiment("speed")
        fill(store, experiment_id)
        readers = {
            "search_runs": lambda: bare_search(store, experiment_id),
            "table": lambda: table(store),
        }
        times: dict[str, list[float]] = {name: [] for name in readers}
        for _, (name, read) in product(range(REPEATS), readers.items()):
            start = time.perf_counter()
            assert read() == runs, f"{name} missed some runs"
            times[name].append(time.perf_counter() - start)
    bare, ours = map(median, times.values())
    print(f"{runs:,} runs, median of {REPEATS}: search_runs {bare:.2f} s, table {ours:.2f} s")
    print(f"table / search_runs = {ours / bare:.2f} (target: at most {TARGET})")


if __name__ == "__main__":
    main()
