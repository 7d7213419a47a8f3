"""Training and predicting on titles_en against peers, on one thread and the processor's clock."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.common import corpus, in_new_process, processor_seconds, report
from benchmarks.fasttext_peer import training_seconds, write_training_file
from nnexp.data.examples import Examples
from nnexp.data.loading import Dataset
from nnexp.models.mlp import Mlp
from nnexp.models.pytorch.dan import Dan
from nnexp.models.scikit import Logreg

SEEDS, WIDTH, PEER_EPOCHS = 3, 64, 5
DENSE_SAMPLE = 1000


def counter() -> CountVectorizer:
    return CountVectorizer(analyzer=str.split, dtype=np.float32)


def our_epoch(model: Any, train: Examples) -> float:
    """The median time between the ends of two epochs. With no dev split, all of it is training."""
    ends: list[float] = []
    model.fit(train, on_epoch=lambda _: ends.append(time.process_time()))
    return median(np.diff(ends))


def our_epochs(model: Any, data: Dataset) -> tuple[float, float]:
    """The median seconds of an epoch, and the test accuracy of the best one on dev."""
    epoch = our_epoch(model, data.train)
    model.fit(data.train, data.dev)
    return epoch, model.grade(data.test).scores()["accuracy"]


def scikit_epochs(seed: int, data: Dataset) -> tuple[float, float, Pipeline]:
    assert data.dev
    counts, net = counter(), MLPClassifier((WIDTH,), random_state=seed)
    rows, labels = counts.fit_transform(data.train.texts), data.train.labels
    pipeline = make_pipeline(counts, net)
    times, scores = [], []
    for _ in range(PEER_EPOCHS):
        times.append(
            processor_seconds(lambda: net.partial_fit(rows, labels, classes=sorted(set(labels))))
        )
        scores.append(
            [pipeline.score(split.texts, split.labels) for split in (data.dev, data.test)]
        )
    return median(times), max(scores, key=lambda pair: pair[0])[1], pipeline


def dense_epoch(train: Examples) -> float:
    """The tutorial as written. Every example costs the same, so a sample is scaled up."""
    rows, rng = counter().fit_transform(train.texts), np.random.default_rng(0)
    W = [rng.uniform(-0.1, 0.1, shape) for shape in [(WIDTH, rows.shape[1]), (1, WIDTH)]]
    b = [np.zeros(WIDTH), np.zeros(1)]

    def steps() -> None:
        for row, label in zip(rows[:DENSE_SAMPLE], train.labels, strict=False):
            phi = [row.toarray()[0].astype(float)]
            for i in range(2):
                phi.append(np.tanh(W[i] @ phi[i] + b[i]))
            delta = int(label) - phi[2]
            for i in (1, 0):
                prime = delta * (1 - phi[i + 1] ** 2)
                delta = prime @ W[i]
                W[i] += np.outer(0.03 * prime, phi[i])
                b[i] += 0.03 * prime

    return processor_seconds(steps) * len(train) / DENSE_SAMPLE


def fasttext_epoch(train: Examples) -> float:
    """The difference of a long and a short training leaves out reading the vocabulary."""
    with TemporaryDirectory() as folder:
        write_training_file(file := Path(folder, "train.txt"), train)
        short, long = (in_new_process(training_seconds, file, WIDTH, n) for n in (10, 110))
    return (long - short) / 100


def dense_dan_epoch(train: Examples) -> float:
    ids: dict[str, int] = {}
    texts = [torch.tensor([ids.setdefault(w, len(ids)) for w in t.split()]) for t in train.texts]
    targets = torch.tensor([label == "1" for label in train.labels]).long()
    nn, bag = torch.nn, torch.nn.EmbeddingBag(len(ids), 300)
    net = nn.Sequential(
        nn.Linear(300, 300), nn.ReLU(), nn.Linear(300, 300), nn.ReLU(), nn.Linear(300, 2)
    )
    optimizer = torch.optim.Adagrad([*bag.parameters(), *net.parameters()], 0.01)

    def epoch() -> None:
        for batch in torch.randperm(len(texts)).split(64):
            chosen = [texts[i] for i in batch.tolist()]
            starts = torch.tensor([0, *map(len, chosen[:-1])]).cumsum(0)
            optimizer.zero_grad()
            nn.functional.cross_entropy(
                net(bag(torch.cat(chosen), starts)), targets[batch]
            ).backward()
            optimizer.step()

    return median(processor_seconds(epoch) for _ in range(3))


def compare_predicting(name: str, ours: Any, peer: Pipeline, texts: Sequence[str]) -> None:
    times = []
    for start in range(1, 10):
        # nnexp would take texts that come in the same order again from its feature cache.
        rotated = [*texts[start:], *texts[:start]]
        times.append([processor_seconds(partial(model.predict, rotated)) for model in (ours, peer)])
    report(f"Predicting raw text with {name}", *np.median(times, axis=0), 1)


def main() -> None:
    data = corpus()
    mlps = [Mlp(seed, hidden_size=WIDTH) for seed in range(SEEDS)]
    rounds = [(our_epochs(mlp, data), scikit_epochs(mlp.seed, data)) for mlp in mlps]
    ours, peer = (median(run[0] for run in side) for side in zip(*rounds, strict=True))
    report("MLP epoch, MLPClassifier", ours, peer, 80)
    accuracies = (100 * fmean(run[1] for run in side) for side in zip(*rounds, strict=True))
    print("  test accuracy {:.2f} against {:.2f}".format(*accuracies))
    report("MLP epoch, the tutorial's dense loop", ours, dense_epoch(data.train), 500)
    report("MLP epoch, fastText", ours, fasttext_epoch(data.train), None)

    dan = Dan(embedding_size=300, hidden_size=300, layers=2, word_dropout=0, epochs=5, device="cpu")
    report("DAN epoch, dense gradients", our_epoch(dan, data.train), dense_dan_epoch(data.train), 8)

    logreg = Logreg()
    logreg.fit(data.train)
    pipeline = make_pipeline(counter(), LogisticRegression(max_iter=1000))
    pipeline.fit(data.train.texts, data.train.labels)
    compare_predicting("logreg", logreg, pipeline, data.test.texts * 5)
    # Reversed, or the texts that logreg has just read would come from the feature cache.
    compare_predicting("mlp", mlps[0], rounds[0][1][2], data.test.texts[::-1] * 5)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main()
