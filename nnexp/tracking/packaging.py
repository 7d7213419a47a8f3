"""Making a saved classifier's folder an MLflow model too, with no pickle and no need of nnexp."""

import io
import platform
import zipfile
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import yaml
from mlflow import pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema

from nnexp.bundled import PACKAGE

_LOADER = Path(__file__).with_name("nnexp_loader.py")
_NEEDED_TO_PREDICT = ("data", "features", "training", "evaluation", "models")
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


def add_mlflow_flavor(folder: Path, requirements: Iterable[str]) -> None:
    for name, content in _files(frozenset(requirements)).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


@cache
def _files(requirements: frozenset[str]) -> dict[str, bytes]:
    # A local label such as torch's +cpu is on no package index.
    pins = [f"{n}=={version(n).partition('+')[0]}" for n in sorted(_ALWAYS_REQUIRED | requirements)]
    python = platform.python_version()
    # An unnamed column takes a list of strings as well as any one-column frame.
    signature = ModelSignature(Schema([ColSpec("string")]), Schema([ColSpec("string")]))
    description = Model(signature=signature, model_uuid=None)
    pyfunc.add_to_model(
        description, _LOADER.stem, ".", "code", conda_env="conda.yaml", python_env="python_env.yaml"
    )
    texts = {
        "MLmodel": description.to_yaml(),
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


@cache
def _zip_source() -> bytes:
    """One archive, since a tracking server takes a request per file."""
    packages = (file for name in _NEEDED_TO_PREDICT for file in (PACKAGE / name).rglob("*.py"))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in [*PACKAGE.glob("*.py"), *packages]:
            archive.write(file, file.relative_to(PACKAGE.parent))
    return content.getvalue()
