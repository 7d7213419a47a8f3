"""A job goes straight through here: it claims its run, fits, grades and logs.

The parts that log also serve an outside system's predictions. Last come the functions that train a
stored run again, to reproduce it, to restore its model or to export it.
"""

import json
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from nnexp.data.diagnostics import for_run
from nnexp.data.loading import Dataset
from nnexp.errors import NnexpError
from nnexp.evaluation import user_metrics
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions, RunScores
from nnexp.evaluation.score_metrics import LOG_LOSS
from nnexp.models.code import trusting
from nnexp.models.folder import restore_model, save_model, set_seed
from nnexp.models.majority import Majority
from nnexp.models.model import Model, NotStorable
from nnexp.models.predictor import Predictor
from nnexp.models.spec import refuse_foreign_code
from nnexp.runs.config import RunConfig, set_key
from nnexp.runs.fitting import Fitted, combine, fit_and_grade
from nnexp.runs.spec import Job, RunSpec, SpecMaker, versions
from nnexp.tracking import pages
from nnexp.tracking.liveness import is_in_progress
from nnexp.tracking.packaging import add_mlflow_flavor
from nnexp.tracking.recording import Recorder, record, take_colours
from nnexp.tracking.run import Artifact, Run, Tag, metric_tags
from nnexp.tracking.store import Store
from nnexp.training.loop import Epoch, OnEpoch
from nnexp.utils.progress import progress_bar

log = logging.getLogger(__name__)

_connect = cache(Store)


@dataclass(frozen=True)
class Destination:
    """A Destination says where a command's runs go, and which tags they all get."""

    store_uri: str
    experiment: str
    experiment_id: str
    tags: Mapping[Tag, str]
    force: bool  # whether a run that is there already is trained again

    @property
    def store(self) -> Store:
        return _connect(self.store_uri)

    def tagged(self, tags: Mapping[Tag, str]) -> "Destination":
        return replace(self, tags={**self.tags, **tags})


@dataclass(frozen=True)
class Result:
    """A Result describes a finished run, and holds its trained `model`.

    `scores` has keys such as `dev/accuracy` and `test/accuracy`.
    """

    run_id: str
    name: str
    scores: dict[str, float]
    model: Any


def run_job(job: Job, destination: Destination, on_epoch: OnEpoch | None = None) -> Result | None:
    """Fit once, and log a run for each of the job's seeds that no other command has logged."""
    job[0].code.verify()
    config = job[0].config()
    with user_metrics.pinned(job[0].metrics_file), ExitStack() as open_runs:
        claim = _claim(job, config, destination, open_runs)
        if claim is None:
            return None
        recorder, (spec, *other_seeds) = claim
        config = config.with_seed(spec.seed)
        if spec.members:
            store = destination.store
            members = [_load_member(store, spec, config, i) for i in range(len(spec.members))]
            fitted = combine(config, spec.dataset, members)
        else:
            fitted = fit_and_grade(config, spec.dataset, _curve_logger(recorder, on_epoch))
        scores = fitted.scores(config.metric)
        _log_training(recorder, spec, config, fitted)
        log_predictions(recorder, fitted.predictions, scores)
        log_description(recorder, destination, scores, config.metric)
        if other_seeds:
            # The fit is stored first, so that no kill loses it. The lock stands in for its claim.
            with destination.store.lock(spec.setting):
                open_runs.close()
                _log_copies(recorder, other_seeds, config, scores, destination)
    named = {f"{split}/{metric.name}": score for (split, metric), score in scores.items()}
    return Result(recorder.run_id, spec.name, named, fitted.model)


