"""In this task each text has one class, or else the label that `data.unknown_label` names.

A model learns that label like any class, if train has examples of it. But texts that fit no class
have little in common, so it is also the answer wherever no class stands out enough.
"""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from nnexp.data.examples import Examples
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.metric import Metric
from nnexp.tasks.one_label import OneLabel
from nnexp.tasks.task import Thresholds
from nnexp.utils.arrays import Array
from nnexp.utils.wording import counted, listing, quote

log = logging.getLogger(__name__)

# With fewer dev examples of the label than this, the threshold declines a fixed share of dev.
_LEAST_ON_DEV = 5
_FIXED_SHARE = 0.05
# The threshold gives up at most this much of in-scope accuracy plus recall, to decline less.
_MOST_SLACK = 0.05
# A refit may learn from up to this many times the odds of the label that the first fit had.
_MOST_GROWTH = 2
_SIMILARITY_OF_A_SLIP = 0.8


class OpenSet(OneLabel):
    """This is `OneLabel`, where `unknown_label` means "none of the classes".

    That label's threshold is on `misfits`, and not on its probability.
    """

    unknown_label: str
    fits_thresholds = True

    def __init__(self, unknown_label: str) -> None:
        self.unknown_label = unknown_label

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """Accuracy would favour whichever model suits dev's share of the label, so it is second."""
        return metric_named(f"open_set:{self.unknown_label}"), *super().metrics

    def check_settings(self, settings: DataSettings) -> None:
        super().check_settings(settings)
        if not (settings.dev_fraction or settings.dev_folds):
            raise NnexpError(
                "data.unknown_label needs a dev split to set its threshold on. "
                "Set data.dev_fraction above 0, or data.dev_folds=5."
            )

    def check_splits(self, counts: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
        label = self.unknown_label
        classes = {name.casefold(): name for split in counts.values() for name in split}
        if not any(label in split for split in counts.values()):
            if alike := get_close_matches(label.casefold(), classes, 1, _SIMILARITY_OF_A_SLIP):
                raise NnexpError(
                    f"data.unknown_label is {quote(label)}, which no example has. Did you mean "
                    f"{quote(classes[alike[0]])}? If not, choose a name that is less like it."
                )
            yield (
                f"No example has data.unknown_label, {quote(label)}, so nothing tests whether such "
                f"texts are caught. The labels are {listing(sorted(classes.values()))}."
            )
        if counts.get("dev", counts["train"]).get(label, 0) < _LEAST_ON_DEV:
            yield (
                f"dev: under {_LEAST_ON_DEV} examples of {quote(label)}, so each model gives that "
                f"label to texts like its least sure {_FIXED_SHARE:.0%} of dev. Add some to dev "
                "for a better threshold."
            )

    def to_relearn(self, examples: Examples, first_counts: Mapping[str, int]) -> Examples:
        """Leave out the unknown examples that would make the label much likelier than it was."""
        label = self.unknown_label
        unknown = [i for i, name in enumerate(examples.labels) if name == label]
        first_known = sum(count for name, count in first_counts.items() if name != label)
        odds = first_counts.get(label, 0) / max(first_known, 1)
        # The limit goes by the other examples, so a second call leaves out no more.
        surplus = set(unknown[round(_MOST_GROWTH * odds * (len(examples) - len(unknown))) :])
        if not surplus:
            return examples
        log.warning(
            "The refit leaves out %s of %s, since its threshold was set for a model with fewer.",
            counted(len(surplus), "example"),
            quote(label),
        )
        return examples.take([i for i in range(len(examples)) if i not in surplus])

    def misfits(self, scores: Array, classes: Sequence[str]) -> Array:
        """Return how badly each row fits its likeliest class, from 0 to 1."""
        is_known = np.array(classes) != self.unknown_label
        best = scores[:, is_known].max(axis=1).astype(float)
        if is_known.all():
            return 1 - best
        # The label's own probability is a poor guide if it had few examples. A root tempers it.
        own = scores[:, ~is_known][:, 0].astype(float)
        tempered = np.cbrt(own + 1e-6)
        return np.where(own > best, 1, tempered / (tempered + best))

    def choose(self, scores: Array, classes: Sequence[str], thresholds: Thresholds) -> list[str]:
        of_classes = dict(thresholds)
        threshold = of_classes.pop(self.unknown_label, 1)
        labels = super().choose(scores, classes, of_classes)
        for i in np.flatnonzero(self.misfits(scores, classes) > threshold):
            labels[i] = self.unknown_label
        return labels

    def fit_thresholds(
        self, scores: Array, gold: Sequence[str], classes: Sequence[str], metric: Metric
    ) -> Thresholds:
        """Fit the unknown label's threshold, which is the same whatever the `metric`."""
        if not len(gold):
            return {}
        misfits = self.misfits(scores, classes)
        is_unknown = np.array(gold) == self.unknown_label
        is_right = np.array(gold) == np.array(self.choose(scores, classes, {}))
        right, unknown = misfits[is_right & ~is_unknown], misfits[is_unknown]
        if len(unknown) >= _LEAST_ON_DEV and len(right):
            worst_kept = _balanced_cut(right, unknown, in_scope=len(gold) - len(unknown))
        else:
            worst_kept = np.quantile(misfits, 1 - _FIXED_SHARE, method="higher")
        # Halfway to the next, so that neither rounding nor a refit moves many texts across.
        best_declined = misfits[misfits > worst_kept].min(initial=1)
        return {self.unknown_label: float(worst_kept + best_declined) / 2}

    def describe_answers(self, classes: Sequence[str]) -> str:
        known = [name for name in classes if name != self.unknown_label]
        return f"{super().describe_answers(known)}, or {quote(self.unknown_label)} if none fits"

    def check_thresholds(self, labels: Collection[str], classes: Sequence[str]) -> None:
        if self.unknown_label in labels:
            raise NnexpError(
                f"{quote(self.unknown_label)} is data.unknown_label, whose threshold was set in "
                "training. Ask for a precision only of the other classes."
            )
        super().check_thresholds(labels, classes)


def _balanced_cut(right: Array, unknown: Array, in_scope: int) -> float:
    """Return the highest misfit to answer at, so that in-scope accuracy plus recall is greatest.

    `right` has the misfits of the right answers among the `in_scope` examples. Dev has few
    `unknown` ones, and the top is flat, so of the cuts that it cannot tell from the best one, this
    is the one that declines least.
    """
    cuts = np.sort(right)
    accuracy = np.searchsorted(cuts, cuts, side="right") / in_scope
    caught = len(unknown) - np.searchsorted(np.sort(unknown), cuts, side="right")
    total = accuracy + caught / len(unknown)
    recall = caught[total.argmax()] / len(unknown)
    error = np.sqrt(recall * (1 - recall) / len(unknown))
    slack = min(2 * error, _MOST_SLACK)
    return float(cuts[total >= total.max() - slack].max())
