"""Checking a model's gradients on a few of its training examples."""

from typing import Any

import numpy as np

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models.model import Model
from nnexp.tasks import task_of
from nnexp.training.gradcheck import worst_errors

_EXAMPLES = 8


def check_gradients(model: Model[Any], train: Examples) -> dict[str, float]:
    """Each parameter block's worst relative error."""
    if not hasattr(model, "gradient_problem"):
        raise NnexpError(
            "This model has no gradients to check. Use mlp, torch_mlp, dan or ffnn_lm."
        )
    task = task_of(train, model.tasks)
    last_of_class = {name: i for i, y in enumerate(train.labels) for name in task.classes_of(y)}
    # Few examples make a small vocabulary, so that most weights have a gradient.
    few = train.take(sorted({*range(min(_EXAMPLES, len(train))), *last_of_class.values()}))
    return worst_errors(model.gradient_problem(few), np.random.default_rng(model.seed))