def _log_copies(
    recorder: Recorder,
    specs: Sequence[RunSpec],
    config: RunConfig,
    scores: RunScores,
    destination: Destination,
) -> None:
    """Log a finished run again, for each further seed of a model that no seed affects."""
    with recorder.files_at_hand():
        for other in specs:
            reseeded = config.with_seed(other.seed)
            with _open_run_of(other, reseeded, destination) as copy:
                copy.copy_results(recorder)
                log_description(copy, destination, scores, config.metric)
                copy.write_json(Artifact.CONFIG, reseeded.model_dump(mode="json"))
                if Tag.NO_MODEL not in recorder.tags:
                    set_seed(copy.folder / Artifact.MODEL, other.seed)


def _claim(
    job: Job, config: RunConfig, destination: Destination, open_runs: ExitStack
) -> tuple[Recorder, list[RunSpec]] | None:
    """Wait while another command trains this job, and then open a run for what is still to do.

    Return that run and the specs that have no finished run, or None if there are no such specs.
    """
    store = destination.store
    while True:
        with store.lock(job[0].setting):
            runs = [] if destination.force else _stored_runs_of(job, destination)
            if not any(_is_trained_elsewhere(run, destination) for run in runs):
                done = {run.key for run in runs if store.is_whole(run)}
                to_do = [spec for spec in job if spec.key not in done]
                if not to_do:
                    return None
                new_run = _open_run_of(to_do[0], config.with_seed(to_do[0].seed), destination)
                return open_runs.enter_context(new_run), to_do
        time.sleep(1)


def _stored_runs_of(job: Job, destination: Destination) -> list[Run]:
    where = f"tags.`{Tag.SETTING}` = '{job[0].setting}'"
    if len(job) == 1:
        where += f" AND params.seed = '{job[0].seed}'"
    runs = destination.store.runs([destination.experiment], where)
    return [run for run in runs if not run.deleted and any(spec.is_met_by(run) for spec in job)]


def _is_trained_elsewhere(run: Run, destination: Destination) -> bool:
    # A job that a cluster starts again finds its own last try, whose heartbeat is still fresh.
    launch = destination.tags.get(Tag.LAUNCH)
    is_last_try = launch is not None and run.tags.get(Tag.LAUNCH) == launch
    return is_in_progress(run) and not is_last_try


def _load_member(store: Store, spec: RunSpec, config: RunConfig, index: int) -> Fitted:
    """Load an ensemble's member from its run. Only one whose model was pruned is trained again."""
    run = spec.members[index]
    member_config = config.for_member(index, seed=run.seed, refit=run.is_refitted)
    if not run.has_model:
        return fit_and_grade(member_config, spec.dataset)
    with store.artifact(run, Artifact.MODEL) as folder:
        model = restore_model(member_config.model.build(run.seed), folder)
    predictions = {s: store.predictions(run, s, with_scores=True) for s in ("dev", "test")}
    test_seconds = len(spec.dataset.test) / run.metrics["test/texts_per_second"]
    return Fitted(model, predictions, run.metrics["train/seconds"], test_seconds)


# What goes into a run


def open_run(
    name: str,
    params: Mapping[str, str],
    tags: Mapping[Tag, str],
    dataset: Dataset,
    diagnostics: Mapping[str, Any],
    destination: Destination,
) -> AbstractContextManager[Recorder]:
    """Open a run that has the data's tags and the destination's, beside `tags`."""
    of_data = {
        Tag.DATA: dataset.fingerprint,
        Tag.TEST_KEYS: " ".join(dataset.split_keys.get("test", ())),
        Tag.DEV_KEYS: " ".join(dataset.split_keys.get("dev", ())),
        Tag.GROUPING: dataset.grouping,
        Tag.LEAKS: " ".join(diagnostics["leaks"]),
    }
    of_data = {tag: value for tag, value in of_data.items() if value}
    tags = {**tags, **of_data, **destination.tags}
    if Tag.COLOUR not in tags:
        [tags[Tag.COLOUR]] = take_colours(destination.store, destination.experiment_id, 1)
    return record(destination.store, destination.experiment_id, name, tags, params, data=[dataset])


