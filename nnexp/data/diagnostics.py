"""Counts that describe a data set, and warnings about whatever would skew its scores."""

import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from nnexp.data.examples import Dataset, Examples
from nnexp.data.splits import text_key
from nnexp.wording import counted, listing, quote

RARE_CLASS_SIZE = 3


def diagnose(dataset: Dataset) -> dict[str, Any]:
    splits = {"train": dataset.train, "dev": dataset.dev, "test": dataset.test}
    return compare({name: split for name, split in splits.items() if split is not None})


def compare(splits: Mapping[str, Examples]) -> dict[str, Any]:
    """Describe each split, and set the others against the first, which is trained on."""
    (train_name, train), *others = splits.items()
    keys = {name: list(map(text_key, split.texts)) for name, split in splits.items()}
    described = {name: _describe(split, keys[name]) for name, split in splits.items()}
    trained_on = set(keys[train_name])
    overlap = {name: sum(key in trained_on for key in keys[name]) for name, _ in others}

    warnings = [f"{train_name}: {w}" for w in _class_warnings(train)]
    warnings += [f"{train_name}: {w}" for w in _text_warnings(described[train_name], train)]
    for name, split in others:
        if split is not train:  # Otherwise it is graded on train by design.
            found = [
                *_text_warnings(described[name], split),
                *_held_out_warnings(split, train, train_name, overlap[name]),
            ]
            warnings += [f"{name}: {warning}" for warning in found]
    labels = {label for split in described.values() for label in split["labels"]}
    return {"splits": described, "overlap": overlap, "warnings": warnings + _look_alikes(labels)}


def swapped_columns(examples: Examples) -> str | None:
    """A warning, where nearly every example has a label of its own."""
    classes = len(set(examples.labels))
    if classes < 4 or classes < 0.7 * len(examples):
        return None
    return (
        f"{classes:,} different labels for {len(examples):,} examples, such as "
        f"{quote(examples.labels[0])}. Are the text and label columns swapped?"
    )


def _describe(examples: Examples, keys: list[str]) -> dict[str, Any]:
    lengths = [key.count(" ") + 1 if key else 0 for key in keys] or [0]
    first_label: dict[str, str] = {}
    pairs = zip(keys, examples.labels, strict=False)
    conflicts = {key for key, label in pairs if first_label.setdefault(key, label) != label}
    return {
        "examples": len(examples),
        "labels": dict(sorted(Counter(examples.labels).items())),
        "words": {"min": min(lengths), "median": statistics.median(lengths), "max": max(lengths)},
        "duplicates": len(keys) - len(set(keys)),
        "conflicts": len(conflicts),
    }


def _class_warnings(train: Examples) -> Iterator[str]:
    counts = Counter(train.labels)
    rare = sorted(label for label, n in counts.items() if n < RARE_CLASS_SIZE)
    if swapped := swapped_columns(train):
        yield swapped
    elif len(counts) == 1:
        yield f"there is only one class, {listing(counts)}. Training needs at least two."
    elif 0 < len(rare) < len(counts):
        yield f"under {RARE_CLASS_SIZE} examples of {listing(rare)}: too few to learn or split."
    if counts and all(label.startswith('"') and label.endswith('"') for label in counts):
        yield "every label is in quotes, which only CSV and TSV files with a header take off."
    for label, n in counts.most_common(1):
        if 0.9 <= n / len(train) < 1:
            yield (
                f"{n / len(train):.0%} of the examples are {quote(label)}, so accuracy says "
                "little. Look at macro-F1, and try balanced class weights."
            )


def _text_warnings(described: dict[str, Any], examples: Examples) -> Iterator[str]:
    if empty := examples.texts.count(""):
        yield f"{counted(empty, 'example')} with an empty text."
    if described["conflicts"]:
        yield f"{counted(described['conflicts'], 'text')} with conflicting labels."
    # Real corpora all repeat a few texts, which changes no score.
    if described["duplicates"] > 0.02 * len(examples):
        yield f"{counted(described['duplicates'], 'duplicate')} of earlier texts, kept."


def _held_out_warnings(
    split: Examples, train: Examples, train_name: str, overlap: int
) -> Iterator[str]:
    if overlap:
        yield f"overlap with {train_name}, which has {overlap:,} of its {len(split):,} texts."
    if not split.labels or not train.labels:
        return
    if unseen := sorted(set(split.labels) - set(train.labels)):
        yield f"labels unseen in {train_name}, whose examples count as wrong: {listing(unseen)}."
    if absent := sorted(set(train.labels) - set(split.labels)):
        yield f"no examples of {listing(absent)}, which it therefore does not grade."


def _look_alikes(labels: set[str]) -> list[str]:
    """Labels that differ only in case, width, stray marks or how a number is written."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for label in sorted(labels):
        visible = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", label)))
        key = visible.casefold().strip("\"'").rstrip(".")
        with suppress(ValueError):
            key = repr(float(key.replace("−", "-")))
        spellings[key].append(label)
    alike = [same for same in spellings.values() if len(same) > 1]
    return [
        f"The labels {listing(same)} look alike but are separate classes." for same in alike[:10]
    ]
