"""Training a stored run's config again, and saying what came out differently."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nnexp.data.loading import load_dataset
from nnexp.models.spec import refuse_foreign_code
from nnexp.progress import progress_bar
from nnexp.runs.config import RunConfig, set_key
from nnexp.runs.fitting import fit_and_grade
from nnexp.runs.identity import code_hash, setting_hash
from nnexp.runs.versions import versions
from nnexp.tracking.run import Artifact, Run
from nnexp.tracking.store import Store


@dataclass(frozen=True)
class Reproduction:
    """`changes` holds what was and what is, for whatever the result can depend on."""

    differing: int
    total: int
    scores: dict[str, float]
    changes: dict[str, tuple[str, str]]


def reproduce(
    store: Store, run: Run, moved: Mapping[str, Any], *, trust_code: bool = False
) -> Reproduction:
    """`moved` gives new paths, by dotted key."""
    # Read as plain JSON, so nothing in a shared store is ever interpolated.
    values = store.read_json(run, Artifact.CONFIG)
    if not trust_code:
        refuse_foreign_code(values, f"The config of run {run.id}")
    for key, path in moved.items():
        set_key(values, key, path)
    config = RunConfig.parse(values)
    dataset = load_dataset(config.data)
    with progress_bar(run.name, values["model"].get("epochs")) as show:
        fitted = fit_and_grade(config, dataset, lambda epoch: show(epoch.number, ""))

    before = {"data": run.fingerprint} | store.read_json(run, Artifact.VERSIONS)
    now = {"data": dataset.fingerprint} | versions(fitted.model, code_hash(config.model))
    if (before["data"], before["code"]) == (now["data"], now["code"]):
        before["pretrained files"] = run.setting
        now["pretrained files"] = setting_hash(config, dataset)
    changes = {key: (was, now[key]) for key, was in before.items() if now.get(key, was) != was}

    old, new = store.predictions(run, "test"), fitted.predictions["test"]
    pairs = [list(zip(side.text, side.answers, strict=True)) for side in (old, new)]
    total = max(map(len, pairs))
    differing = total - sum(a == b for a, b in zip(*pairs, strict=False))
    return Reproduction(differing, total, fitted.scores(), changes)
