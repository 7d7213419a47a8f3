"""Answers from a file, set beside the gold labels so that any metric can grade them."""

from collections.abc import Sequence

import numpy as np

from nnexp.data.answers import Labelled
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.evaluation.predictions import Classified
from nnexp.evaluation.task import LabelTask
from nnexp.utils.arrays import Array
from nnexp.utils.wording import listing

# Probabilities that were rounded for a file miss a sum of 1 by less than this.
_ROUNDING = 0.05


def graded(
    task: LabelTask, gold: Examples, answers: Labelled, classes: Sequence[str]
) -> Classified:
    """`answers` are in the order of `gold`. If they have scores, each of `classes` needs one."""
    if not answers.scores:
        return task.predictions(
            gold.texts, gold.labels, answers.labels, id=gold.ids, slice=gold.slices
        )
    return task.graded(gold, classes, _probabilities(task, answers, classes), answers.labels)


def _probabilities(task: LabelTask, answers: Labelled, classes: Sequence[str]) -> Array:
    scores = np.array([[own.get(name, np.nan) for name in classes] for own in answers.scores])
    add_up = task.name == "classification"
    if add_up and len(classes) == 2:
        scores = np.where(np.isnan(scores), 1 - scores[:, ::-1], scores)
    lacking = [name for name, own in zip(classes, scores.T, strict=True) if np.isnan(own).any()]
    if lacking:
        raise NnexpError(
            f"{answers.file} lacks scores for {listing(lacking, 5)}. "
            "Give every example a score for each class, or give no scores."
        )
    is_off = ((scores < 0) | (scores > 1)).any(axis=1)
    is_off |= add_up and abs(scores.sum(axis=1) - 1) > _ROUNDING
    if len(off := np.flatnonzero(is_off).tolist()):
        which = listing([answers.ids[i] for i in off] if answers.ids else [i + 1 for i in off], 5)
        raise NnexpError(
            f"{answers.file}: the scores of {which} are not probabilities. Each must be from 0 to "
            f"1{', and together they must make 1: take the softmax of logits' * add_up}."
        )
    return scores
