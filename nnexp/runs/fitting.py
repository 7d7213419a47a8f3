"""From a config and its data to a trained and graded model. Nothing is logged here."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS now, so that the thread limit reaches it)
from threadpoolctl import threadpool_limits

from nnexp.data.examples import Dataset
from nnexp.errors import NnexpError
from nnexp.evaluation.predictions import Predictions
from nnexp.models.model import Model
from nnexp.runs.config import RunConfig
from nnexp.training.history import OnEpoch


@dataclass(frozen=True)
class Fitted:
    model: Model[Any]
    predictions: dict[str, Predictions]
    seconds: float

    def scores(self) -> dict[str, float]:
        return {
            f"{split}/{metric}": value
            for split, predictions in self.predictions.items()
            for metric, value in predictions.scores().items()
        }


def fit_and_grade(config: RunConfig, dataset: Dataset, on_epoch: OnEpoch | None = None) -> Fitted:
    """With `refit`, dev is graded before the model learns from it, and test after."""
    model = config.model.build(config.seed)
    predictions = {}
    with _thread_limit(config.threads):
        start = time.perf_counter()
        model.fit(dataset.train, dataset.dev, select_by=config.metric, on_epoch=on_epoch)
        if dataset.dev:
            predictions["dev"] = model.grade_dev(dataset.dev)
            if config.refit:
                model.refit(dataset.train + dataset.dev)
        seconds = time.perf_counter() - start
        predictions["test"] = test = model.grade(dataset.test)
    if not test.is_finite:
        raise NnexpError("The trained model's scores are not finite. Try a lower model.lr.")
    return Fitted(model, predictions, seconds)


@contextmanager
def _thread_limit(threads: int) -> Iterator[None]:
    """The count decides the order of sums, so it must not depend on how a job is launched."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        stack.enter_context(threadpool_limits(threads))
        yield
