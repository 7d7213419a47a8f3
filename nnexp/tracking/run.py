"""A Run is what the store holds of one training. The names here are the stored format."""

from dataclasses import dataclass
from enum import StrEnum

from nnexp.data.loading import source_of
from nnexp.evaluation import user_metrics
from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.metric import Metric
from nnexp.tasks import ONE_LABEL, task_named
from nnexp.tasks.task import Task

RUN_FORMAT = 3
PRUNED = "Pruned"  # how Tag.NO_MODEL starts, for a model that was removed to free the disk
STOPPED_EARLY = "Pruned"  # how Tag.REASON starts, for a trial that a search gave up on


class Tag(StrEnum):
    FORMAT = "nnexp.format"
    SETTING = "nnexp.setting"
    CODE = "nnexp.code"
    DATA = "nnexp.data"
    METRIC = "nnexp.metric"
    OWN_METRIC = "nnexp.own_metric"
    COMMAND = "nnexp.command"
    REASON = "nnexp.reason"
    LAUNCH = "nnexp.launch"
    OWNER = "nnexp.owner"
    HEARTBEAT = "nnexp.heartbeat"
    SEARCH = "nnexp.search"
    TRIAL = "nnexp.trial"
    REUSED = "nnexp.reused"
    SWEEP = "nnexp.sweep"
    SHOWN = "nnexp.shown"
    RECOMMENDED = "nnexp.recommended"  # only for people: nnexp chooses anew each time
    CLASS_SCORES = "nnexp.class_scores"
    NO_MODEL = "nnexp.no_model"  # says why it has none
    ADDED = "nnexp.added"
    MEMBERS = "nnexp.members"
    LEAKS = "nnexp.leaks"
    TEST_KEYS = "nnexp.test_keys"
    DEV_KEYS = "nnexp.dev_keys"
    TEXT_ONLY = "nnexp.text_only"
    GROUPING = "nnexp.grouping"
    # While `nnexp add` replaces a row, these name the replacement that shows or hides a run.
    SHOWN_BY = "nnexp.shown_by"
    HIDDEN_BY = "nnexp.hidden_by"
    USER = "mlflow.user"
    # MLflow's UI acts on these:
    PARENT = "mlflow.parentRunId"
    COLOUR = "mlflow.runColor"
    DESCRIPTION = "mlflow.note.content"
    LOGGED_MODELS = "mlflow.log-model.history"
    LOGGED_TABLES = "mlflow.loggedArtifacts"


class Artifact(StrEnum):
    CONFIG = "config.json"
    VERSIONS = "versions.json"
    DIAGNOSTICS = "data.json"
    MODEL = "model"
    VIEW = "table-runs.json"
    MISTAKES = "test-mistakes.json"
    WORST_MISTAKES = "test-mistakes.md"
    CONFUSION = "test-confusion.md"
    # Of a run that groups a sweep:
    TABLE = "table.md"
    TABLE_SHAPE = "table-shape.json"


def metric_tags(metric: Metric) -> dict[Tag, str]:
    """Return the tags from which `Run.metric` is rebuilt, even where a user's is not defined."""
    tags = {Tag.METRIC: metric.name}
    if metric.version:
        tags[Tag.OWN_METRIC] = user_metrics.facts_of(metric)
    return tags


def predictions_file(split: str) -> str:
    return f"{split}-predictions.json"


def probabilities_file(split: str) -> str:
    return f"{split}-probabilities.safetensors"


def scores_file(split: str) -> str:
    return f"{split}-scores.json"


class Status(StrEnum):
    RUNNING = "RUNNING"
    FINISHED = "FINISHED"
    FAILED = "FAILED"
    KILLED = "KILLED"


RunKey = tuple[str, int, int | None]
"""A RunKey is a setting, a seed and a fold. Runs that share one are reruns of each other."""


