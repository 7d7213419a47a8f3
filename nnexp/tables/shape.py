"""A table's shape is what it shows: the flags of `nnexp table`, or a sweep file's `table:`."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import field_validator

from nnexp.errors import NnexpError, suggest
from nnexp.evaluation.catalogue import metric_named, metric_names
from nnexp.utils.settings import Settings

DETAILS = ("interval", "p", "dev", "seconds", "parameters", "size", "speed", "novel", "published")
"""`extras` may name these, beside any metric."""

EVERY_SETTING = "settings"
"""In `rows`, this stands for whichever keys vary within a model."""

BEST_BASELINE = "best-baseline"
"""In `against`, this stands for each column's recommended row among those that nnexp trained."""


class TableShape(Settings):
    """A TableShape has a field for each flag of `nnexp table`, which its help explains."""

    rows: list[str] = ["model"]
    columns: list[str] = ["data"]
    metric: str | None = None
    split: Literal["test", "dev"] = "test"
    where: list[str] = []
    against: str | None = None
    extras: list[str] = []
    average: bool = False
    slices: bool = False
    published: list[dict[str, Any]] = []

    @field_validator("rows", "columns", "where", "extras", mode="before")
    @classmethod
    def _wrap_single_value(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("where")
    @classmethod
    def _check_conditions(cls, conditions: list[str]) -> list[str]:
        for condition in conditions:
            key, equals, _ = condition.partition("=")
            if not (key and equals):
                raise ValueError(f"{condition!r} is not KEY=VALUE, such as model=svm,logreg.")
        return conditions

    @field_validator("published")
    @classmethod
    def _check_figures(cls, figures: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for figure in figures:
            if type(figure.get("value")) not in (int, float):
                raise ValueError(
                    f"{figure} needs a number as its value, as in "
                    "{model: svm, data: mr, value: 77.7}."
                )
        return figures

    @property
    def other_metrics(self) -> list[str]:
        """Return the metrics that `extras` names."""
        return [name for name in dict.fromkeys(self.extras) if name not in DETAILS]

    @property
    def named_metrics(self) -> list[str]:
        """Return the metrics that `metric` and `extras` name."""
        return [name for name in [self.metric, *self.other_metrics] if name]

    def check_metrics(self, known: Collection[str] = ()) -> None:
        """Raise an error for a metric that is neither defined here nor `known` from stored runs."""
        valid = [*DETAILS, *metric_names(), *known]
        for name in self.other_metrics:
            is_of_class_or_user = ":" in name or "." in name
            if name not in valid and not is_of_class_or_user:
                raise NnexpError(f"extras cannot be {name!r}. {suggest(name, valid)}")
        for name in self.named_metrics:
            if name not in known:
                metric_named(name)

    def config_keys(self) -> list[str]:
        """Return the config keys that `rows`, `columns` and `where` name."""
        in_conditions = [condition.partition("=")[0] for condition in self.where]
        return [key for key in self.rows + self.columns + in_conditions if key != EVERY_SETTING]

    def flags(self) -> list[str]:
        """Return the arguments that ask `nnexp table` for this shape."""
        given = self.model_dump(exclude_defaults=True, exclude={"where", "published"})
        if self.published and "published" not in self.extras:
            given["extras"] = [*self.extras, "published"]
        words = []
        for name, value in given.items():
            words.append(f"--{name}")
            if isinstance(value, str):
                words.append(value)
            elif isinstance(value, list):
                words.append(",".join(value))
        for condition in self.where:
            words += ["--where", condition]
        return words
