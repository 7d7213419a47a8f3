"""Counts that describe a data set, and warnings about whatever would skew its scores."""

import statistics
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

from nnexp.data.examples import Dataset, Examples, Label, Pair
from nnexp.data.label_warnings import (
    class_counts,
    class_gaps,
    class_warnings,
    column_warnings,
    has_sets,
    look_alikes,
)
from nnexp.data.splits import text_key
from nnexp.utils.wording import counted

# Published corpora share up to 2% of their test texts with train, which moves no ranking.
LEAK_SHARE = 0.03


def diagnose(dataset: Dataset) -> dict[str, Any]:
    """As `compare`, with the `columns` that were read and which of those roles were `guessed`."""
    splits = {"train": dataset.train, "dev": dataset.dev, "test": dataset.test}
    found = compare({name: split for name, split in splits.items() if split is not None})
    columns = {
        key.removesuffix("_column"): name
        for key, name in dataset.columns.items()
        if key.endswith("_column")
    }
    found["warnings"][:0] = column_warnings(columns, dataset.guessed, dataset.unread_columns)
    return found | {"columns": columns, "guessed": list(dataset.guessed)}


def compare(splits: Mapping[str, Examples]) -> dict[str, Any]:
    """Describe each split, and set it against the earlier ones. The first is trained on.

    `leaks` has a sentence for each overlap that is large enough to inflate a score.
    """
    (train_name, train), *others = splits.items()
    keys = {name: list(map(text_key, split.texts)) for name, split in splits.items()}
    described = {name: _describe(split, keys[name]) for name, split in splits.items()}
    warnings = [f"{train_name}: {w}" for w in class_warnings(train)]
    warnings += [f"{train_name}: {w}" for w in _text_warnings(described[train_name], train)]
    for name, split in others:
        if split is not train:  # Otherwise it is graded on train by design.
            found = [
                *_text_warnings(described[name], split),
                *class_gaps(split, train, train_name),
            ]
            warnings += [f"{name}: {warning}" for warning in found]

    overlap: dict[str, int] = {}
    leaks = []
    for earlier, later in combinations(splits, 2):
        same, alike = _shared(keys[earlier], keys[later])
        overlap.setdefault(later, same)
        if not alike or splits[later] is splits[earlier]:
            continue
        size = len(splits[later])
        in_case = f", {alike - same:,} of them differing only in case" * (alike > same)
        warnings.append(
            f"{later}: overlap with {earlier}, which has {alike:,} of its {size:,} texts{in_case}."
        )
        if alike >= LEAK_SHARE * size:
            leaks.append(
                f"{alike / size:.0%} of the {later} texts ({alike:,} of {size:,}) overlap with "
                f"{earlier}, so {later} scores may be too high."
            )
    labels = {label for split in described.values() for label in split["labels"]}
    warnings += look_alikes(labels)
    return {"splits": described, "overlap": overlap, "leaks": leaks, "warnings": warnings}


def _shared(earlier: list[str], later: list[str]) -> tuple[int, int]:
    """How many later texts are among the earlier ones: exactly, and whatever their case."""
    exact = set(earlier)
    folded = set(map(str.casefold, exact))
    return sum(key in exact for key in later), sum(key.casefold() in folded for key in later)


def _describe(examples: Examples, keys: list[str]) -> dict[str, Any]:
    joins = any(isinstance(text, Pair) for text in examples.texts[:1])
    lengths = [key.count(" ") + 1 - joins if key else 0 for key in keys] or [0]
    first_label: dict[str, Label] = {}
    pairs = zip(keys, examples.labels, strict=False)
    conflicts = {key for key, label in pairs if first_label.setdefault(key, label) != label}
    described = {
        "examples": len(examples),
        "labels": dict(sorted(class_counts(examples).items())),
        "words": {"min": min(lengths), "median": statistics.median(lengths), "max": max(lengths)},
        "duplicates": len(keys) - len(set(keys)),
        "conflicts": len(conflicts),
    }
    if has_sets(examples):
        sizes = list(map(len, examples.labels))
        described["label_sets"] = {"mean_size": statistics.fmean(sizes), "empty": sizes.count(0)}
    return described


def _text_warnings(described: dict[str, Any], examples: Examples) -> Iterator[str]:
    texts = examples.texts
    if empty := sum(not (t.first and t.second if isinstance(t, Pair) else t) for t in texts):
        yield f"{counted(empty, 'example')} with an empty text."
    if described["conflicts"]:
        yield f"{counted(described['conflicts'], 'text')} with conflicting labels."
    # Real corpora all repeat a few texts, which changes no score.
    if described["duplicates"] > 0.02 * len(examples):
        yield f"{counted(described['duplicates'], 'duplicate')} of earlier texts, kept."
