"""A config's `model` section has a name, a class and that class's checked settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import SerializationInfo
from pydantic_core import CoreSchema, PydanticSerializationError, core_schema

from nnexp.errors import NnexpError
from nnexp.models import code
from nnexp.models.code import is_importable
from nnexp.models.model import Model
from nnexp.utils.settings import Settings, validate


@dataclass(frozen=True)
class ModelSpec:
    """A ModelSpec says how to build a model."""

    name: str
    model_class: type[Model[Any]]
    settings: Settings

    @classmethod
    def parse(cls, values: Any) -> "ModelSpec":
        if isinstance(values, ModelSpec):
            return values
        if not isinstance(values, Mapping) or not {"name", "_target_"} <= values.keys():
            raise NnexpError("A model's config needs `name`, and `_target_`, its class's path.")
        model_class = _checked_class(values["_target_"])
        settings = {key: value for key, value in values.items() if key not in ("name", "_target_")}
        checked = validate(model_class.schema, settings, "model")
        return cls(str(values["name"]), model_class, checked)

    @classmethod
    def of(cls, model: Model[Any]) -> "ModelSpec":
        return cls(type(model).__name__, type(model), model.settings)

    def dump(self, context: Any = None, mode: str = "json") -> dict[str, Any]:
        """Return the config section. In Python mode, it holds a class that cannot be imported."""
        has_path = mode == "json" or is_importable(self.model_class)
        target = code.path_of(self.model_class) if has_path else self.model_class
        try:
            values = self.settings.model_dump(mode=mode, context=context)
        except PydanticSerializationError as error:
            raise error.__cause__ or error from None
        return {"name": self.name, "_target_": target, **values}

    def build(self, seed: int) -> Model[Any]:
        return self.model_class(seed, **dict(self.settings))

    @property
    def description(self) -> str:
        """Its config keys, for an error that says what kind of model it is."""
        estimator = getattr(self.settings, "estimator", None)
        if isinstance(estimator, str):
            return f"model={self.name} with model.estimator={estimator}"
        return f"model={self.name}"

    @property
    def members(self) -> tuple["ModelSpec", ...]:
        return getattr(self.settings, "members", ())

    @property
    def tasks(self) -> Sequence[str]:
        """The tasks that it can learn."""
        return self.model_class.tasks_with(self.settings)

    def for_task(self, task: str) -> "ModelSpec":
        """Return the spec without any members that cannot learn the task."""
        members = tuple(member for member in self.members if task in member.tasks)
        if len(members) == len(self.members):
            return self
        return replace(self, settings=self.settings.model_copy(update={"members": members}))

    def model_classes(self) -> set[type[Model[Any]]]:
        """Return the model's class, and those of any ensemble members."""
        return {self.model_class, *(member.model_class for member in self.members)}

    def definitions(self) -> dict[str, type]:
        """Return each of its classes that has no file, as in a notebook, by its path."""
        return {code.path_of(cls): cls for cls in self.model_classes() if not is_importable(cls)}

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, _handler: Any) -> CoreSchema:
        def dump(spec: ModelSpec, info: SerializationInfo) -> dict[str, Any]:
            return spec.dump(info.context, info.mode)

        serializer = core_schema.plain_serializer_function_ser_schema(dump, info_arg=True)
        return core_schema.no_info_plain_validator_function(cls.parse, serialization=serializer)


def refuse_foreign_code(values: Any, origin: str) -> None:
    """Stop at any `_target_`, at any depth, that names code other than nnexp's own models."""
    if isinstance(values, dict):
        if "_target_" in values and not str(values["_target_"]).startswith("nnexp.models."):
            raise NnexpError(
                f"{origin} names code outside nnexp: {values['_target_']}. Importing it runs it. "
                "If you trust it, pass --trust-code (in Python, trust_code=True)."
            )
        values = list(values.values())
    if isinstance(values, list):
        for value in values:
            refuse_foreign_code(value, origin)


def _import_class(target: str) -> Any:
    module, _, name = target.rpartition(".")
    try:
        return getattr(code.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        fix = "Check model._target_, and that its module is installed or in the working directory."
        if module.startswith("__main__"):
            fix = "It was defined in a notebook or script, so it loads only where it is defined."
        raise NnexpError(f"Cannot import the model class {target} ({error}). {fix}") from error


def _checked_class(target: Any) -> type[Model[Any]]:
    model_class = target if isinstance(target, type) else _import_class(str(target))
    if not (isinstance(model_class, type) and issubclass(model_class, Model)):
        raise NnexpError(f"{target} is not a model: subclass nnexp.Classifier or nnexp.Regressor.")
    missing = sorted(model_class.__abstractmethods__)
    if not hasattr(model_class, "schema"):
        missing.append("schema")
    if missing:
        raise NnexpError(f"The model class {target} must define {', '.join(missing)}.")
    return model_class