def _open_run_of(
    spec: RunSpec, config: RunConfig, destination: Destination
) -> AbstractContextManager[Recorder]:
    tags = {Tag.SETTING: spec.setting, Tag.CODE: spec.code.hash, **metric_tags(config.metric)}
    if spec.colour:
        tags[Tag.COLOUR] = spec.colour
    return open_run(spec.name, config.params(), tags, spec.dataset, spec.diagnostics, destination)


def _curve_logger(recorder: Recorder, on_epoch: OnEpoch | None) -> OnEpoch:
    def log_epoch(epoch: Epoch) -> None:
        curves = {"train_loss": epoch.train_loss, "lr": epoch.lr, "seconds": epoch.seconds}
        if epoch.dev:
            curves["dev_score"] = epoch.dev.score
        recorder.log_metrics({epoch.number: {f"epoch/{k}": v for k, v in curves.items()}})
        if on_epoch:
            on_epoch(epoch)

    return log_epoch


def _log_training(recorder: Recorder, spec: RunSpec, config: RunConfig, fitted: Fitted) -> None:
    """Log the config, the model and the facts of its training."""
    model = fitted.model
    recorder.write_json(Artifact.CONFIG, config.model_dump(mode="json"))
    recorder.write_json(Artifact.VERSIONS, versions(config, model, spec.code))
    recorder.write_json(Artifact.DIAGNOSTICS, for_run(spec.diagnostics, spec.dataset))
    if spec.members:
        members = {run.id: {"seed": run.seed, "refit": run.is_refitted} for run in spec.members}
        recorder.tags[Tag.MEMBERS] = json.dumps(members)
    reads_only_text = not model.feature_columns and not isinstance(model, Majority)
    if spec.dataset.train.features and reads_only_text:
        recorder.tags[Tag.TEXT_ONLY] = "true"
    facts = {f"train/{name}": value for name, value in model.facts().items()}
    facts["train/seconds"] = fitted.seconds
    facts["train/examples"] = len(spec.dataset.train)
    if spec.dataset.test:
        facts["test/texts_per_second"] = len(spec.dataset.test) / fitted.test_seconds
    try:
        facts["train/model_bytes"] = write_model(model, recorder.folder, spec)
        recorder.tags |= tags_for(model)
    except NotStorable as error:
        log.warning("%s has its scores, but no stored model. %s", spec.name, error)
        recorder.tags[Tag.NO_MODEL] = str(error)
    recorder.log_metrics({0: facts})


def write_model(model: Model[Any], artifacts: Path, spec: RunSpec) -> int:
    """Save a run's model, and return its bytes without the files that let MLflow serve it."""
    folder = artifacts / Artifact.MODEL
    save_model(model, folder, spec.code.sources)
    size = sum(file.stat().st_size for file in folder.iterdir())
    if isinstance(model, Predictor):
        add_mlflow_flavor(folder, model)
    return size


def tags_for(model: Model[Any]) -> dict[str, str]:
    """Return the tags by which MLflow's UI links a stored model that it can serve."""
    return {Tag.LOGGED_MODELS: pages.LOGGED_MODEL} if isinstance(model, Predictor) else {}


def log_predictions(
    recorder: Recorder, by_split: Mapping[str, Predictions], scores: RunScores
) -> None:
    logged = {metric.key(split): score for (split, metric), score in scores.items()}
    for split, predictions in by_split.items():
        recorder.write_predictions(split, predictions)
    dev = by_split.get("dev")
    if dev and dev.probabilities is not None:
        logged[LOG_LOSS.key("dev")] = LOG_LOSS.value(dev)  # the recommendation needs it
    recorder.log_metrics({0: logged})


