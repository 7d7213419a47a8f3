"""Typed settings, and errors that name the key, what was given and what is allowed."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from nnexp.errors import NnexpError, suggest

Fraction = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Settings(BaseModel):
    """Frozen, checked values. A validator's `ValueError` reaches the user as it is worded."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_slips(cls, values: Any) -> Any:
        for key, value in values.items() if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                context = {"key": key, "valid": list(cls.model_fields)}
                raise PydanticCustomError("unknown_key", "unknown key", context)
            # Pydantic would read `true` as the number 1.
            if isinstance(value, bool) and "bool" not in str(cls.model_fields[key].annotation):
                raise ValueError(f"{key} is not a switch, so it cannot be {str(value).lower()}.")
        return values


S = TypeVar("S", bound=Settings)


def validate(schema: type[S], values: Mapping[str, Any], prefix: str = "") -> S:
    """Check `values`, which lie under the config key `prefix`."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        by_key: dict[str, str] = {}
        for problem in error.errors():
            key = ".".join(filter(None, [prefix, *_key_path(problem, values)]))
            by_key.setdefault(key, _explain(problem, key))
        raise NnexpError("\n".join(by_key.values())) from None


def _key_path(problem: ErrorDetails, values: Any) -> list[str]:
    """The problem's location, less the names of the union members that Pydantic tried."""
    path = []
    for step in problem["loc"]:
        if isinstance(values, list):
            values = dict(enumerate(values))
        if isinstance(values, Mapping) and step in values:
            values = values[step]
            path.append(str(step))
    return path


def _explain(problem: ErrorDetails, key: str) -> str:
    context = problem.get("ctx", {})
    under = f"{key}." if key else ""
    match problem["type"]:
        case "unknown_key":
            return unknown_key(f"{under}{context['key']}", [under + k for k in context["valid"]])
        case "missing":
            return f"{under}{problem['loc'][-1]} needs a value."
        case "value_error":
            return f"{key}: {context['error']}" if key else str(context["error"])
        case "literal_error":
            choices = re.findall(r"'([^']*)'", context["expected"])
            return (
                f"{key} cannot be {problem['input']!r}. {suggest(str(problem['input']), choices)}"
            )
    return f"{key} cannot be {problem['input']!r}: {problem['msg'].replace('Input', 'it', 1)}."


def unknown_key(key: str, valid: list[str]) -> str:
    """Siblings are compared by their last part alone, or a shared prefix makes all look near."""
    parent, dot, last = key.rpartition(".")
    siblings = [name.rpartition(".")[2] for name in valid if name.rpartition(".")[0] == parent]
    hint = suggest(last, siblings) if siblings else suggest(key, valid)
    if siblings:
        hint = hint.replace("Did you mean ", f"Did you mean {parent}{dot}")
    return f"There is no key {key}. {hint}"
