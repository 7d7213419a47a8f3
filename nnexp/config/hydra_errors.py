"""Hydra's errors in nnexp's words."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from nnexp.config.overrides import unreadable
from nnexp.config.workspace import GROUPS
from nnexp.errors import NnexpError, suggest


@contextmanager
def explained() -> Iterator[None]:
    """Reword Hydra's errors, whose advice to add `+` would only hide the mistake."""
    try:
        yield
    except OverrideParseException as error:
        raise unreadable(error.override) from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        message = re.split(r"To append to your|Config search path:", str(error))[0].strip()
        if isinstance(error, MissingConfigException) and error.options:
            group, _, name = (error.missing_cfg_file or "").rpartition("/")
            message = f"There is no {group}={name}. {suggest(name, error.options)}"
        elif missing := re.search(r"Could not override '(.+)'. No match", message):
            known = missing[1] in GROUPS
            hint = "See: nnexp train --cfg job model=NAME" if known else suggest(missing[1], GROUPS)
            message = f"This model has no config group {missing[1]}. {hint}"
        raise NnexpError(message) from error
