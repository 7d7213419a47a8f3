"""A saved model's folder is made an MLflow model too, with no pickle and no need of nnexp."""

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

PREDICT_REQUIREMENTS = "requirements-predict.txt"

_LOADER = Path(__file__).with_name("nnexp_loader_3.py")
_NEEDED_TO_PREDICT = ("utils", "data", "features", "training", "evaluation", "tasks", "models")
_NEEDED_TO_SERVE = ("tracking/__init__.py", "tracking/serving.py")
_NEEDED_TO_LOAD = ("config/__init__.py", "config/workspace.py", "tracking/run.py")  # by nnexp.load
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
    """Add the files that MLflow needs to serve the model that is saved in `folder`."""
    files = _flavor_files(frozenset(model.requirements()), model.task.served_type)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def add_predict_requirements(folder: Path, model: Predictor[Any]) -> None:
    """List the packages that the folder's own code needs to predict, without serving."""
    packages = sorted((_ALWAYS_REQUIRED | model.requirements()) - {"mlflow"})
    (folder / PREDICT_REQUIREMENTS).write_text("".join(f"{_pin(name)}\n" for name in packages))


@cache
def _flavor_files(requirements: frozenset[str], answer_type: str) -> dict[str, bytes]:
    pins = [_pin(package) for package in sorted(_ALWAYS_REQUIRED | requirements)]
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


def _pin(package: str) -> str:
    # A local label such as torch's +cpu is on no package index.
    public_version = version(package).partition("+")[0]
    return f"{package}=={public_version}"


def _signature(answer_type: str) -> dict[str, str]:
    """Return a signature with no inputs, or MLflow would drop or reorder a request's columns."""
    scores = {"name": "scores", "type": "boolean", "default": False, "shape": None}
    return {
        "outputs": json.dumps([{"type": answer_type, "required": True}]),
        "params": json.dumps([scores]),
    }


@cache
def _zip_source() -> bytes:
    """Zip the part of nnexp that serving needs, since each uploaded file costs one request."""
    files = list(PACKAGE.glob("*.py"))
    for package in _NEEDED_TO_PREDICT:
        files += (PACKAGE / package).rglob("*.py")
    files += [PACKAGE / name for name in _NEEDED_TO_SERVE + _NEEDED_TO_LOAD]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in files:
            archive.write(file, file.relative_to(PACKAGE.parent))
    return content.getvalue()
