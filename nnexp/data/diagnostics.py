"""Diagnostics describe a data set, and warn of whatever would skew its scores."""

import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from typing import Any

from nnexp.data.cells import MISSING, is_number
from nnexp.data.examples import Examples, Label
from nnexp.data.findings import Splits, find
from nnexp.data.formats.columns import is_second_text, name_key
from nnexp.data.labels import SWAPPED, LabelRules
from nnexp.data.loading import Dataset
from nnexp.data.unread import Uncut
from nnexp.errors import how_to_set
from nnexp.utils.wording import counted, listing, printable, quote

_ID_LIKE = re.compile(r"(?i)(.*[ _])?(id|idx|index|uid|guid|date|time|url)|unnamed.*|__.*")


def diagnose(dataset: Dataset) -> dict[str, Any]:
    """Return the report of `compare`, with the `columns` that were read and those `guessed`."""
    splits = {"train": dataset.train, "dev": dataset.dev, "test": dataset.test}
    present = {name: split for name, split in splits.items() if split}
    report = compare(present, dataset.task, dataset.uncut)
    columns = {
        key.removesuffix("_column"): name
        for key, name in dataset.columns.items()
        if key.endswith("_column")
    }
    if dataset.train.features:
        columns["features"] = list(dataset.train.features)
    of_columns = column_warnings(columns, dataset.guessed, dataset.unread_columns)
    report["warnings"] = [*of_columns, *report["warnings"]]
    if dataset.label_descriptions:  # These confirm the labels, even if each has just one example.
        report["warnings"] = [text for text in report["warnings"] if SWAPPED not in text]
    return report | {"columns": columns, "guessed": list(dataset.guessed)}


def compare(
    splits: Mapping[str, Examples], task: LabelRules, uncut: Uncut | None = None
) -> dict[str, Any]:
    """Describe each split, and compare it with the earlier ones. The first is trained on.

    In the report, `overlap` counts each split's texts that the first has too, and `families`
    numbers the texts that have near copies. The messages of the `findings` are among the
    `warnings`, and those of the serious ones are the `leaks`.
    """
    train_name, *other_names = splits
    train = splits[train_name]
    compared = Splits(splits, task)
    keys, families = compared.keys, compared.copies.families
    facts = {name: _describe(split, keys[name], task, families) for name, split in splits.items()}
    counts = {name: facts[name]["labels"] for name in splits}

    of_train = list(task.warnings(train.labels)) if train.labels else []
    of_train += _feature_warnings(train)
    of_train += _text_warnings(facts[train_name], train)
    warnings = [f"{train_name}: {warning}" for warning in of_train]
    for name, split in compared.graded():
        of_split = [
            *_text_warnings(facts[name], split),
            *_class_gaps(counts[name], counts[train_name], train_name, task.unknown_label),
            *_group_warnings(split, train),
        ]
        warnings += [f"{name}: {warning}" for warning in of_split]

    warnings += task.check_splits(counts)
    warnings += _look_alikes({label for split in facts.values() for label in split["labels"]})

    trained = set(keys[train_name])
    findings = find(compared, uncut or Uncut())
    return {
        "splits": facts,
        "overlap": {name: sum(key in trained for key in keys[name]) for name in other_names},
        "families": families,
        "findings": [finding._asdict() for finding in findings],
        "leaks": [finding.message for finding in findings if finding.serious],
        "warnings": warnings + [finding.message for finding in findings],
    }


def for_run(diagnostics: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    """Return the report as a run stores it, where `dataset` has that run's sample of train.

    In place of `families`, `copied` has the positions in dev and in test of the texts that have
    a copy or a near copy, by the earlier split that holds it.
    """
    stored = dict(diagnostics)
    families = stored.pop("families")
    splits = {"train": dataset.train, "dev": dataset.dev, "test": dataset.test}
    keys = {
        name: [families.get(text, text) for text in split.texts]
        for name, split in splits.items()
        if split
    }
    stored["has_only_descriptions"] = dataset.has_only_descriptions
    stored["copied"] = {}
    for earlier, later in combinations(keys, 2):
        known = set(keys[earlier])
        positions = [i for i, key in enumerate(keys[later]) if key in known]
        stored["copied"].setdefault(later, {})[earlier] = positions
    if dataset.dev_folds:  # Dev is train, where a text is no copy of itself.
        counts = Counter(keys["train"])
        stored["copied"]["dev"]["train"] = [i for i, k in enumerate(keys["dev"]) if counts[k] > 1]
    return stored


def _describe(
    examples: Examples, keys: list[str], task: LabelRules, families: Mapping[str, int]
) -> dict[str, Any]:
    """Return facts about a split, as JSON values. `keys` has the `text_key` of each text."""
    joints = 1 if examples.inputs.are_pairs else 0  # A pair's separator is not a word.
    lengths = [key.count(" ") + 1 - joints if key else 0 for key in keys] or [0]
    first_label: dict[str, Label] = {}
    conflicts = set()
    for key, label in zip(keys, examples.labels, strict=False):
        if first_label.setdefault(key, label) != label:
            conflicts.add(key)
    family_of = {
        key: families[text]
        for key, text in zip(keys, examples.texts, strict=True)
        if text in families
    }
    family_sizes = Counter(family_of.values())
    return {
        "examples": len(examples),
        **(task.describe(examples.labels) if examples.labels else {"labels": {}}),
        "words": {"min": min(lengths), "median": statistics.median(lengths), "max": max(lengths)},
        "duplicates": len(keys) - len(set(keys)),
        "near_copies": sum(size for size in family_sizes.values() if size > 1),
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
