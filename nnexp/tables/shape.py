"""What a table shows: the flags of `nnexp table`, and the `table:` section of a sweep file."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import field_validator

from nnexp.errors import NnexpError, suggest
from nnexp.evaluation.catalogue import metric_named, metric_names
from nnexp.utils.settings import Settings

DETAILS = ("interval", "p", "dev", "seconds", "parameters", "size", "speed", "published")
"""What `extras` may name, beside any metric."""

EVERY_SETTING = "settings"
"""In `rows`, this stands for whichever keys vary within a model."""

BEST_BASELINE = "best-baseline"
"""In `against`, this stands for each column's recommended row among those that nnexp trained."""


class TableShape(Settings):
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
    def _one_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("where")
    @classmethod
    def _check_conditions(cls, conditions: list[str]) -> list[str]:
        for condition in conditions:
            if condition.find("=") < 1:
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
        return [name for name in dict.fromkeys(self.extras) if name not in DETAILS]

    def check_metrics(self, known: Collection[str] = ()) -> None:
        """Each must be defined here, or be among those `known` from stored runs."""
        valid = [*DETAILS, *metric_names(), *known]
        for name in self.other_metrics:
            if name not in valid and not {":", "."}.intersection(name):
                raise NnexpError(f"extras cannot be {name!r}. {suggest(name, valid)}")
        for name in filter(None, [self.metric, *self.other_metrics]):
            if name not in known:
                metric_named(name)

    def config_keys(self) -> list[str]:
        """The config keys that it names."""
        named = [*self.rows, *self.columns, *(c.partition("=")[0] for c in self.where)]
        return [key for key in named if key != EVERY_SETTING]

    def flags(self) -> list[str]:
        """The arguments that ask `nnexp table` for this shape."""
        given = self.model_dump(exclude_defaults=True, exclude={"where", "published"})
        if self.published and "published" not in self.extras:
            given["extras"] = [*self.extras, "published"]
        words = []
        for name, value in [*given.items(), *(("where", condition) for condition in self.where)]:
            words.append(f"--{name}")
            if value is not True:
                words.append(value if isinstance(value, str) else ",".join(value))
        return words
