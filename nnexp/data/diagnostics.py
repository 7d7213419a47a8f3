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
from nnexp.data.formats.columns import is_second_text, name_key
from nnexp.data.labels import LabelRules
from nnexp.data.loading import Dataset
from nnexp.data.splits import parse_times, text_key
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import counted, listing, printable, quote

# Published corpora share up to 2% of their test texts with train, which moves no ranking.
_LEAK_SHARE = 0.03

_ID_LIKE = re.compile(r"(?i)(.*[ _])?(id|idx|index|uid|guid|date|time|url)|unnamed.*|__.*")


def diagnose(dataset: Dataset) -> dict[str, Any]:
    """Return the report of `compare`, with the `columns` that were read and those `guessed`."""
    splits = {"train": dataset.train, "dev": dataset.dev, "test": dataset.test}
    present = {name: split for name, split in splits.items() if split is not None}
    report = compare(present, dataset.task)
    columns = {
        key.removesuffix("_column"): name
        for key, name in dataset.columns.items()
        if key.endswith("_column")
    }
    if dataset.train.features:
        columns["features"] = list(dataset.train.features)
    of_columns = column_warnings(columns, dataset.guessed, dataset.unread_columns)
    report["warnings"] = [*of_columns, *report["warnings"]]
    return report | {"columns": columns, "guessed": list(dataset.guessed)}


def compare(splits: Mapping[str, Examples], task: LabelRules) -> dict[str, Any]:
    """Describe each split, and compare it with the earlier ones. The first is trained on.

    In the report, `overlap` counts each split's texts that the first has too, and `leaks` has a
    sentence for each overlap that is large enough to inflate a score.
    """
    train_name, *other_names = splits
    train = splits[train_name]
    keys = {name: list(map(text_key, split.texts)) for name, split in splits.items()}
    facts = {name: _describe(split, keys[name], task) for name, split in splits.items()}
    counts = {name: facts[name]["labels"] for name in splits}

    of_train = list(task.warnings(train.labels)) if train.labels else []
    of_train += _feature_warnings(train)
    of_train += _text_warnings(facts[train_name], train)
    warnings = [f"{train_name}: {warning}" for warning in of_train]
    for name in other_names:
        split = splits[name]
        if split is train:  # It is graded on train by design.
            continue
        of_split = [
            *_text_warnings(facts[name], split),
            *_class_gaps(counts[name], counts[train_name], train_name, task.unknown_label),
            *_group_warnings(split, train),
            *_time_warnings(split, train),
        ]
        warnings += [f"{name}: {warning}" for warning in of_split]

    overlap: dict[str, int] = {}
    leaks = []
    for earlier, later in combinations(splits, 2):
        exact, shared = _count_shared(keys[earlier], keys[later])
        overlap.setdefault(later, exact)
        if not shared or splits[later] is splits[earlier]:
            continue
        size = len(splits[later])
        warning = f"{later}: overlap with {earlier}, which has {shared:,} of its {size:,} texts"
        if shared > exact:
            warning += f", {shared - exact:,} of them differing only in case"
        warnings.append(f"{warning}.")
        if shared >= _LEAK_SHARE * size:
            leaks.append(
                f"{shared / size:.0%} of the {later} texts ({shared:,} of {size:,}) overlap with "
                f"{earlier}, so {later} scores may be too high."
            )
    warnings += task.check_splits(counts)
    warnings += _look_alikes({label for split in facts.values() for label in split["labels"]})
    return {"splits": facts, "overlap": overlap, "leaks": leaks, "warnings": warnings}


def _count_shared(earlier: list[str], later: list[str]) -> tuple[int, int]:
    """Count the later texts that are among the earlier ones: exactly, and whatever their case."""
    exact = set(earlier)
    folded = set(map(str.casefold, exact))
    return sum(key in exact for key in later), sum(key.casefold() in folded for key in later)


def _describe(examples: Examples, keys: list[str], task: LabelRules) -> dict[str, Any]:
    """Return facts about a split, as JSON values. `keys` has the `text_key` of each text."""
    joints = 1 if examples.inputs.are_pairs else 0  # A pair's separator is not a word.
    lengths = [key.count(" ") + 1 - joints if key else 0 for key in keys] or [0]
    first_label: dict[str, Label] = {}
    conflicts = set()
    for key, label in zip(keys, examples.labels, strict=False):
        if first_label.setdefault(key, label) != label:
            conflicts.add(key)
    return {
        "examples": len(examples),
        **(task.describe(examples.labels) if examples.labels else {"labels": {}}),
        "words": {"min": min(lengths), "median": statistics.median(lengths), "max": max(lengths)},
        "duplicates": len(keys) - len(set(keys)),
        "conflicts": len(conflicts),
    }


def _text_warnings(facts: dict[str, Any], examples: Examples) -> Iterator[str]:
    rows = zip(*examples.inputs.text_columns().values(), strict=True)
    if empty := sum("" in row for row in rows):
        yield f"{counted(empty, 'example')} with an empty text."
    if facts["conflicts"]:
        yield f"{counted(facts['conflicts'], 'text')} with conflicting labels."
    # Real corpora all repeat a few texts, which changes no score.
    if facts["duplicates"] > 0.02 * len(examples):
        yield f"{counted(facts['duplicates'], 'duplicate')} of earlier texts, kept."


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


def _class_gaps(
    graded: Collection[str], learnt: Collection[str], train: str, unknown_label: str | None
) -> Iterator[str]:
    if not graded or not learnt:
        return
    if unseen := sorted({*graded} - {*learnt, unknown_label}):
        yield f"labels unseen in {train}, whose examples count as wrong: {listing(unseen)}."
    if absent := sorted({*learnt} - {*graded}):
        yield f"no examples of {listing(absent)}, which it therefore does not grade."


def _look_alikes(labels: set[str]) -> list[str]:
    """Warn of labels that differ only in case, width, stray quotes or how a number is written."""
    by_key: dict[str, list[str]] = defaultdict(list)
    for label in sorted(labels):
        visible = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", label)))
        key = visible.casefold().strip("\"'").rstrip(".")
        with suppress(ValueError):
            key = repr(float(key.replace("−", "-")))
        by_key[key].append(label)
    look_alikes = [same for same in by_key.values() if len(same) > 1]
    return [
        f"The labels {listing(same)} look alike but are separate classes."
        for same in look_alikes[:10]
    ]


def column_warnings(
    columns: Mapping[str, Any], guessed: Collection[str], unread: Collection[str]
) -> Iterator[str]:
    """Warn where a column that is not read could be the label, a second text or the split."""
    others = [name for name in unread if not _ID_LIKE.fullmatch(name)]
    if "label" in guessed and others:
        yield (
            f"The label column is guessed to be {quote(columns['label'])}, beside "
            f"{listing(others, 5, width=24)}. Choose it with {how_to_set('label_column', 'NAME')}."
        )
    for name in others:
        if is_second_text(name) and "pair" not in columns:
            fix = how_to_set("pair_column", printable(name))
        elif name_key(name) == "split":
            fix = how_to_set("split_column", printable(name))
        else:
            continue
        yield f"The column {quote(name)} is not read. To use it, add {fix}."
