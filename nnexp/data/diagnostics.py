"""Counts that describe a data set, and warnings about whatever would skew its scores."""

import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from typing import Any

from nnexp.data.collecting import SWAPPED
from nnexp.data.examples import Dataset, Examples, Label, Pair, names_of
from nnexp.data.labels import classes_in
from nnexp.data.options import spellings
from nnexp.data.splits import text_key
from nnexp.wording import counted, listing, quote

RARE_CLASS_SIZE = 3
# Published corpora share up to 2% of their test texts with train, which moves no ranking.
LEAK_SHARE = 0.03

ID_LIKE = re.compile(r"(?i)(.*[ _])?(id|idx|index|uid|guid|date|time|url)|unnamed.*|__.*")


def diagnose(dataset: Dataset) -> dict[str, Any]:
    """As `compare`, with the `columns` that were read and which of those roles were `guessed`."""
    splits = {"train": dataset.train, "dev": dataset.dev, "test": dataset.test}
    found = compare({name: split for name, split in splits.items() if split is not None})
    columns = {
        key.removesuffix("_column"): name
        for key, name in dataset.columns.items()
        if key.endswith("_column")
    }
    found["warnings"][:0] = doubtful_label(columns, dataset.guessed, dataset.unread_columns)
    return found | {"columns": columns, "guessed": list(dataset.guessed)}


def compare(splits: Mapping[str, Examples]) -> dict[str, Any]:
    """Describe each split, and set it against the earlier ones. The first is trained on.

    `leaks` has a sentence for each overlap that is large enough to inflate a score.
    """
    (train_name, train), *others = splits.items()
    keys = {name: list(map(text_key, split.texts)) for name, split in splits.items()}
    described = {name: _describe(split, keys[name]) for name, split in splits.items()}
    warnings = [f"{train_name}: {w}" for w in _class_warnings(train)]
    warnings += [f"{train_name}: {w}" for w in _text_warnings(described[train_name], train)]
    for name, split in others:
        if split is not train:  # Otherwise it is graded on train by design.
            found = [
                *_text_warnings(described[name], split),
                *_class_gaps(split, train, train_name),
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


def doubtful_label(
    columns: Mapping[str, Any], guessed: Collection[str], unread: Collection[str]
) -> list[str]:
    """A warning, where the label column was guessed and the table has others that could be it."""
    others = [name for name in unread if not ID_LIKE.fullmatch(name)]
    if "label" not in guessed or not others:
        return []
    return [
        f"The label column is guessed to be {quote(columns['label'])}, beside "
        f"{listing(others, 5, width=24)}. Choose it with {spellings('label_column', 'NAME')}."
    ]


def swapped_columns(examples: Examples) -> str | None:
    """A warning, where nearly every example has a label of its own."""
    classes = classes_in(examples.labels)
    if len(classes) < 4 or len(classes) < 0.7 * len(examples):
        return None
    return _label_sets(classes, _has_sets(examples)) or (
        f"{len(classes):,} different labels for {len(examples):,} examples, such as "
        f"{quote(min(classes))}. {SWAPPED}"
    )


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
        "labels": dict(sorted(_class_counts(examples).items())),
        "words": {"min": min(lengths), "median": statistics.median(lengths), "max": max(lengths)},
        "duplicates": len(keys) - len(set(keys)),
        "conflicts": len(conflicts),
    }
    if _has_sets(examples):
        sizes = list(map(len, examples.labels))
        described["label_sets"] = {"mean_size": statistics.fmean(sizes), "empty": sizes.count(0)}
    return described


def _has_sets(examples: Examples) -> bool:
    return any(isinstance(label, tuple) for label in examples.labels[:1])


def _class_counts(examples: Examples) -> Counter[str]:
    return Counter(name for label in examples.labels for name in names_of(label))


def _class_warnings(train: Examples) -> Iterator[str]:
    counts, several = _class_counts(train), _has_sets(train)
    rare = sorted(label for label, n in counts.items() if n < RARE_CLASS_SIZE)
    if sets := _label_sets(counts, several):
        yield sets
    elif not several and (swapped := swapped_columns(train)):
        yield swapped
    elif len(counts) == 1 and not several:
        yield f"there is only one class, {listing(counts)}. Training needs at least two."
    elif 0 < len(rare) < len(counts):
        yield f"under {RARE_CLASS_SIZE} examples of {listing(rare)}: too few to learn or split."
    if counts and all(label.startswith('"') and label.endswith('"') for label in counts):
        yield "every label is in quotes, which only CSV and TSV files take off."
    words = [label for label in counts if label[0].isalpha()]
    for mark in {"-", "-1"}.intersection(counts) if len(words) == len(counts) - 1 > 1 else ():
        yield (
            f"the label {quote(mark)} often stands for none. "
            f"To drop such examples, use 'data.relabel={{{mark}:null}}'."
        )
    for label, n in counts.most_common(1):
        if 0.9 <= n / len(train) < 1 and not several:
            yield (
                f"{n / len(train):.0%} of the examples are {quote(label)}, so accuracy says "
                "little. Look at macro-F1, and try balanced class weights."
            )


def _label_sets(classes: Collection[str], several: bool) -> str | None:
    """A warning, where labels are lists, joined without a space, or made of other labels."""
    for separator in ",|; ":
        parts = {c: c.split(separator) for c in classes if separator in c and len(c) < 200}
        made_up = [c for c, names in parts.items() if all(n.strip() in classes for n in names)]
        tight = [c for c, names in parts.items() if all(re.fullmatch(r"\S+", n) for n in names)]
        lists = [c for c in parts if c.startswith("[") and c.endswith("]")]
        found = made_up if separator == " " else sorted({*made_up, *lists, *tight})
        if len(found) > 1 or (made_up and separator != " "):
            typed = "space" if separator == " " else f"'{separator}'"
            keys = [spellings("multi_label", "true")] * (not several)
            keys += [spellings("label_separator", typed)] * (several or separator != ",")
            return (
                f"labels such as {listing(sorted(found)[:3])} look like sets of labels, but each "
                f"is one class. To read them as sets, use {' and '.join(keys)}."
            )
    return None


def _text_warnings(described: dict[str, Any], examples: Examples) -> Iterator[str]:
    texts = examples.texts
    if empty := sum(not (t.first and t.second if isinstance(t, Pair) else t) for t in texts):
        yield f"{counted(empty, 'example')} with an empty text."
    if described["conflicts"]:
        yield f"{counted(described['conflicts'], 'text')} with conflicting labels."
    # Real corpora all repeat a few texts, which changes no score.
    if described["duplicates"] > 0.02 * len(examples):
        yield f"{counted(described['duplicates'], 'duplicate')} of earlier texts, kept."


def _class_gaps(split: Examples, train: Examples, train_name: str) -> Iterator[str]:
    if not split.labels or not train.labels:
        return
    graded, learnt = classes_in(split.labels), classes_in(train.labels)
    if unseen := sorted(graded - learnt):
        yield f"labels unseen in {train_name}, whose examples count as wrong: {listing(unseen)}."
    if absent := sorted(learnt - graded):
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
