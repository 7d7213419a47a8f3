"""An `Export` holds what is known of an exported model, and its card says that in Markdown."""

import json
import platform
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from textwrap import indent, shorten
from typing import Any, NamedTuple

from nnexp.data.examples import Inputs, Pair
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.models.folder import load_model
from nnexp.models.predictor import Predictor
from nnexp.models.spec import ModelSpec
from nnexp.runs.config import as_text, dotted
from nnexp.shipping.thresholds import Threshold
from nnexp.tracking.packaging import PREDICT_REQUIREMENTS
from nnexp.tracking.run import Run
from nnexp.utils.text_tables import aligned, markdown_table
from nnexp.utils.wording import listing, markdown_text, printable

_MOST_TEXTS_TIMED, _SECONDS_OF_TIMING = 200, 1.0


@dataclass(frozen=True)
class Score:
    """A Score is a metric's value on test, with the ends of its 95% interval."""

    metric: Metric = field(repr=False)
    value: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Export:
    """An Export describes an exported model. It can stand for its folder's path.

    Attributes:
        folder: Where the model was written.
        run: The run that it came from.
        data: Sentences that say what it learnt from and was tested on.
        scores: Its test scores, by the metric's name. A model of all the data has none.
        thresholds: Those that were set for a precision, by class, and under None for an accuracy.
        warnings: What to know before relying on it.
        is_compact: Whether it is the compact form of the run's model.
    """

    folder: Path
    run: Run
    data: str
    scores: Mapping[str, Score]
    thresholds: Mapping[str | None, Threshold]
    warnings: Sequence[str]
    is_compact: bool = False

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        title = f"Exported {self.run.name} (run {self.run.id}) to {self.folder}."
        lines = [printable(line) for line in (title, self.data, *self.thresholds.values())]
        if self.scores:
            lines.append(aligned(self.score_rows(), indent=2))
        return "\n".join(lines)

    def score_rows(self) -> list[list[str]]:
        rows = [["", "test", "95% interval"]]
        for score in self.scores.values():
            metric, value = score.metric, score.value
            interval = metric.interval_text((score.low, score.high))
            rows.append([metric.heading, metric.text(value), interval])
        return rows

    def doubts(self) -> Iterator[str]:
        """Warn of each goal that dev cannot promise, and of each that test has missed."""
        for threshold in self.thresholds.values():
            if threshold.warning:
                yield threshold.warning
            score = self.scores.get(threshold.metric_name)
            if self.scores and not score:
                yield f"No test example gets such an answer, so test cannot check {threshold.aim}."
            elif score and score.value < threshold.goal:
                cause = "That is within what chance explains."
                if threshold.warning:
                    cause = "Dev did not promise it."
                elif score.high < threshold.goal:
                    cause = "That is more than chance explains: test's texts may be unlike dev's."
                yield f"Test misses the goal of {threshold.aim}, with {score.value:.2%}. {cause}"

    def record(self) -> dict[str, Any]:
        """Return the facts that export.json keeps."""
        return {
            "run_id": self.run.id,
            "scores": {
                name: {"value": score.value, "ci_low": score.low, "ci_high": score.high}
                for name, score in self.scores.items()
            },
            "thresholds": [asdict(threshold) for threshold in self.thresholds.values()],
            "warnings": list(self.warnings),
        }


class Speed(NamedTuple):
    seconds_for_one: float
    texts_per_second: float
    texts_timed: int


def measure_speed(model: Any, inputs: Inputs) -> Speed:
    """Time the model on the first inputs one by one, and then on the same ones as a batch."""

    def seconds_for(rows: slice) -> float:
        texts = inputs[rows]
        if model.takes_pairs:  # A run of format 2 that learnt from `Examples` joined each pair.
            texts = tuple(map(_split_pair, texts))
        batch = Inputs(texts, {name: cells[rows] for name, cells in inputs.features.items()})
        start = time.perf_counter()
        model.predict(batch)
        return time.perf_counter() - start

    seconds_for(slice(1))  # the first call may load or compile something
    times: list[float] = []
    for i in range(min(len(inputs), _MOST_TEXTS_TIMED)):
        times.append(seconds_for(slice(i, i + 1)))
        if sum(times) >= _SECONDS_OF_TIMING:
            break
    count = len(times)
    return Speed(median(times), count / seconds_for(slice(count)), count)


def _split_pair(joined: str) -> Pair:
    first, _, second = joined.partition(Pair.JOINT)
    return Pair(first, second)


