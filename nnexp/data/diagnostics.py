"""Diagnostics describe a data set, and warn of whatever would skew its scores."""

import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from typing import Any

from nnexp.data.cells import MISSING, is_number
from nnexp.data.examples import Examples, Label
from nnexp.data.formats.columns import fold, is_second_text
from nnexp.data.labels import LabelRules
from nnexp.data.loading import Dataset
from nnexp.data.splits import parse_times, text_key
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import counted, listing, printable, quote

# Published corpora share up to 2% of their test texts with train, which moves no ranking.
LEAK_SHARE = 0.03

ID_LIKE = re.compile(r"(?i)(.*[ _])?(id|idx|index|uid|guid|date|time|url)|unnamed.*|__.*")


def diagnose(dataset: Dataset) -> dict[str, Any]:
    """As `compare`, with the `columns` that were read and which of those roles were `guessed`."""
    splits = {"train": dataset.train, "dev": dataset.dev, "test": dataset.test}
    present = {name: split for name, split in splits.items() if split is not None}
    found = compare(present, dataset.task)
    columns = {
        key.removesuffix("_column"): name
        for key, name in dataset.columns.items()
        if key.endswith("_column")
    }
    if dataset.train.features:
        columns["features"] = list(dataset.train.features)
    found["warnings"][:0] = column_warnings(columns, dataset.guessed, dataset.unread_columns)
    return found | {"columns": columns, "guessed": list(dataset.guessed)}


def compare(splits: Mapping[str, Examples], task: LabelRules) -> dict[str, Any]:
    """Describe each split, and set it against the earlier ones. The first is trained on.

    `leaks` has a sentence for each overlap that is large enough to inflate a score.
    """
    (train_name, train), *others = splits.items()
    keys = {name: list(map(text_key, split.texts)) for name, split in splits.items()}
    described = {name: _describe(split, keys[name], task) for name, split in splits.items()}
    of_labels = task.warnings(train.labels) if train.labels else ()
    warnings = [f"{train_name}: {w}" for w in of_labels]
    warnings += [f"{train_name}: {w}" for w in _feature_warnings(train)]
    warnings += [f"{train_name}: {w}" for w in _text_warnings(described[train_name], train)]
    for name, split in others:
        if split is not train:  # Otherwise it is graded on train by design.
            found = [
                *_text_warnings(described[name], split),
                *_class_gaps(
                    described[name]["labels"], described[train_name]["labels"], train_name
                ),
                *_group_warnings(split, train),
                *_time_warnings(split, train),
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
    warnings += _look_alikes(labels)
    return {"splits": described, "overlap": overlap, "leaks": leaks, "warnings": warnings}


def _shared(earlier: list[str], later: list[str]) -> tuple[int, int]:
    """How many later texts are among the earlier ones: exactly, and whatever their case."""
    exact = set(earlier)
    folded = set(map(str.casefold, exact))
    return sum(key in exact for key in later), sum(key.casefold() in folded for key in later)


def _describe(examples: Examples, keys: list[str], task: LabelRules) -> dict[str, Any]:
    joins = examples.inputs.are_pairs
    lengths = [key.count(" ") + 1 - joins if key else 0 for key in keys] or [0]
    first_label: dict[str, Label] = {}
    pairs = zip(keys, examples.labels, strict=False)
    conflicts = {key for key, label in pairs if first_label.setdefault(key, label) != label}
    return {
        "examples": len(examples),
        **(task.describe(examples.labels) if examples.labels else {"labels": {}}),
        "words": {"min": min(lengths), "median": statistics.median(lengths), "max": max(lengths)},
        "duplicates": len(keys) - len(set(keys)),
        "conflicts": len(conflicts),
    }


def _text_warnings(described: dict[str, Any], examples: Examples) -> Iterator[str]:
    parts = zip(*examples.inputs.text_columns().values(), strict=True)
    if empty := sum(not all(texts) for texts in parts):
        yield f"{counted(empty, 'example')} with an empty text."
    if described["conflicts"]:
        yield f"{counted(described['conflicts'], 'text')} with conflicting labels."
    # Real corpora all repeat a few texts, which changes no score.
    if described["duplicates"] > 0.02 * len(examples):
        yield f"{counted(described['duplicates'], 'duplicate')} of earlier texts, kept."


def _feature_warnings(train: Examples) -> Iterator[str]:
    for name, cells in train.features.items():
        known = [cell for cell in cells if cell.lower() not in MISSING]
        words = [cell for cell in known if not is_number(cell)]
        if 0 < len(words) < len(known) / 2:
            yield (
                f"the feature {quote(name)} is mostly numbers, but {quote(words[0])} is none, so "
                "each value is read as a category. Leave a cell blank where its number is unknown."
            )


def _group_warnings(split: Examples, train: Examples) -> Iterator[str]:
    if train.groups and not split.groups:
        yield "it lacks the group column, so intervals and tests take its rows to be independent."
    seen = set(train.groups) - {""}
    if shared := sum(group in seen for group in split.groups):
        yield (
            f"{shared:,} of its {len(split):,} examples are of groups that are trained on too, "
            "so its scores may be too high for new groups."
        )


def _time_warnings(split: Examples, train: Examples) -> Iterator[str]:
    if not (train.times and split.times):
        return
    try:
        times = parse_times(train.times + split.times, str)
    except NnexpError:  # The part of a column that one fold has may leave the days in doubt.
        return
    end_of_train = max(times[: len(train)])
    if earlier := sum(time < end_of_train for time in times[len(train) :]):
        yield (
            f"{earlier:,} of its {len(split):,} examples are earlier than the last that is "
            "trained on, so its scores may be too high for later texts."
        )


def _class_gaps(graded: Collection[str], learnt: Collection[str], train: str) -> Iterator[str]:
    if not graded or not learnt:
        return
    if unseen := sorted({*graded} - {*learnt}):
        yield f"labels unseen in {train}, whose examples count as wrong: {listing(unseen)}."
    if absent := sorted({*learnt} - {*graded}):
        yield f"no examples of {listing(absent)}, which it therefore does not grade."


def _look_alikes(labels: set[str]) -> list[str]:
    """Warn of labels that differ only in case, width, stray marks or how a number is written."""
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


def column_warnings(
    columns: Mapping[str, Any], guessed: Collection[str], unread: Collection[str]
) -> Iterator[str]:
    """Warn where a column that is not read could be the label, a second text or the split."""
    others = [name for name in unread if not ID_LIKE.fullmatch(name)]
    if "label" in guessed and others:
        yield (
            f"The label column is guessed to be {quote(columns['label'])}, beside "
            f"{listing(others, 5, width=24)}. Choose it with {how_to_set('label_column', 'NAME')}."
        )
    for name in others:
        if (is_second_text(name) and "pair" not in columns) or fold(name) == "split":
            key = "pair_column" if is_second_text(name) else "split_column"
            fix = how_to_set(key, printable(name))
            yield f"The column {quote(name)} is not read. To use it, add {fix}."
