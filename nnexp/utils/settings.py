"""Settings are typed, and their errors name the key, what was given and what is allowed."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from nnexp.errors import NnexpError, suggest

Fraction = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

_QUOTE_SWITCHES = "YAML takes yes, no, on, off, true and false for switches: put a name in quotes."


class Settings(BaseModel):
    """Settings are frozen, checked values. A validator's `ValueError` is shown as it is worded."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys_and_switches(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        for key, value in values.items():
            if key not in cls.model_fields:
                context = {"key": key, "valid": list(cls.model_fields)}
                raise PydanticCustomError("unknown_key", "unknown key", context)
            # Pydantic would read `true` as the number 1.
            if isinstance(value, bool) and "bool" not in str(cls.model_fields[key].annotation):
                problem = f"{key} is not a switch, so it cannot be {str(value).lower()}."
                takes_name = "str" in str(cls.model_fields[key].annotation)
                raise ValueError(f"{problem} {_QUOTE_SWITCHES}" if takes_name else problem)
        return values


S = TypeVar("S", bound=Settings)


def validate(schema: type[S], values: Mapping[str, Any], prefix: str = "") -> S:
    """Return `values` as checked settings. Errors name them as keys under `prefix`."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        messages: dict[str, str] = {}  # the first for each key
        for problem in error.errors():
            path = [prefix, *_key_path(problem, values)]
            key = ".".join(part for part in path if part)
            messages.setdefault(key, _explain(problem, key))
        raise NnexpError("\n".join(messages.values())) from None


def _key_path(problem: ErrorDetails, values: Any) -> list[str]:
    """Return the problem's location, without the names of union members that Pydantic tried."""
    path = []
    for step in problem["loc"]:
        if isinstance(values, list):
            values = dict(enumerate(values))
        if isinstance(values, Mapping) and any(isinstance(key, bool) for key in values):
            break  # Pydantic calls the key True 1, which the user never wrote.
        if isinstance(values, Mapping) and step in values:
            values = values[step]
            path.append(str(step))
    return path


def _explain(problem: ErrorDetails, key: str) -> str:
    context = problem.get("ctx", {})
    prefix = f"{key}." if key else ""
    given = problem["input"]
    match problem["type"]:
        case "unknown_key":
            return unknown_key(f"{prefix}{context['key']}", [prefix + k for k in context["valid"]])
        case "missing":
            return f"{prefix}{problem['loc'][-1]} needs a value."
        case "value_error":
            return f"{key}: {context['error']}" if key else str(context["error"])
        case "string_type" if isinstance(given, bool):
            return f"{key} cannot hold {str(given).lower()}. {_QUOTE_SWITCHES}"
        case "literal_error":
            choices = re.findall(r"'([^']*)'", context["expected"])
            return f"{key} cannot be {given!r}. {suggest(str(given), choices)}"
    return f"{key} cannot be {given!r}: {problem['msg'].replace('Input', 'it', 1)}."


def unknown_key(key: str, valid: list[str]) -> str:
    """Return the message for a key that does not exist, which suggests the nearest valid one."""
    parent, dot, last = key.rpartition(".")
    siblings = [name.rpartition(".")[2] for name in valid if name.rpartition(".")[0] == parent]
    if siblings:
        # They are compared by their last part alone, since a shared prefix makes all look near.
        hint = suggest(last, siblings).replace("Did you mean ", f"Did you mean {parent}{dot}")
    else:
        hint = suggest(key, valid)
    return f"There is no key {key}. {hint}"
