"""Signs that the labels, or the columns that were read, are not what the user meant."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from nnexp.data.collecting import SWAPPED
from nnexp.data.examples import Examples, names_of
from nnexp.data.formats.columns import fold, is_second_text
from nnexp.data.labels import classes_in
from nnexp.data.options import how_to_set
from nnexp.utils.wording import listing, printable, quote

RARE_CLASS_SIZE = 3

ID_LIKE = re.compile(r"(?i)(.*[ _])?(id|idx|index|uid|guid|date|time|url)|unnamed.*|__.*")


def column_warnings(
    columns: Mapping[str, Any], guessed: Collection[str], unread: Collection[str]
) -> Iterator[str]:
    """Where a column that is not read could be the label, a second text or the split."""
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


def swapped_columns(examples: Examples) -> str | None:
    """A warning, where nearly every example has a label of its own."""
    classes = classes_in(examples.labels)
    if len(classes) < 4 or len(classes) < 0.7 * len(examples):
        return None
    return _label_sets(classes, has_sets(examples)) or (
        f"{len(classes):,} different labels for {len(examples):,} examples, such as "
        f"{quote(min(classes))}. {SWAPPED}"
    )


def has_sets(examples: Examples) -> bool:
    return any(isinstance(label, tuple) for label in examples.labels[:1])


def class_counts(examples: Examples) -> Counter[str]:
    return Counter(name for label in examples.labels for name in names_of(label))


def class_warnings(train: Examples) -> Iterator[str]:
    counts, several = class_counts(train), has_sets(train)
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
            keys = [how_to_set("multi_label", "true")] * (not several)
            keys += [how_to_set("label_separator", typed)] * (several or separator != ",")
            return (
                f"labels such as {listing(sorted(found)[:3])} look like sets of labels, but each "
                f"is one class. To read them as sets, use {' and '.join(keys)}."
            )
    return None


def class_gaps(split: Examples, train: Examples, train_name: str) -> Iterator[str]:
    if not split.labels or not train.labels:
        return
    graded, learnt = classes_in(split.labels), classes_in(train.labels)
    if unseen := sorted(graded - learnt):
        yield f"labels unseen in {train_name}, whose examples count as wrong: {listing(unseen)}."
    if absent := sorted(learnt - graded):
        yield f"no examples of {listing(absent)}, which it therefore does not grade."


def look_alikes(labels: set[str]) -> list[str]:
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
