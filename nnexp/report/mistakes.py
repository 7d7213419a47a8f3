"""Examples worth reading: common confusions, confident mistakes and likely label errors."""

import base64
import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from nnexp.data.examples import Inputs
from nnexp.evaluation.predictions import ClassPredictions, Predictions
from nnexp.report.chapter import Chapter
from nnexp.utils.wording import counted, csv_text

_MOST_EXAMPLES = 25
_MOST_PAIRS = 10
_MOST_OF_A_PAIR = 10


class Answer(NamedTuple):
    """What one model said about one example."""

    gold: list[str]
    predicted: list[str]
    confidence: float | None

    @classmethod
    def of(cls, said: ClassPredictions, example: int) -> "Answer":
        gold, predicted = ([*said.names_in(side[example])] for side in (said.gold, said.predicted))
        return cls(gold, predicted, said.confidence[example] if said.confidence else None)

    @property
    def missed(self) -> list[str]:
        return [label for label in self.gold if label not in self.predicted]

    @property
    def extra(self) -> list[str]:
        return [label for label in self.predicted if label not in self.gold]


class Example(NamedTuple):
    id: str
    texts: list[str]  # two, of a pair
    gold: list[str]
    answers: dict[str, Answer]  # by model


class ConfusedPair(NamedTuple):
    """Where an example may have any number of labels, either side may be empty."""

    missed: str
    extra: str
    size: int
    examples: list[Example]


@dataclass(frozen=True)
class Listing:
    title: str
    caption: str
    examples: list[Example]


@dataclass(frozen=True)
class Mistakes:
    """Those of the first of `models`, which the others are set against."""

    models: Mapping[str, ClassPredictions]
    has_label_sets: bool = False

    @property
    def model(self) -> str:
        return next(iter(self.models))

    @property
    def said(self) -> ClassPredictions:
        return self.models[self.model]

    @cached_property
    def wrong(self) -> list[int]:
        return _surest_first(_wrong(self.said), [self.said])

    def confused_pairs(self) -> list[ConfusedPair]:
        found = defaultdict(list)
        for example in self.wrong:
            answer = Answer.of(self.said, example)
            for pair in product(answer.missed or [""], answer.extra or [""]):
                found[pair].append(example)
        commonest = sorted(found, key=lambda pair: (-len(found[pair]), pair))[:_MOST_PAIRS]
        return [
            ConfusedPair(*p, len(found[p]), self._examples(found[p][:_MOST_OF_A_PAIR]))
            for p in commonest
        ]

    def listings(self) -> list[Listing]:
        found = [*self._confident(), *self._disagreements(), *self._missed_by_all()]
        return [listing for listing in found if listing.examples]

    def csv(self) -> str:
        """Return every mistake as a CSV file."""
        sides = ["gold", "predicted", *["missed", "extra"] * self.has_label_sets]
        rows: list[list[object]] = [
            ["id", "text", *sides, "confidence", *["slice"] * bool(self.said.slice)]
        ]
        for i in self.wrong:
            answer = Answer.of(self.said, i)
            labels = (", ".join(getattr(answer, side)) for side in sides)
            texts = map(csv_text, [self._id(i), self.said.text[i], *labels])
            rows.append([*texts, answer.confidence, *map(csv_text, self.said.slice[i : i + 1])])
        return as_csv(rows)

    def csv_link(self) -> str:
        return download_link(self.csv())

    def _confident(self) -> Iterator[Listing]:
        if self.said.confidence:
            title = f"The most confident mistakes of {self.model}"
            yield Listing(title, "", self._examples(self.wrong))

    def _disagreements(self) -> Iterator[Listing]:
        if len(pair := dict(islice(self.models.items(), 2))) < 2:
            return
        (first, one), (second, other) = pair.items()
        differ = {i for i, answer in enumerate(one.predicted) if answer != other.predicted[i]}
        caption = (
            f"They differ on {counted(len(differ), 'example')}: {first} is right on "
            f"{len(differ - _wrong(one)):,} and {second} on {len(differ - _wrong(other)):,}."
        )
        examples = self._examples(_surest_first(differ, [one, other]), models=2)
        yield Listing(f"Where {first} and {second} disagree", caption, examples)

    def _missed_by_all(self) -> Iterator[Listing]:
        if len(self.models) < 2:
            return
        missed = set.intersection(*map(_wrong, self.models.values()))
        caption = (
            f"The {len(self.models)} models share {counted(len(missed), 'mistake')}. "
            "Look here first for wrong labels."
        )
        examples = self._examples(_surest_first(missed, self.models.values()))
        yield Listing("What every model gets wrong", caption, examples)

    def _examples(self, places: list[int], models: int = 1) -> list[Example]:
        def example(i: int) -> Example:
            answers = {name: Answer.of(s, i) for name, s in islice(self.models.items(), models)}
            texts = texts_of(self.said, i)
            return Example(self._id(i), texts, answers[self.model].gold, answers)

        return list(map(example, places[:_MOST_EXAMPLES]))

    def _id(self, example: int) -> str:
        """Runs of format 1 kept none, so theirs is the example's place in the split."""
        return self.said.id[example] if self.said.id else f"#{example + 1}"


def mistakes_of(chapter: Chapter) -> Mistakes | None:
    models = {cell.short_name: said for cell, said in chapter.answers.items()}
    return Mistakes(models, chapter.task.has_label_sets) if models else None


def texts_of(predictions: Predictions, example: int) -> list[str]:
    """Return an example's text, or both texts of its pair."""
    columns = Inputs([predictions.text[example]]).text_columns()
    return [column[0] for column in columns.values()]


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """Write rows as CSV. The mark at its start makes Excel read it as UTF-8."""
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return "\ufeff" + file.getvalue()


def download_link(csv_file: str) -> str:
    content = base64.b64encode(csv_file.encode()).decode()
    return f"data:text/csv;charset=utf-8;base64,{content}"


def _wrong(said: ClassPredictions) -> set[int]:
    return set(np.flatnonzero(~said.is_right).tolist())


def _surest_first(examples: set[int], models: Iterable[ClassPredictions]) -> list[int]:
    confidences = [said.confidence for said in models if said.confidence]
    return sorted(examples, key=lambda i: (-sum(each[i] for each in confidences), i))
