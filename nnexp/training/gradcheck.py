"""This module compares a model's gradients with central finite differences."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnexp.utils.arrays import Array

_CLOSE_ENOUGH = 1e-6
_STEEPEST_ENTRIES = _RANDOM_ENTRIES = 20
# A step that straddles ReLU's kink misleads, so a smaller one is tried too.
# A wrong gradient is wrong at every step.
_STEPS = (1e-4, 1e-5, 1e-6, 1e-7)
# Below this, rounding in the loss is all that a difference would measure.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class GradientProblem:
    """A GradientProblem has float64 blocks (weight arrays), and functions for loss and gradient."""

    blocks: dict[str, Array]
    loss: Callable[[], float]
    gradients: Callable[[], dict[str, Array]]


def worst_errors(problem: GradientProblem, rng: np.random.Generator) -> dict[str, float]:
    """Return each block's worst relative error, over its steepest entries and random ones."""
    for block in problem.blocks.values():
        # Away from the start, where zeros can hide a wrong gradient or sit on a kink.
        block += rng.uniform(-0.05, 0.05, block.shape)
    errors = {}
    for name, gradient in problem.gradients().items():
        steepest = np.argsort(-np.abs(gradient), axis=None)[:_STEEPEST_ENTRIES]
        entries = {*steepest, *rng.permutation(gradient.size)[:_RANDOM_ENTRIES]}
        block = problem.blocks[name]
        entry_errors = [_relative_error(problem.loss, block, i, gradient.flat[i]) for i in entries]
        errors[name] = float(np.max(entry_errors))
    return errors


def _relative_error(loss: Callable[[], float], block: Array, entry: int, claimed: float) -> float:
    start = block.flat[entry]
    errors = []
    for step in _STEPS:
        block.flat[entry] = start + step
        above = loss()
        block.flat[entry] = start - step
        below = loss()
        block.flat[entry] = start
        measured = (above - below) / (2 * step)
        errors.append(abs(measured - claimed) / max(abs(measured), abs(claimed), _NEGLIGIBLE))
        if errors[-1] < _CLOSE_ENOUGH:
            break
    return min(errors)
