"""What is known of an exported model, and the card that says it."""

import json
import platform
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from textwrap import indent, shorten
from typing import Any, NamedTuple, Self

from nnexp.data.examples import Inputs, Pair
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions
from nnexp.evaluation.uncertainty import score_with_interval
from nnexp.models.folder import load_model
from nnexp.models.predictor import Predictor
from nnexp.models.spec import ModelSpec
from nnexp.runs.config import as_text, dotted
from nnexp.shipping.precision import Threshold
from nnexp.tracking.run import Run
from nnexp.utils.text_tables import aligned, markdown_table
from nnexp.utils.wording import listing, markdown_text, printable

CARD = "README.md"
_MOST_TEXTS_TIMED, _SECONDS_OF_TIMING = 200, 1.0


@dataclass(frozen=True)
class Score:
    """On test, with its 95% interval."""

    metric: Metric = field(repr=False)
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, metric: Metric, said: Predictions) -> Self:
        return cls(metric, *score_with_interval(metric, said))

    def row(self) -> list[str]:
        value, low, high = (
            self.metric.text(x, self.value) for x in (self.value, self.low, self.high)
        )
        return [self.metric.heading, value, f"{low}–{high}"]


@dataclass(frozen=True, repr=False)
class Export:
    """An exported model. `scores` are by metric, and `thresholds` by class."""

    folder: Path
    run: Run
    data: str
    scores: Mapping[str, Score]
    thresholds: Mapping[str, Threshold]
    warnings: Sequence[str]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        title = f"Exported {self.run.name} (run {self.run.id}) to {self.folder}."
        lines = [printable(line) for line in (title, self.data, *self.thresholds.values())]
        return "\n".join([*lines, *[aligned(self.score_rows(), indent=2)] * bool(self.scores)])

    def score_rows(self) -> list[list[str]]:
        return [["", "test", "95% interval"], *(score.row() for score in self.scores.values())]

    def record(self) -> dict[str, Any]:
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
    texts: int


def measure_speed(model: Any, inputs: Inputs) -> Speed:
    def seconds(rows: slice) -> float:
        texts = inputs[rows]
        if model.takes_pairs:  # A run of format 2 that learnt from `Examples` joined each pair.
            texts = tuple(Pair(*text.partition(Pair.JOINT)[::2]) for text in texts)
        batch = Inputs(texts, {name: cells[rows] for name, cells in inputs.features.items()})
        start = time.perf_counter()
        model.predict(batch)
        return time.perf_counter() - start

    seconds(slice(1))  # the first call may load or compile something
    times: list[float] = []
    while len(times) < min(len(inputs), _MOST_TEXTS_TIMED) and sum(times) < _SECONDS_OF_TIMING:
        times.append(seconds(slice(len(times), len(times) + 1)))
    return Speed(median(times), len(times) / seconds(slice(len(times))), len(times))


def card(export: Export, model: Predictor[Any], folder: Path, speed: Speed) -> str:
    run, size = export.run, sum(f.stat().st_size for f in folder.rglob("*") if f.is_file())
    takes = "a pair of texts" if model.takes_pairs else "a text"
    columns_read = []
    if model.feature_columns:
        columns_read = [f"It also reads the columns {listing(model.feature_columns, 100)}."]
    about = [
        f"It gives {takes} {model.task.describe_answers(model.classes)}.",
        *columns_read,
        export.data,
        *map(str, export.thresholds.values()),
        *(f"Warning: {warning}" for warning in export.warnings),
    ]
    facts = {
        "Setting": f"{_setting(run.model, ModelSpec.of(model))}, seed {run.seed}",
        "Run": f"{run.id}, in the experiment {run.experiment}",
        "Size": f"{size / 1e6:,.2f} MB",
        "Latency": (
            f"{1000 * speed.seconds_for_one:,.2f} ms for one text (the median of {speed.texts}), "
            f"and {speed.texts_per_second:,.0f} texts a second in a batch. Measured at export, "
            f"on {platform.system()} {platform.machine()}, without HTTP"
        ),
    }
    parts = [
        f"# {markdown_text(f'{run.model} on {run.data}')}",
        *map(markdown_text, about),
        _table(export.score_rows()) if export.scores else "",
        "\n".join(f"- **{name}:** {markdown_text(fact)}." for name, fact in facts.items()),
        _usage(model, folder),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _setting(name: str, spec: ModelSpec) -> str:
    """What differs from the defaults. model.json has the rest."""
    if spec.members:
        return f"{name} of {'; '.join(_setting(member.name, member) for member in spec.members)}"
    changed = dotted(spec.settings.model_dump(mode="json", exclude_defaults=True))
    return " ".join([name, *(f"{key}={shorten(as_text(value), 200)}" for key, value in changed)])


def _table(rows: Sequence[Sequence[str]]) -> str:
    return markdown_table(map(markdown_text, row) for row in rows)


def _usage(model: Predictor[Any], folder: Path) -> str:
    flag, keyword = "", ""
    try:
        load_model(folder)
    except NnexpError:
        flag, keyword = " --trust-code", ", trust_code=True"
    inputs: list[Any] = [["a text", "its pair"] if model.takes_pairs else "a text"]
    request: dict[str, Any] = {"inputs": inputs}
    if model.feature_columns:
        record = {"text": "a text", "pair": "its pair"} if model.takes_pairs else {"text": "a text"}
        inputs = [record | dict.fromkeys(model.feature_columns, "")]
        request = {"dataframe_records": inputs}
    if model.classes:
        request["params"] = {"scores": True}
        flag = f" --scores csv{flag}"
    python = f'import nnexp; print(nnexp.load("."{keyword}).predict({json.dumps(inputs)}))'
    with_nnexp = f"nnexp predict . texts.csv{flag}\npython -c {shlex.quote(python)}"
    with_mlflow = (
        "pip install -r requirements.txt\n"
        "mlflow models serve -m . --env-manager local --port 5001 &\n"
        f"curl 127.0.0.1:5001/invocations -H 'Content-Type: application/json' \\\n"
        f"  -d {shlex.quote(json.dumps(request))}"
    )
    return (
        f"## Load it\n\nIn this folder, with nnexp installed:\n\n{indent(with_nnexp, '    ')}\n\n"
        f"## Serve it\n\nThis needs no nnexp:\n\n{indent(with_mlflow, '    ')}"
    )
