"""These functions make small seeded data sets of each kind, to try a model on."""

import random

from nnexp.data.examples import Examples, Pair


def topics(count: int, classes: int = 2, seed: int = 0) -> Examples:
    """Make texts of common words, each with two that belong to its class."""
    rng = random.Random(seed)
    labels = tuple(f"c{i % classes}" for i in range(count))
    return Examples(tuple(_text([label], rng) for label in labels), labels)


def tagged(count: int, classes: int = 2, seed: int = 0) -> Examples:
    """Make texts like those of `topics`, with one, two or no labels for each text."""
    rng = random.Random(seed)
    names = [f"c{i}" for i in range(classes)]
    labels = tuple(tuple(sorted(rng.sample(names, (i + 1) % 3))) for i in range(count))
    return Examples(tuple(_text(list(tags), rng) for tags in labels), labels, task="multi_label")


def rated(count: int, classes: int = 2, seed: int = 0) -> Examples:
    """Make the texts of `topics`, each with ten times its topic's number and some noise."""
    rng, texts = random.Random(seed), topics(count, classes, seed).texts
    numbers = [10 * (i % classes) + rng.gauss(0, 1) for i in range(count)]
    return Examples(texts, numbers, task="regression")


def as_pairs(examples: Examples, seed: int = 0, classes: int = 3) -> Examples:
    """Make each text the second of a pair, whose first has a topic at random."""
    rng = random.Random(seed + 1)
    pairs = [Pair(_text([f"c{rng.randrange(classes)}"], rng), text) for text in examples.texts]
    return Examples(pairs, examples.labels, task=examples.task)


def paired(count: int, classes: int = 2, seed: int = 0) -> Examples:
    """Make pairs whose class is the topic of the second text."""
    return as_pairs(topics(count, classes, seed), seed, classes)


def skewed(common: int, rare: int, seed: int = 0, copies: int = 1) -> Examples:
    """Make two classes that use the same words, though not as often. A rare row has `copies`."""
    rng = random.Random(seed)
    weights = {"common": [3, 3, 2, 2], "rare": [2, 2, 3, 3]}
    labels = ["common"] * common + ["rare"] * rare
    rows = [(" ".join(rng.choices("pqrs", weights[label], k=8)), label) for label in labels]
    rows += rows[common:] * (copies - 1)
    rng.shuffle(rows)
    return Examples(*zip(*rows, strict=True))


def _text(labels: list[str], rng: random.Random) -> str:
    common = [f"w{rng.randrange(20)}" for _ in range(4)]
    return " ".join(common + [f"{label}x{k}" for label in labels for k in rng.sample(range(4), 2)])
