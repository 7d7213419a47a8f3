"""A config's `model` section: a name, a class and that class's checked settings."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import SerializationInfo
from pydantic_core import CoreSchema, PydanticSerializationError, core_schema

from nnexp.errors import NnexpError
from nnexp.models.model import Model
from nnexp.settings import Settings, validate

_OWN_MODELS = "nnexp.models."


@dataclass(frozen=True)
class ModelSpec:
    name: str
    family: type[Model[Any]]
    settings: Settings

    @classmethod
    def parse(cls, values: Any) -> "ModelSpec":
        if isinstance(values, ModelSpec):
            return values
        if not isinstance(values, Mapping) or not {"name", "_target_"} <= values.keys():
            raise NnexpError("A model's config needs `name`, and `_target_`, its class's path.")
        family = _find_family(str(values["_target_"]))
        rest = {key: value for key, value in values.items() if key not in ("name", "_target_")}
        return cls(str(values["name"]), family, validate(family.schema, rest, "model"))

    @classmethod
    def of(cls, model: Model[Any]) -> "ModelSpec":
        return cls(type(model).__name__, type(model), model.settings)

    def dump(self, context: Any = None) -> dict[str, Any]:
        target = f"{self.family.__module__}.{self.family.__qualname__}"
        try:
            values = self.settings.model_dump(mode="json", context=context)
        except PydanticSerializationError as error:
            raise error.__cause__ or error from None
        return {"name": self.name, "_target_": target, **values}

    def build(self, seed: int) -> Model[Any]:
        return self.family(seed, **dict(self.settings))

    def families(self) -> set[type]:
        """Its own class, and its members' if it has any."""
        members = getattr(self.settings, "members", ())
        return {self.family, *(member.family for member in members)}

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, _handler: Any) -> CoreSchema:
        def dump(spec: ModelSpec, info: SerializationInfo) -> dict[str, Any]:
            return spec.dump(info.context)

        serializer = core_schema.plain_serializer_function_ser_schema(dump, info_arg=True)
        return core_schema.no_info_plain_validator_function(cls.parse, serialization=serializer)


def refuse_foreign_code(values: Any, origin: str) -> None:
    """Stop at any `_target_`, at any depth, that names code other than nnexp's own models."""
    if isinstance(values, dict):
        if not (target := str(values.get("_target_", _OWN_MODELS))).startswith(_OWN_MODELS):
            raise NnexpError(
                f"{origin} names code outside nnexp: {target}. Importing it runs it. "
                "If you trust it, pass --trust-code (in Python, trust_code=True)."
            )
        values = list(values.values())
    for value in values if isinstance(values, list) else ():
        refuse_foreign_code(value, origin)


def _find_family(target: str) -> type[Model[Any]]:
    module, _, name = target.rpartition(".")
    try:
        family = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise NnexpError(
            f"Cannot import the model class {target} ({error}). Check model._target_, and that "
            "its module is installed or in the working directory."
        ) from error
    if not (isinstance(family, type) and issubclass(family, Model)):
        raise NnexpError(f"{target} is not a model: subclass nnexp.Classifier.")
    if missing := [
        *sorted(family.__abstractmethods__),
        *["schema"] * (not hasattr(family, "schema")),
    ]:
        raise NnexpError(f"The model class {target} must define {', '.join(missing)}.")
    return family
