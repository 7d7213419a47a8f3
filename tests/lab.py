"""Experiments with known scores, written to a real store."""

import uuid

from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table
from nnexp.tasks.language_model import SentencePredictions
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tracking.recording import record
from nnexp.tracking.run import Artifact, Tag


def answers(accuracy, size=200, labels=("no", "yes"), text="text"):
    """Predictions that get the first examples right and the rest wrong."""
    gold = [labels[i % len(labels)] for i in range(size)]
    right = round(accuracy * size)
    predicted = [labels[(i + (i >= right)) % len(labels)] for i in range(size)]
    texts = [f"{text} {i}" for i in range(size)]
    return LabelPredictions(texts, gold, predicted, [0.5 + i / size / 2 for i in range(size)])


def sentences(log_probability, size=50):
    varied = [log_probability * (9 + i % 3) for i in range(size)]
    return SentencePredictions([f"text {i}" for i in range(size)], varied, [10] * size)


class Lab:
    """One experiment. `add` logs a run that scores what it is told to."""

    def __init__(self, store):
        self.store, self.name = store, f"lab-{uuid.uuid4().hex[:8]}"
        self.id = store.ensure_experiment(self.name)

    def add(
        self, model, test, dev=0.5, *, seed=0, fold=None, data="toy", content=None, code="v1",
        params=None, tags=None, curve=(), error=None, **of_answers,
    ):  # fmt: skip
        params = {"model.name": model, "data.name": data, **(params or {})}
        content = content or data
        classifies = test > 0
        params["data.task"] = "classification" if classifies else "language_model"
        tags = {
            Tag.SETTING: uuid.uuid5(uuid.NAMESPACE_OID, repr((params, content, code))).hex,
            Tag.DATA: content,
            Tag.CODE: code,
            Tag.METRIC: "accuracy" if classifies else "perplexity",
            Tag.COMMAND: f"nnexp train model={model}",
            **(tags or {}),
        }
        params |= {"seed": str(seed), "data.fold": "null" if fold is None else str(fold)}
        with record(self.store, self.id, model, tags, params) as run:
            if error:
                raise error
            metrics = {"train/seconds": 1 + seed / 10, "train/parameters": 27_190}
            for split, score in {"test": test, "dev": dev}.items():
                if score is not None:
                    made = answers(score, **of_answers) if classifies else sentences(score)
                    run.write_predictions(split, made)
                    metrics |= {f"{split}/{k}": value for k, value in made.scores().items()}
            run.log_metrics({0: metrics})
            run.log_metrics(
                {
                    epoch: {"epoch/dev_score": s, "epoch/train_loss": 1 - s, "epoch/lr": 1 / epoch}
                    for epoch, s in enumerate(curve, 1)
                }
            )
            run.write_json(Artifact.VERSIONS, {"nnexp": "0.1.0", "code": code})
        return run.run_id

    def add_sweep(self, shape):
        with record(self.store, self.id, "sweep", {Tag.SWEEP: "sweep"}) as group:
            group.write_json(Artifact.TABLE_SHAPE, TableShape(**shape).model_dump())

    def table(self, **shape):
        return read_table(self.store, [self.name], TableShape(**shape))

    def rows(self, **shape):
        return self.table(**shape).records()
