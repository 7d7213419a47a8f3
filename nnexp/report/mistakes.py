"""This part lists a classifier's common confusions, confident mistakes and likely label errors."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from nnexp.data.examples import features_in
from nnexp.evaluation.predictions import ClassPredictions, Predictions
from nnexp.report.chapter import Chapter
from nnexp.report.downloads import as_csv
from nnexp.utils.wording import counted

_MOST_EXAMPLES = 25
_MOST_PAIRS = 10
_MOST_OF_A_PAIR = 10


class Answer(NamedTuple):
    """An Answer is one model's prediction for one example."""

    gold: list[str]
    predicted: list[str]
    confidence: float | None

    @classmethod
    def of(cls, predictions: ClassPredictions, example: int) -> "Answer":
        return cls(
            gold=list(predictions.names_in(predictions.gold[example])),
            predicted=list(predictions.names_in(predictions.predicted[example])),
            confidence=predictions.confidence[example] if predictions.confidence else None,
        )

    @property
    def missed(self) -> list[str]:
        return [label for label in self.gold if label not in self.predicted]

    @property
    def extra(self) -> list[str]:
        return [label for label in self.predicted if label not in self.gold]


class Example(NamedTuple):
    id: str
    position: int
    features: dict[str, str]
    gold: list[str]
    answers: dict[str, Answer]  # by model


class ConfusedPair(NamedTuple):
    """A ConfusedPair is one label taken for another. Where none was, that side is empty."""

    missed: str
    extra: str
    size: int
    examples: list[Example]


class Listing(NamedTuple):
    title: str
    caption: str
    examples: list[Example]
    total: int  # how many there are, of which `examples` has the first


@dataclass(frozen=True)
class Mistakes:
    """These are the mistakes of the first of `models`, with which the others are compared."""

    models: Mapping[str, ClassPredictions]
    has_label_sets: bool = False

    @property
    def model(self) -> str:
        return next(iter(self.models))

    @property
    def predictions(self) -> ClassPredictions:
        return self.models[self.model]

    @cached_property
    def wrong(self) -> list[int]:
        return self.predictions.mistakes()

    @cached_property
    def by_confusion(self) -> dict[tuple[str, str], list[int]]:
        """Group the mistakes by the label that was missed and the one that was given instead."""
        by_pair = defaultdict(list)
        for example in self.wrong:
            answer = Answer.of(self.predictions, example)
            for pair in product(answer.missed or [""], answer.extra or [""]):
                by_pair[pair].append(example)
        return by_pair

    def confused_pairs(self) -> list[ConfusedPair]:
        """Return the commonest confusions, each with its most confident examples."""
        commonest = sorted(self.by_confusion.items(), key=lambda item: (-len(item[1]), item[0]))
        return [
            ConfusedPair(missed, extra, len(examples), self._examples(examples[:_MOST_OF_A_PAIR]))
            for (missed, extra), examples in commonest[:_MOST_PAIRS]
        ]

    def listings(self) -> list[Listing]:
        listings = []
        if self.predictions.confidence:
            title = f"The most confident mistakes of {self.model}"
            listings.append(Listing(title, "", self._examples(self.wrong), len(self.wrong)))
        if len(self.models) > 1:
            listings.append(self._disagreements())
        return [listing for listing in listings if listing.examples]

    def label_errors(self) -> Listing:
        """Return the examples that every model gets wrong, those that they are surest of first."""
        missed = set.intersection(*map(_wrong, self.models.values()))
        examples = self._examples(_surest_first(missed, self.models.values()))
        if len(self.models) == 1:
            caption = "With only one model, these are just its most confident mistakes."
            return Listing(f"What {self.model} gets wrong", caption, examples, len(missed))
        caption = f"The {len(self.models)} models share {counted(len(missed), 'mistake')}."
        return Listing("What every model gets wrong", caption, examples, len(missed))

    def csv(self) -> str:
        """Return every mistake as a CSV file."""
        answers = [Answer.of(self.predictions, i) for i in self.wrong]
        columns: dict[str, list[object]] = {}
        for name in ["gold", "predicted", *(["missed", "extra"] if self.has_label_sets else [])]:
            columns[name] = [", ".join(getattr(answer, name)) for answer in answers]
        columns["confidence"] = [answer.confidence for answer in answers]
        return as_csv(self.predictions.take(self.wrong), list(map(self._id, self.wrong)), columns)

    def _disagreements(self) -> Listing:
        first_name, second_name = islice(self.models, 2)
        first, second = self.models[first_name], self.models[second_name]
        differ = {i for i, label in enumerate(first.predicted) if label != second.predicted[i]}
        caption = (
            f"They differ on {counted(len(differ), 'example')}: "
            f"{first_name} is right on {len(differ - _wrong(first)):,} "
            f"and {second_name} on {len(differ - _wrong(second)):,}."
        )
        examples = self._examples(_surest_first(differ, [first, second]), models_shown=2)
        title = f"Where {first_name} and {second_name} disagree"
        return Listing(title, caption, examples, len(differ))

    def _examples(self, positions: list[int], models_shown: int = 1) -> list[Example]:
        names = list(self.models)[:models_shown]
        examples = []
        for i in positions[:_MOST_EXAMPLES]:
            answers = {name: Answer.of(self.models[name], i) for name in names}
            features = features_of(self.predictions, i)
            gold = answers[self.model].gold
            examples.append(Example(self._id(i), i, features, gold, answers))
        return examples

    def _id(self, example: int) -> str:
        """Return an example's id. Runs of format 1 kept none, so it is its place in the split."""
        return self.predictions.id[example] if self.predictions.id else f"#{example + 1}"


def mistakes_of(chapter: Chapter) -> Mistakes | None:
    models = {cell.short_name: predictions for cell, predictions in chapter.predictions.items()}
    return Mistakes(models, chapter.task.has_label_sets) if models else None


def features_of(predictions: Predictions, example: int) -> dict[str, str]:
    """Return an example's cell in each feature column."""
    return {name: cells[example] for name, cells in features_in(predictions.metadata).items()}


def _wrong(predictions: ClassPredictions) -> set[int]:
    return set(np.flatnonzero(~predictions.is_right).tolist())


def _surest_first(examples: set[int], models: Iterable[ClassPredictions]) -> list[int]:
    confidences = [predictions.confidence for predictions in models if predictions.confidence]
    return sorted(examples, key=lambda i: (-sum(of_model[i] for of_model in confidences), i))
