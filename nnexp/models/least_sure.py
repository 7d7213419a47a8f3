"""The texts to label next are those that a model is least sure of, and that are not alike."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnexp.data.examples import Examples, Label
from nnexp.data.splits import text_key
from nnexp.features.tokens import Vocabulary, character_ngrams
from nnexp.models.predictor import Predictor

_FEWEST_CANDIDATES, _CANDIDATES_FOR_EACH = 5000, 10
# Two texts are near copies if their character trigrams have at least this cosine.
_NEAR_COPY = 0.7
_CHARACTERS_COMPARED = 1000


class Candidate(NamedTuple):
    """A Candidate is an unlabelled text, at its `position` in the pool, with the model's guess."""

    position: int
    text: str
    label: Label
    margin: float


def least_sure(
    model: Predictor[Any], pool: Examples, count: int, labelled: Iterable[str] = ()
) -> list[Candidate]:
    """Choose up to `count` of the pool's texts, none of which is blank, a copy or `labelled`."""
    candidates = _candidates(model, pool, _new_texts(pool.texts, labelled))
    kept = max(_FEWEST_CANDIDATES, _CANDIDATES_FOR_EACH * count)
    return _varied(heapq.nsmallest(kept, candidates, key=lambda one: one.margin), count)


def _new_texts(texts: Sequence[str], labelled: Iterable[str]) -> list[int]:
    seen = {"", *map(_plain, labelled)}
    positions = []
    for i, text in enumerate(map(_plain, texts)):
        if text not in seen:
            seen.add(text)
            positions.append(i)
    return positions


def _candidates(model: Predictor[Any], pool: Examples, positions: list[int]) -> Iterator[Candidate]:
    task, thresholds = model.task, model.calibration.thresholds
    for start in range(0, len(positions), _FEWEST_CANDIDATES):
        batch = positions[start : start + _FEWEST_CANDIDATES]
        inputs = pool.take(batch).inputs
        scores = model.final_scores(inputs)
        # A model that may decline would decline just these texts, and a guess is of more help.
        guesses = task.choose(scores, model.classes, thresholds)
        margins = task.margins(scores, model.classes, thresholds).tolist()
        yield from map(Candidate, batch, inputs, guesses, margins)


def _varied(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """Take the candidates in order, but near copies of those taken only as a last resort."""
    texts = (_plain(candidate.text)[:_CHARACTERS_COMPARED] for candidate in candidates)
    _vocabulary, rows = Vocabulary.learn(set(character_ngrams(text, 3, 3)) for text in texts)
    norms = np.sqrt(rows.getnnz(axis=1))
    is_near_copy = np.zeros(len(candidates), bool)
    taken: list[Candidate] = []
    passed_over = []
    for i, candidate in enumerate(candidates):
        if is_near_copy[i]:
            passed_over.append(candidate)
        elif len(taken) < count:
            taken.append(candidate)
            shared = rows @ rows[i].toarray()[0]
            is_near_copy |= shared >= _NEAR_COPY * norms * norms[i]
    return (taken + passed_over)[:count]


def _plain(text: str) -> str:
    """Return a text in a form in which case and spacing do not count."""
    return text_key(text.casefold())
