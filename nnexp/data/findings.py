"""Findings are the ways in which data can bias a score, which no interval would show.

Each kind is one function. It shows an example, says what the score suffers, and names the mend.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import median
from typing import NamedTuple

from nnexp.data.cells import MISSING, are_numbers, is_number, parse_numbers
from nnexp.data.clues import Clue, Labels, at_most, edges_of, runs_of, terms_of
from nnexp.data.examples import Examples, Label
from nnexp.data.labels import LabelRules
from nnexp.data.near_copies import NearCopies, near_copies_among, words_of
from nnexp.data.splits import text_key
from nnexp.data.times import parse_times
from nnexp.data.unread import Uncut
from nnexp.errors import NnexpError
from nnexp.utils.grouping import group_by
from nnexp.utils.wording import printable, quote

LOOKED_FOR = (
    "repeated texts and near copies; headers, footers and words that give a label away; features "
    "or an order of rows that predict it; and dates or authors that the cuts ignore"
)

# Published corpora share up to 2% of their test texts with train, which moves no ranking.
_SERIOUS_SHARE = 0.03
_SUSPICIOUS_FIT = 0.5  # the share of a label's variance that one column explains
_LONG_TEXT = 40  # words

_SET_OFF = re.compile(r"[\n:\[\]|#<>*=：【】]|--")
_DATE = re.compile(r"(?i)\d+([-/.])\w+\1\d+|^\d{4}-\d\d$|\b[a-z]{3,9}\b.*\b(19|20)\d\d\b")
_TIME_NAME = re.compile(r"(?i)date|timestamp|created|published|(^|[\W_])(year|ts|time|at)$")
_AUTHOR_NAME = re.compile(
    r"(?i)(author|user|writer|speaker|sender|reviewer|customer|patient|student|account|thread"
    r"|conversation|dialog(ue)?|session|doc(ument)?|article|group)[ _]?(id|name)?$"
)


class Finding(NamedTuple):
    """A Finding is about one `split`. A serious one stands above every verdict on its data."""

    kind: str
    split: str
    text: str
    serious: bool

    @property
    def message(self) -> str:
        return f"{self.split}: {self.text}"


@dataclass(frozen=True)
class Splits:
    """These are the splits by name. The first is trained on, and one alone is yet to be cut."""

    examples: Mapping[str, Examples]
    task: LabelRules

    @property
    def first(self) -> tuple[str, Examples]:
        return next(iter(self.examples.items()))

    @cached_property
    def keys(self) -> dict[str, list[str]]:
        return {name: list(map(text_key, split.texts)) for name, split in self.examples.items()}

    @cached_property
    def copies(self) -> NearCopies:
        return near_copies_among(text for split in self.examples.values() for text in split.texts)

    def in_turn(self) -> Iterator[tuple[str, str]]:
        """Yield the names of each split and a later one, unless that is the same by design."""
        for earlier, later in combinations(self.examples, 2):
            if self.examples[earlier] is not self.examples[later]:
                yield earlier, later

    def graded(self) -> Iterator[tuple[str, Examples]]:
        """Yield the splits that a model of the first is graded on, with their names."""
        train_name, _ = self.first
        for earlier, later in self.in_turn():
            if earlier == train_name:
                yield later, self.examples[later]


def find(splits: Splits, uncut: Uncut) -> list[Finding]:
    """Return every finding, starting with the serious ones."""
    kinds = [overlap, near_copies, shared_groups, earlier_times]
    name, train = splits.first
    if train.labels:
        kinds += [give_aways, telling_features]
    found = [finding for kind in kinds for finding in kind(splits)]
    if uncut.heads:
        files = Splits(uncut.heads, splits.task)
        found += [*ignored_dates(files), *ignored_authors(files)]
    found += telling_order(name, uncut.ordered_labels, splits.task)
    return sorted(found, key=lambda finding: not finding.serious)


# What the splits share


def overlap(splits: Splits) -> Iterator[Finding]:
    for earlier, later in splits.in_turn():
        exact, keys = set(splits.keys[earlier]), splits.keys[later]
        folded = set(map(str.casefold, exact))
        shared = [key for key in keys if key.casefold() in folded]
        if not shared:
            continue
        text = f"overlap with {earlier}, which has {len(shared):,} of its {len(keys):,} texts"
        if other_case := sum(key not in exact for key in shared):
            text += f", {other_case:,} of them differing only in case"
        text += f". One is {quote(shared[0])}."
        serious = len(shared) >= _SERIOUS_SHARE * len(keys)
        if serious:
            text += (
                f" That is {len(shared) / len(keys):.0%}, so {later} scores may be too high. "
                "Remove them from one side, or score the rest with nnexp table --extras novel."
            )
        yield Finding("overlap", later, text, serious)


def near_copies(splits: Splits) -> Iterator[Finding]:
    """Find near copies across the splits or, if there are none, within each."""
    across = [_copies_between(splits, earlier, later) for earlier, later in splits.in_turn()]
    within = (_copies_between(splits, name, name) for name in splits.examples)
    found = list(filter(None, across if any(across) else within))
    if found:  # One stands for all, since they have one cause and one mend.
        *_, last = splits.examples
        yield max(found, key=lambda finding: (finding.serious, finding.split == last))


def _copies_between(splits: Splits, earlier: str, later: str) -> Finding | None:
    sources, split = splits.examples[earlier], splits.examples[later]
    source_of = _sources_of_copies(splits, earlier, later)
    telling = [i for i in source_of if split.texts[i] in splits.copies.telling]
    # Short texts are alike by nature, and short pairs are often made by varying one another.
    are_varied = split.inputs.are_pairs and _median_words(split.texts) < _LONG_TEXT
    serious_share = 0.2 if are_varied else 0.04
    if len(telling) < 0.02 * len(split) and len(source_of) < max(0.15 * len(split), 10):
        return None
    differing = 0
    if sources.labels and split.labels:
        differing = sum(split.labels[i] != sources.labels[j] for i, j in source_of.items())
    shown = (telling or list(source_of))[0]
    text = (
        f"{len(source_of):,} of its {len(split):,} texts have a near copy in "
        f"{'it' if earlier == later else earlier}, such as {quote(split.texts[shown], 70)} and "
        f"{quote(sources.texts[source_of[shown]], 70)}. "
    )
    if differing:
        text += f"For {differing:,} of them the labels differ. "
    # Numbers that differ may still be close.
    direction = (
        "low" if splits.task.classes(split.labels) and differing > len(source_of) / 2 else "high"
    )
    text += (
        f"A model recalls a copy's label, so scores across such a cut may be too {direction}. "
        "data.group_similar=true keeps copies together where nnexp cuts. "
        "To score the texts that have none, use nnexp table --extras novel."
    )
    is_graded_across = earlier != later or len(splits.examples) == 1
    serious = is_graded_across and len(telling) >= max(serious_share * len(split), 3)
    return Finding("near copies", later, text, serious)


def _sources_of_copies(splits: Splits, earlier: str, later: str) -> dict[int, int]:
    """Map the position of each later text to that of an earlier near copy, if it has one.

    Across splits an equal text is `overlap`. Within one, cuts keep equal texts and groups whole.
    """
    family_of = splits.copies.families
    sources, split = splits.examples[earlier], splits.examples[later]
    if earlier == later:
        groups = split.groups or [""] * len(split)
        units = [group or key for group, key in zip(groups, splits.keys[later], strict=True)]
        source_units, equal = units, set()
    else:
        units = [key.casefold() for key in splits.keys[later]]
        source_units = [key.casefold() for key in splits.keys[earlier]]
        equal = set(source_units)
    relatives: dict[int, dict[str, int]] = {}
    for j, text in enumerate(sources.texts):
        if text in family_of:
            relatives.setdefault(family_of[text], {}).setdefault(source_units[j], j)
    source_of = {}
    for i, text in enumerate(split.texts):
        if text in family_of and units[i] not in equal:
            others = (
                j for unit, j in relatives.get(family_of[text], {}).items() if unit != units[i]
            )
            source_of[i] = next(others, -1)
    return {i: j for i, j in source_of.items() if j >= 0}


def shared_groups(splits: Splits) -> Iterator[Finding]:
    _, train = splits.first
    seen = set(train.groups) - {""}
    for name, split in splits.graded():
        if shared := [group for group in split.groups if group in seen]:
            text = (
                f"{len(shared):,} of its {len(split):,} examples are of groups that are trained on "
                f"too, such as {quote(shared[0])}, so its scores may be too high for new groups. "
                "nnexp keeps groups whole only where it makes the cut, without data.time_column."
            )
            # Whoever cuts by time expects the same authors to come again.
            serious = len(shared) >= _SERIOUS_SHARE * len(split) and not train.times
            yield Finding("groups", name, text, serious)


def earlier_times(splits: Splits) -> Iterator[Finding]:
    _, train = splits.first
    for name, split in splits.graded():
        if earlier := _before_the_end(train.times, split.times):
            text = (
                f"{len(earlier):,} of its {len(split):,} examples are earlier than the last that "
                f"is trained on, such as {quote(earlier[0])}, so its scores may be too high for "
                "later texts. Give one file as data.train, and data.time_column cuts it in order."
            )
            yield Finding("times", name, text, len(earlier) >= _SERIOUS_SHARE * len(split))


def _before_the_end(trained: Sequence[str], graded: Sequence[str]) -> list[str]:
    """Return the `graded` times that are earlier than the last of the `trained` ones."""
    times = _times_or_none([*trained, *graded]) if trained and graded else None
    if not times:
        return []
    end = max(times[: len(trained)])
    return [cell for cell, time in zip(graded, times[len(trained) :], strict=True) if time < end]


def _times_or_none(cells: Sequence[str]) -> Sequence[float] | None:
    try:
        return parse_times(cells, str)
    except NnexpError:  # The part of a column that one fold has may leave the days in doubt.
        return None


# What gives the label away


def give_aways(splits: Splits) -> Iterator[Finding]:
    """Find a header or a footer that marks a label or, failing that, a word."""
    name, train = splits.first
    sample = at_most(train, 5_000)
    labels = Labels.of(sample.labels, splits.task)
    for role, texts in sample.inputs.text_columns().items():
        marks = list(_edges(texts, labels)) or _words(texts, labels)
        for kind, verb, clue, serious in marks:
            example = clue.describe("texts" if role == "text" else "second texts", verb)
            text = (
                f"a {kind} gives the label away: {example}. A model need read nothing else, so "
                "scores are too high unless new texts will have it too. Otherwise remove it."
            )
            yield Finding(kind, name, text, serious)


def _edges(texts: Sequence[str], labels: Labels) -> Iterator[tuple[str, str, Clue, bool]]:
    """Find a start and an end that mark a label. An honest one runs on into a short text."""
    for kind, verb in ("header", "start with"), ("footer", "end with"):
        clues = labels.clues([edges_of(text, at_end=kind == "footer") for text in texts])
        set_off = [clue for clue in clues if _SET_OFF.search(clue.mark)]
        plain = [clue for clue in clues if clue.recall >= 0.9]
        if clue := _strongest(set_off + plain if labels.share_with(plain) >= 0.05 else set_off):
            yield kind, verb, clue, bool(set_off) or _median_words(texts) >= 12


def _words(texts: Sequence[str], labels: Labels) -> list[tuple[str, str, Clue, bool]]:
    """Find a word that marks a label. An honest one recurs in a long text, and has companions."""
    counts = [Counter(terms_of(text)) for text in texts]
    clues = labels.clues(counts)
    once = []
    if _median_words(texts) >= _LONG_TEXT:
        repeats = Counter(word for words in counts for word in words if words[word] > 1)
        common = [clue for clue in clues if clue.recall >= 0.5 and clue.examples >= 20]
        once = [clue for clue in common if repeats[clue.mark] <= 0.03 * clue.examples]
    alone = []
    for of_label in group_by(clues, lambda clue: clue.label).values():
        if all(clue.recall >= 0.75 for clue in of_label):
            alone += of_label
    serious = labels.share_with(once) >= 0.05
    clue = _strongest(once if serious else alone)
    if clue and (serious or labels.share_with(alone) >= 0.15):
        return [("word", "have", clue, serious)]
    return []


def _strongest(clues: Sequence[Clue]) -> Clue | None:
    return max(clues, key=lambda clue: (clue.examples * clue.recall, len(clue.mark)), default=None)


def _median_words(texts: Sequence[str]) -> float:
    return median(len(words_of(text)) for text in texts[:: len(texts) // 200 + 1])


def telling_features(splits: Splits) -> Iterator[Finding]:
    name, train = splits.first
    if not train.features:
        return
    sample = at_most(train, 20_000)
    labels = Labels.of(sample.labels, splits.task)
    for column, cells in sample.features.items():
        fit = labels.fit(_in_ranges(cells) if are_numbers(train.features[column]) else cells)
        if fit.explained >= _SUSPICIOUS_FIT:
            text = (
                f"the feature {quote(column)} predicts the label almost alone: {fit.example}. "
                "If it is filled in after the label is known, the score is far too high. "
                "Then leave it out of data.feature_columns."
            )
            yield Finding("feature", name, text, serious=True)


def _in_ranges(cells: Sequence[str]) -> list[str]:
    """Name the narrow range that each number lies in. A missing one stays as it is."""
    known = [cell for cell in cells if cell.lower() not in MISSING]
    range_of = dict(zip(known, runs_of(parse_numbers(known, str), known), strict=True))
    return [range_of.get(cell, cell) for cell in cells]


# What a file holds, and the cuts ignore


def telling_order(name: str, in_order: Sequence[Label], task: LabelRules) -> Iterator[Finding]:
    rows = range(0, len(in_order), len(in_order) // 20_000 + 1)
    labels = Labels.of([in_order[row] for row in rows], task)
    fit = labels.fit(runs_of(rows, [f"row {row + 1}" for row in rows]))
    if fit.explained >= _SUSPICIOUS_FIT:
        text = (
            f"the order of the rows predicts the label: {fit.example}. That is harmless to nnexp's "
            "random cuts, but keep ids and row numbers out of data.feature_columns. If the rows "
            "are in the order of time, scores are too high without data.time_column."
        )
        yield Finding("order", name, text, serious=False)


def ignored_dates(files: Splits) -> Iterator[Finding]:
    name, train = files.first
    if train.times:
        return
    for column in train.features:
        dated = train.take(i for i, cell in enumerate(train.features[column]) if cell)
        cells = dated.features.get(column, ())
        if len(set(cells)) < 3 or not _look_like_dates(column, cells):
            continue
        tested = [cell for _, test in files.graded() for cell in test.features.get(column, ())]
        if len(files.examples) > 1 and not _before_the_end(cells, list(filter(None, tested))):
            continue
        text = f"the cuts ignore the dates in {quote(column)}, such as {quote(cells[0])}. "
        fit = Labels.of(dated.labels, files.task).fit(runs_of(_times_or_none(cells) or (), cells))
        if serious := fit.explained >= _SUSPICIOUS_FIT:
            text += f"The labels change with time: {fit.example}. "
        text += (
            "A model is tested on the period that it learnt from, so scores may be too high for "
            f"later texts. data.time_column={printable(column)} cuts in the order of time."
        )
        yield Finding("dates", name, text, serious)


def _look_like_dates(column: str, cells: Sequence[str]) -> bool:
    if all(map(is_number, cells)):  # years, or seconds since 1970
        return bool(_TIME_NAME.search(column)) and min(map(len, cells)) >= 4
    first = cells[:50]
    if not all(len(cell) < 50 and _DATE.search(cell) for cell in first):
        return False
    # One at a time, since a column that could be day-first or month-first holds dates too.
    return bool(_TIME_NAME.search(column)) or any(_times_or_none([cell]) for cell in first)


def ignored_authors(files: Splits) -> Iterator[Finding]:
    name, train = files.first
    if train.times:
        return
    units = [group or row for row, group in enumerate(train.groups or [""] * len(train))]
    for column, cells in train.features.items():
        in_units = dict.fromkeys(zip(cells, units, strict=True))  # a group counts once
        sizes = Counter(cell for cell, _ in in_units if cell.lower() not in MISSING)
        is_named = bool(_AUTHOR_NAME.search(column))
        if len(sizes) < (5 if is_named else max(20, len(train) / 50)):
            continue
        if not is_named and (are_numbers(cells) or _look_like_dates(column, list(sizes))):
            continue
        if len(files.examples) == 1:
            graded, shared = cells, [cell for cell in cells if sizes[cell] > 1]
        else:
            graded = tuple(c for _, test in files.graded() for c in test.features.get(column, ()))
            shared = [cell for cell in graded if cell in sizes]
        explained, example = Labels.of(train.labels, files.task).fit(cells)
        is_telling = explained >= _SUSPICIOUS_FIT
        if len(shared) <= 0.1 * len(graded) or not (is_named or is_telling):
            continue
        text = (
            f"the cuts ignore {quote(column)}, in which {len(shared) / len(graded):.0%} of the "
            f"rows share their value with a training row, such as {quote(shared[0])}. "
        )
        if is_telling:
            text += f"It predicts the label: {example}. "
        text += (
            "If it names an author or a source, scores may be too high for new ones. "
            f"data.group_column={printable(column)} keeps each in one split."
        )
        yield Finding("authors", name, text, is_named and is_telling)
