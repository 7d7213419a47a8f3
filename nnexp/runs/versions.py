"""The versions of what a result can depend on."""

import platform
from functools import cache
from importlib.metadata import version
from typing import Any

from nnexp.models.model import Model

_LIBRARIES = ("nnexp", "numpy", "scipy", "scikit-learn", "numba", "torch", "mlflow", "hydra-core")
_version = cache(version)


def versions(model: Model[Any], code: str) -> dict[str, str]:
    return {
        **{name: _version(name) for name in [*_LIBRARIES, *sorted(model.requirements())]},
        "code": code,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "device": model.device,
    }
