"""A job: everything that one run needs, as plain values that can travel to any worker."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nnexp.data.diagnostics import diagnose
from nnexp.data.examples import Dataset
from nnexp.data.loading import load_dataset
from nnexp.data.settings import DataSettings
from nnexp.runs.config import RunConfig, as_text
from nnexp.runs.identity import code_hash, setting_hash, users_sources
from nnexp.tracking.run import RunKey

log = logging.getLogger(__name__)

Choices = Mapping[str, Any]
"""Config keys and groups, and the values that a sweep or the user gave them."""


@dataclass(frozen=True)
class Job:
    name: str
    config: dict[str, Any]
    dataset: Dataset
    diagnostics: dict[str, Any]
    setting: str
    code: str
    sources: dict[str, str]

    @property
    def key(self) -> RunKey:
        return self.setting, self.config["seed"], self.config["data"]["fold"]

    @property
    def experiment(self) -> str:
        return self.config["experiment"]

    @property
    def split_key(self) -> tuple[str, int | None]:
        """The same for jobs that see the very same splits."""
        return self.dataset.fingerprint, self.config["data"]["fold"]


class JobMaker:
    """Loads each data set once, and warns once of what is suspect in it."""

    def __init__(self) -> None:
        self._loaded: dict[DataSettings, tuple[Dataset, dict[str, Any]]] = {}
        self._warned: set[str] = set()

    def make(self, config: RunConfig, name: str) -> Job:
        if config.data not in self._loaded:
            self._loaded[config.data] = self._load(config.data)
        dataset, diagnostics = self._loaded[config.data]
        return Job(
            name,
            config.model_dump(mode="json"),
            dataset,
            diagnostics,
            setting_hash(config, dataset),
            code_hash(config.model),
            users_sources(config.model),
        )

    def _load(self, settings: DataSettings) -> tuple[Dataset, dict[str, Any]]:
        dataset = load_dataset(settings)
        diagnostics = diagnose(dataset)
        if dataset.fingerprint not in self._warned:
            self._warned.add(dataset.fingerprint)
            for warning in diagnostics["warnings"]:
                log.warning("%s: %s", dataset.name, warning)
        return dataset, diagnostics


def run_name(config: RunConfig, choices: Choices, keys: Sequence[str]) -> str:
    """Such as `mlp hidden_size=16 seed=0`, from those of `keys` that were chosen."""
    if "model.layers" in choices:  # a list of widths overrules it
        choices = {**choices, "model.layers": config.params()["model.layers"]}
    unsaid = ("model", "model.name", "experiment", "seed", "data.fold")
    words = [
        f"{key.removeprefix('model.').removeprefix('model/')}={_short(choices[key])}"
        for key in keys
        if key in choices and key not in unsaid
    ]
    fold = [] if config.data.fold is None else [f"fold={config.data.fold}"]
    return " ".join([config.model.name, *words, *fold, f"seed={config.seed}"])


def _short(value: Any) -> str:
    """The end of a long value is kept, since that is where paths differ."""
    text = as_text(value)
    return text if len(text) <= 30 else f"…{text[-29:]}"
