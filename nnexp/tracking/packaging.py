"""Making a saved model's folder an MLflow model too, with no pickle and no need of nnexp."""

import io
import json
import platform
import zipfile
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from nnexp.models.predictor import Predictor
from nnexp.utils.bundled import PACKAGE

_LOADER = Path(__file__).with_name("nnexp_loader_3.py")
_NEEDED_TO_PREDICT = ("utils", "data", "features", "training", "evaluation", "tasks", "models")
_NEEDED_TO_SERVE = ("tracking/__init__.py", "tracking/serving.py")
_ALWAYS_REQUIRED = frozenset(
    {
        "filelock",
        "mlflow",
        "numpy",
        "platformdirs",
        "psutil",
        "pydantic",
        "regex",
        "safetensors",
        "scipy",
    }
)


def add_mlflow_flavor(folder: Path, model: Predictor[Any]) -> None:
    for name, content in _files(frozenset(model.requirements()), model.task.served_type).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


@cache
def _files(requirements: frozenset[str], answer_type: str) -> dict[str, bytes]:
    # A local label such as torch's +cpu is on no package index.
    pins = [f"{n}=={version(n).partition('+')[0]}" for n in sorted(_ALWAYS_REQUIRED | requirements)]
    python = platform.python_version()
    flavor = {
        "loader_module": _LOADER.stem,
        "code": "code",
        "data": ".",
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "python_version": python,
    }
    texts = {
        # Written by hand, since MLflow's own writers import pandas into every worker.
        "MLmodel": yaml.safe_dump(
            {
                "flavors": {"python_function": flavor},
                "mlflow_version": version("mlflow"),
                "signature": _signature(answer_type),
            }
        ),
        "requirements.txt": "".join(f"{pin}\n" for pin in pins),
        "python_env.yaml": yaml.safe_dump(
            {
                "python": python,
                "build_dependencies": ["pip"],
                "dependencies": ["-r requirements.txt"],
            }
        ),
        "conda.yaml": yaml.safe_dump(
            {
                "channels": ["conda-forge"],
                "dependencies": [f"python={python}", "pip", {"pip": pins}],
            }
        ),
    }
    code = {f"code/{_LOADER.name}": _LOADER.read_bytes(), "code/source.zip": _zip_source()}
    return {name: text.encode() for name, text in texts.items()} | code


def _signature(answer_type: str) -> dict[str, str]:
    """It names no inputs, since MLflow would drop or reorder a request's columns to fit them."""
    scores = {"name": "scores", "type": "boolean", "default": False, "shape": None}
    return {
        "outputs": json.dumps([{"type": answer_type, "required": True}]),
        "params": json.dumps([scores]),
    }


@cache
def _zip_source() -> bytes:
    """One archive, since a tracking server takes a request per file."""
    packages = (file for name in _NEEDED_TO_PREDICT for file in (PACKAGE / name).rglob("*.py"))
    content = io.BytesIO()
    with zipfile.ZipFile(
        content, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for file in [*PACKAGE.glob("*.py"), *packages, *(PACKAGE / n for n in _NEEDED_TO_SERVE)]:
            archive.write(file, file.relative_to(PACKAGE.parent))
    return content.getvalue()
