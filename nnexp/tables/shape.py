"""What a table shows: the flags of `nnexp table`, and the `table:` section of a sweep file."""

from typing import Any, Literal

from pydantic import field_validator

from nnexp.evaluation.catalogue import metric_named
from nnexp.settings import Settings

Extra = Literal["interval", "p", "dev", "macro_f1", "seconds", "parameters", "published"]

EVERY_SETTING = "settings"
"""In `rows`, this stands for whichever keys vary within a model."""


class TableShape(Settings):
    rows: list[str] = ["model"]
    columns: list[str] = ["data"]
    metric: str | None = None
    split: Literal["test", "dev"] = "test"
    where: list[str] = []
    against: str | None = None
    extras: list[Extra] = []
    published: list[dict[str, Any]] = []

    @field_validator("rows", "columns", "where", "extras", mode="before")
    @classmethod
    def _one_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("metric")
    @classmethod
    def _check_metric(cls, name: str | None) -> str | None:
        return name and metric_named(name).name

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

    def config_keys(self) -> list[str]:
        """The config keys that it names."""
        named = [*self.rows, *self.columns, *(c.partition("=")[0] for c in self.where)]
        return [key for key in named if key != EVERY_SETTING]

    def flags(self) -> list[str]:
        """The arguments that ask `nnexp table` for this shape."""
        given = self.model_dump(exclude_defaults=True, exclude={"where", "published"})
        if self.published and "published" not in self.extras:
            given["extras"] = [*self.extras, "published"]
        flags = [*given.items(), *(("where", condition) for condition in self.where)]
        return [
            word
            for name, value in flags
            for word in (f"--{name}", value if isinstance(value, str) else ",".join(value))
        ]
