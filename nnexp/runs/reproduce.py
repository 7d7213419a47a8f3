"""Training a stored run's config again, and saying what came out differently."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nnexp.errors import NnexpError
from nnexp.models.code import trusting
from nnexp.models.spec import refuse_foreign_code
from nnexp.runs.config import RunConfig, set_key
from nnexp.runs.fitting import Fitted, combine, fit_and_grade
from nnexp.runs.identity import versions
from nnexp.runs.spec import RunSpec, SpecMaker
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store
from nnexp.utils.progress import progress_bar


@dataclass(frozen=True)
class Reproduction:
    """`scores` and `changes` hold what was and what is."""

    differing: int
    total: int
    scores: dict[str, tuple[float, float]]
    changes: dict[str, tuple[str, str]]


def reproduce(
    store: Store, run: Run, moved: Mapping[str, Any], *, trust_code: bool = False
) -> Reproduction:
    spec = spec_of(store, run, moved, SpecMaker(), trust_code=trust_code)
    config, fitted = spec.config(), fit_again(run, spec)

    before = {"data": run.fingerprint} | store.read_json(run, Artifact.VERSIONS)
    now = {"data": spec.dataset.fingerprint} | versions(config, fitted.model, spec.code)
    changes = {key: (was, now[key]) for key, was in before.items() if now.get(key, was) != was}
    scores = {
        f"{split}/{metric.name}": (run.metrics.get(metric.key(split), float("nan")), score)
        for (split, metric), score in fitted.scores(config.metric).items()
    }
    old, new = store.predictions(run, "test"), fitted.predictions["test"]
    pairs = [list(zip(side.text, side.answers, strict=True)) for side in (old, new)]
    total = max(map(len, pairs))
    differing = total - sum(a == b for a, b in zip(*pairs, strict=False))
    return Reproduction(differing, total, scores, changes)


def spec_of(
    store: Store, run: Run, moved: Mapping[str, Any], maker: SpecMaker, *, trust_code: bool = False
) -> RunSpec:
    """A stored run's config, on today's data and code. `moved` gives new paths, by dotted key."""
    if run.is_added:
        raise NnexpError(f"Run {run.id} cannot be trained again. {run.tags[Tag.NO_MODEL]}")
    # Read as plain JSON, so nothing in a shared store is ever interpolated.
    values = store.read_json(run, Artifact.CONFIG)
    if not trust_code:
        refuse_foreign_code(values, f"The config of run {run.id}")
    for key, path in moved.items():
        set_key(values, key, path)
    if values["data"]["train"] is None:
        raise NnexpError(
            f"Run {run.id} learnt from a table in memory. Save that as a file, and add "
            "data.train=FILE."
        )
    with trusting(trust_code):
        return maker.make(RunConfig.parse(values), run.name)


def fit_again(run: Run, spec: RunSpec, *, may_refit: bool = True) -> Fitted:
    def fit(config: RunConfig) -> Fitted:
        config = config if may_refit else config.model_copy(update={"refit": False})
        epochs = getattr(config.model.settings, "epochs", None)
        with progress_bar(config.model.name, epochs) as show:
            return fit_and_grade(config, spec.dataset, lambda epoch: show(epoch.number, ""))

    config = spec.config()
    if Tag.MEMBERS not in run.tags:
        return fit(config)
    recipes = json.loads(run.tags[Tag.MEMBERS]).values()
    members = [fit(config.of_member(i, **recipe)) for i, recipe in enumerate(recipes)]
    return combine(config, spec.dataset, members)