def log_description(
    recorder: Recorder, destination: Destination, scores: RunScores, metric: Metric
) -> None:
    """Log the text at the top of the run's page in MLflow's UI: its scores, and some links."""
    shown = [f"{split} {metric.text(score)}" for (split, m), score in scores.items() if m == metric]
    summary = pages.escaped(f"{metric.title}: {', '.join(shown) or 'not graded'}.")
    files = {"Test mistakes": Artifact.WORST_MISTAKES, "Confusion matrix": Artifact.CONFUSION}
    links = [
        pages.link(title, destination.experiment_id, recorder.run_id, name)
        for title, name in files.items()
        if (recorder.folder / name).exists()
    ]
    if sweep := destination.tags.get(Tag.PARENT):
        links.insert(0, pages.table_link(destination.experiment_id, sweep))
    recorder.tags[Tag.DESCRIPTION] = f"{' · '.join(links)}\n\n{summary[0].upper()}{summary[1:]}"


# Training a stored run again


@dataclass(frozen=True)
class Reproduction:
    """A Reproduction says how a run differs from its repeat. Each tuple is (before, now)."""

    differing: int  # test predictions
    total: int
    scores: dict[str, tuple[float, float]]
    changes: dict[str, tuple[str, str]]  # in the data, the code and the libraries


def reproduce(
    store: Store, run: Run, moved: Mapping[str, Any], *, trust_code: bool = False
) -> Reproduction:
    """Train a run again, and compare the two. `moved` gives new paths, by dotted key."""
    spec = spec_of(store, run, moved, SpecMaker(), trust_code=trust_code)
    if not spec.dataset.test:
        raise NnexpError(f"Run {run.id} had no labelled example, so it has no result to compare.")
    config, fitted = spec.config(), fit_again(run, spec)

    before = {"data": run.fingerprint} | store.read_json(run, Artifact.VERSIONS)
    now = {"data": spec.dataset.fingerprint} | versions(config, fitted.model, spec.code)
    changes = {key: (was, now[key]) for key, was in before.items() if now.get(key, was) != was}
    scores = {
        f"{split}/{metric.name}": (run.metrics.get(metric.key(split), float("nan")), score)
        for (split, metric), score in fitted.scores(config.metric).items()
    }
    old, new = store.predictions(run, "test"), fitted.predictions["test"]
    same = sum(
        old.text[i] == new.text[i] and old.answers[i] == new.answers[i]
        for i in range(min(len(old), len(new)))
    )
    total = max(len(old), len(new))
    return Reproduction(total - same, total, scores, changes)


def spec_of(
    store: Store, run: Run, moved: Mapping[str, Any], maker: SpecMaker, *, trust_code: bool = False
) -> RunSpec:
    """Plan a stored run's config on today's data and code. `moved` gives new paths, by key."""
    if run.is_added:
        raise NnexpError(f"Run {run.id} cannot be trained again. {run.tags[Tag.NO_MODEL]}")
    # Read as plain JSON, so nothing in a shared store is ever interpolated.
    values = store.read_json(run, Artifact.CONFIG)
    if not trust_code:
        refuse_foreign_code(values, f"The config of run {run.id}")
    for key, path in moved.items():
        set_key(values, key, path)
    if values["data"]["train"] is None and store.learnt_from_memory(run):
        raise NnexpError(
            f"Run {run.id} learnt from a table in memory. Save that as a file, and add "
            "data.train=FILE."
        )
    with trusting(trust_code):
        return maker.make(RunConfig.parse(values), run.name)


def fit_again(run: Run, spec: RunSpec, *, may_refit: bool = True) -> Fitted:
    """Train a stored run's model from its spec. An ensemble's members are trained again too."""

    def fit(config: RunConfig) -> Fitted:
        if not may_refit:
            config = config.model_copy(update={"refit": False})
        epochs = getattr(config.model.settings, "epochs", None)
        with progress_bar(config.model.name, epochs) as show:
            return fit_and_grade(config, spec.dataset, lambda epoch: show(epoch.number, ""))

    config = spec.config()
    if Tag.MEMBERS not in run.tags:
        return fit(config)
    members = [
        fit(config.for_member(i, seed=member["seed"], refit=member["refit"]))
        for i, member in enumerate(json.loads(run.tags[Tag.MEMBERS]).values())
    ]
    return combine(config, spec.dataset, members)