def card(
    export: Export, model: Predictor[Any], setting: ModelSpec, folder: Path, speed: Speed
) -> str:
    """Return the README of the model whose files are now in `folder`, trained by `setting`."""
    run = export.run
    takes = "a pair of texts" if model.takes_pairs else "a text"
    about = [f"It gives {takes} {model.task.describe_answers(model.classes)}."]
    if model.feature_columns:
        about.append(f"It also reads the columns {listing(model.feature_columns, 100)}.")
    about.append(export.data)
    about += map(str, export.thresholds.values())
    if model.declining and export.scores and not model.unknown_label:
        about.append("Except in the accuracy of the answers, a declined text counts as a miss.")
    about += [f"Warning: {warning}" for warning in export.warnings]

    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    facts = {
        "Setting": f"{_describe_setting(run.model, setting)}, seed {run.seed}",
        "Run": f"{run.id}, in the experiment {run.experiment}",
        "Size": f"{size / 1e6:,.2f} MB",
        "Latency": (
            f"{1000 * speed.seconds_for_one:,.2f} ms for one text "
            f"(the median of {speed.texts_timed}), "
            f"and {speed.texts_per_second:,.0f} texts a second in a batch. Measured at export, "
            f"on {platform.system()} {platform.machine()}, without HTTP"
        ),
    }

    title = markdown_text(f"{run.model} on {run.data}")
    parts = [f"# {title}", *map(markdown_text, about)]
    if export.scores:
        parts.append(markdown_table(map(markdown_text, row) for row in export.score_rows()))
    parts.append("\n".join(f"- **{name}:** {markdown_text(fact)}." for name, fact in facts.items()))
    if export.is_compact:
        parts.append(_how_to_run_alone(model))
    parts += [_how_to_load(model, folder), _how_to_serve(model)]
    return "\n\n".join(parts) + "\n"


def _describe_setting(name: str, spec: ModelSpec) -> str:
    """Name a model with the keys that differ from its defaults. model.json has the rest."""
    if spec.members:
        members = [_describe_setting(member.name, member) for member in spec.members]
        return f"{name} of {'; '.join(members)}"
    changed = dotted(spec.settings.model_dump(mode="json", exclude_defaults=True))
    return " ".join([name, *(f"{key}={shorten(as_text(value), 200)}" for key, value in changed)])


def _how_to_run_alone(model: Predictor[Any]) -> str:
    inputs = json.dumps([_sample_input(model)])
    python = f'import nnexp; print(nnexp.load(".").predict({inputs}))'
    commands = (
        f"pip install -r {PREDICT_REQUIREMENTS}\n"
        f"PYTHONPATH=code/source.zip python -c {shlex.quote(python)}"
    )
    about = "In this folder, with neither nnexp, torch nor MLflow installed:"
    return f"## Run it\n\n{about}\n\n{indent(commands, '    ')}"


def _how_to_load(model: Predictor[Any], folder: Path) -> str:
    flags = " --scores csv" if model.classes else ""
    keywords = ""
    try:
        load_model(folder)
    except NnexpError:
        flags += " --trust-code"
        keywords = ", trust_code=True"
    inputs = json.dumps([_sample_input(model)])
    python = f'import nnexp; print(nnexp.load("."{keywords}).predict({inputs}))'
    commands = f"nnexp predict . texts.csv{flags}\npython -c {shlex.quote(python)}"
    return f"## Load it\n\nIn this folder, with nnexp installed:\n\n{indent(commands, '    ')}"


def _how_to_serve(model: Predictor[Any]) -> str:
    key = "dataframe_records" if model.feature_columns else "inputs"
    request: dict[str, Any] = {key: [_sample_input(model)]}
    if model.classes:
        request["params"] = {"scores": True}
    commands = (
        "pip install -r requirements.txt\n"
        "mlflow models serve -m . --env-manager local --port 5001 &\n"
        f"curl 127.0.0.1:5001/invocations -H 'Content-Type: application/json' \\\n"
        f"  -d {shlex.quote(json.dumps(request))}"
    )
    return f"## Serve it\n\nThis needs no nnexp:\n\n{indent(commands, '    ')}"


def _sample_input(model: Predictor[Any]) -> Any:
    if not model.feature_columns:
        return ["a text", "its pair"] if model.takes_pairs else "a text"
    record = {"text": "a text", "pair": "its pair"} if model.takes_pairs else {"text": "a text"}
    return record | dict.fromkeys(model.feature_columns, "")
