"""Examples worth reading: confident mistakes, disagreements and likely label errors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean

from nnexp.evaluation.one_label import LabelPredictions
from nnexp.report.study import Study, is_floor

MOST_EXAMPLES = 25


@dataclass(frozen=True)
class Listing:
    """Some examples by their position, with what each of `models` said about them."""

    title: str
    caption: str
    models: Mapping[str, LabelPredictions]
    examples: list[int]


def listings(study: Study) -> list[Listing]:
    models = {cell.name: said for cell, said in study.answers.items() if not is_floor(cell)}
    found = [*_confident_mistakes(models), *_disagreements(models), *_missed_by_all(models)]
    return [listing for listing in found if listing.examples]


def _confident_mistakes(models: Mapping[str, LabelPredictions]) -> Iterator[Listing]:
    for name, said in islice(models.items(), 1):
        wrong = _wrong(said)
        caption = f"{name} gets {len(wrong):,} of {len(said.gold):,} examples wrong."
        yield _listing(f"The most confident mistakes of {name}", caption, {name: said}, wrong)


def _disagreements(models: Mapping[str, LabelPredictions]) -> Iterator[Listing]:
    if len(pair := dict(islice(models.items(), 2))) < 2:
        return
    (first, one), (second, other) = pair.items()
    differ = {i for i, answer in enumerate(one.predicted) if answer != other.predicted[i]}
    caption = (
        f"They differ on {len(differ):,} examples: {first} is right on "
        f"{len(differ - _wrong(one)):,} and {second} on {len(differ - _wrong(other)):,}."
    )
    yield _listing(f"Where {first} and {second} disagree", caption, pair, differ)


def _missed_by_all(models: Mapping[str, LabelPredictions]) -> Iterator[Listing]:
    if len(models) < 2:
        return
    missed = set.intersection(*map(_wrong, models.values()))
    caption = (
        f"All {len(models)} trained models miss {len(missed):,} of the examples. "
        "Look here first for wrong labels."
    )
    ranked = _listing("What every model gets wrong", caption, models, missed)
    yield replace(ranked, models=dict(islice(models.items(), 1)))


def _wrong(said: LabelPredictions) -> set[int]:
    return {i for i, gold in enumerate(said.gold) if said.predicted[i] != gold}


def _listing(
    title: str, caption: str, models: Mapping[str, LabelPredictions], examples: set[int]
) -> Listing:
    def doubt(example: int) -> tuple[float, int]:
        return -fmean(said.confidence[example] for said in models.values()), example

    caption += f" These are the first {MOST_EXAMPLES}." * (len(examples) > MOST_EXAMPLES)
    return Listing(title, caption, models, sorted(examples, key=doubt)[:MOST_EXAMPLES])