@dataclass(frozen=True)
class Run:
    id: str
    name: str
    experiment: str
    status: str
    deleted: bool
    started: int  # milliseconds since 1970
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    artifact_uri: str
    hidden: bool = False  # by a replacement of its row, so `deleted` is true though MLflow has it

    @property
    def finished(self) -> bool:
        return self.status == Status.FINISHED and not self.deleted

    @property
    def failed(self) -> bool:
        return self.status == Status.FAILED and not self.deleted

    @property
    def is_training(self) -> bool:
        """Tell whether it is a model's run, and has its params, which MLflow stores later."""
        return Tag.SETTING in self.tags and "seed" in self.params

    @property
    def used(self) -> int:
        """Return when it started, or when a sweep last took it in place of training again."""
        return int(self.tags.get(Tag.REUSED, self.started))

    @property
    def model(self) -> str:
        return self.params["model.name"]

    @property
    def data(self) -> str:
        return self.params["data.name"]

    @property
    def seed(self) -> int:
        return int(self.params["seed"])

    @property
    def fold(self) -> int | None:
        fold = self.params.get("data.fold", "null")
        return None if fold == "null" else int(fold)

    @property
    def setting(self) -> str:
        """Return a hash of the config without seed and fold, the data's content and the code."""
        return self.tags[Tag.SETTING]

    @property
    def key(self) -> RunKey:
        return self.setting, self.seed, self.fold

    @property
    def code(self) -> str:
        """Return a hash of the source that trained it, which differs between model classes."""
        return self.tags[Tag.CODE]

    @property
    def fingerprint(self) -> str:
        """Return a hash of the data's content and how it was cut, the same for all folds."""
        return self.tags[Tag.DATA]

    @property
    def task(self) -> Task:
        has_several_labels = self.params.get("data.multi_label") == "true"
        return task_named(self.params.get("data.task", ONE_LABEL), multi_label=has_several_labels)

    @property
    def test_keys(self) -> frozenset[str]:
        """Return hashes of its test examples. Runs that share one were graded on the same."""
        return frozenset([*self.tags.get(Tag.TEST_KEYS, "").split(), source_of(self.fingerprint)])

    def shares_test_with(self, other: "Run") -> bool:
        return not self.test_keys.isdisjoint(other.test_keys)

    @property
    def dev_keys(self) -> frozenset[str]:
        """Return hashes of its dev examples, as `test_keys` does for test."""
        return frozenset([*self.tags.get(Tag.DEV_KEYS, "").split(), source_of(self.fingerprint)])

    @property
    def reads_only_text(self) -> bool:
        """Tell whether its data has `data.feature_columns` that its model ignores."""
        return Tag.TEXT_ONLY in self.tags

    @property
    def metric(self) -> Metric:
        """Return the metric that chose its epoch, and that chooses among settings."""
        name, facts = self.tags[Tag.METRIC], self.tags.get(Tag.OWN_METRIC)
        return user_metrics.as_logged(name, facts) if facts else metric_named(name)

    @property
    def splits(self) -> list[str]:
        """Return the splits that it was graded on."""
        return [split for split in ("dev", "test") if self.metric.key(split) in self.metrics]

    @property
    def is_ensemble(self) -> bool:
        return "model.members" in self.params

    @property
    def is_floor(self) -> bool:
        """Tell whether it only shows what ignoring the text would score."""
        return self.model == "majority"

    @property
    def is_refitted(self) -> bool:
        return self.params.get("refit") == "true"

    @property
    def has_class_scores(self) -> bool:
        return Tag.CLASS_SCORES in self.tags

    @property
    def has_model(self) -> bool:
        return Tag.NO_MODEL not in self.tags

    @property
    def is_added(self) -> bool:
        """Tell whether it holds an outside system's predictions."""
        return Tag.ADDED in self.tags

    @property
    def lost_model_to_pruning(self) -> bool:
        return self.tags.get(Tag.NO_MODEL, "").startswith(PRUNED)

    @property
    def is_trial(self) -> bool:
        return Tag.TRIAL in self.tags

    @property
    def was_stopped_early(self) -> bool:
        return self.tags.get(Tag.REASON, "").startswith(STOPPED_EARLY) and not self.deleted
