import os
import subprocess
import sys

import pytest

import nnexp
from nnexp.models.toy_data import topics
from tests import tiny_encoders
from tests.support import as_labeled

pytestmark = pytest.mark.full


def test_the_cards_two_lines_work_in_an_empty_environment(here, pip_in_new_environment):
    encoder = tiny_encoders.bert(here.folder / "encoder")
    here.write("all.labeled", as_labeled(topics(200)))
    features = "model/features=encoder", f"model.features.encoder={encoder}"
    nnexp.train("model=torch_mlp", *features, train="all.labeled")
    folder = nnexp.export("latest", "out", compact=True).folder
    section = (folder / "README.md").read_text().split("## Run it")[1].split("##")[0]
    lines = [line.strip() for line in section.splitlines() if line.startswith("    ")]
    assert len(lines) == 2

    programs = pip_in_new_environment("--no-index", "pip")
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    environment.pop("PYTHONPATH", None)

    def run(line):
        options = {"cwd": folder, "env": environment | {"PIP_COMPILE": "0"}, "text": True}
        return subprocess.check_output(line, shell=True, **options)

    run(lines[0])
    assert run(lines[1]).strip() == str(nnexp.load(folder).predict(["a text"]))
    installed = {line.split("==")[0].lower() for line in run("pip freeze").splitlines()}
    assert "onnxruntime" in installed
    assert not installed & {"nnexp", "torch", "numba", "mlflow", "scikit-learn", "transformers"}


def test_onnx_runtimes_telemetry_is_off_before_it_is_imported(tmp_path):
    """With it on, the library would keep an id for this machine in the home folder."""
    code = (
        "import os, sys\n"
        "from nnexp.features.onnx_encoder import onnxruntime\n"
        "def note(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'onnxruntime':\n"
        "        print(os.environ.get('ORT_DISABLE_TELEMETRY'))\n"
        "sys.addaudithook(note)\n"
        "onnxruntime()\n"
    )
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"1\n"
    assert not list(tmp_path.iterdir())
