import json
import subprocess
import sys
from importlib import metadata

import pandas
import pytest
import requests
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import free_port

pytestmark = pytest.mark.full

TEXTS = ["She was a Chilean poet .", "", "The abbey is named for its founder .", "null", "未知"]


def post(address, body):
    answer = requests.post(f"{address}/invocations", json=body, timeout=60)
    assert answer.ok, answer.text
    return answer.json()["predictions"]


def trained_answers(project, *overrides):
    project.run("train", *overrides)
    return project.run("predict", "latest", "--trust-code", stdin="\n".join(TEXTS)).stdout.split()


def test_a_run_is_served_over_http_with_the_labels_of_predict(project, serving):
    expected = trained_answers(project, "model=dan")
    model = ["-m", f"runs:/{project.runs()[0].id}/model", "--env-manager", "local"]
    with serving("models", "serve", *model, port=free_port(), cwd=project.folder) as address:
        assert post(address, {"inputs": TEXTS}) == expected
        table = pandas.DataFrame({"id": "She was a poet .", "text": TEXTS})
        assert post(address, {"dataframe_records": table.to_dict("records")}) == expected
        for name, status in ("text", 200), ("other", 400):
            csv = table.rename(columns={"text": name}).to_csv(index=False).encode()
            kind = {"Content-Type": "text/csv"}
            answer = requests.post(f"{address}/invocations", csv, headers=kind, timeout=60)
            assert answer.status_code == status
            assert (
                json.dumps(expected) in answer.text
                if answer.ok
                else "no text column" in answer.text
            )


def test_models_are_served_from_their_own_requirements_alone(
    moody, serving, pip_in_new_environment, monkeypatch
):
    (elsewhere := moody.folder / "elsewhere").mkdir()
    folder = moody.folder / "exported"
    for overrides in ["model=ensemble", "model=moody", "model=sklearn"]:
        expected = trained_answers(moody, overrides)
        moody.run("export", "latest", "-o", folder, "--trust-code")
        python = pip_in_new_environment("-r", folder / "requirements.txt") / "python"
        with monkeypatch.context() as patch:
            patch.delenv("PYTHONPATH", raising=False)
            assert subprocess.run([python, "-c", "import nnexp"], cwd=elsewhere).returncode == 1
            model = ["models", "serve", "-m", folder, "--env-manager", "local"]
            with serving(*model, port=free_port(), python=python, cwd=elsewhere) as address:
                assert post(address, {"inputs": TEXTS}) == expected


def needed_by(requirements):
    waiting, needed = list(map(Requirement, requirements)), set()
    while waiting:
        if (name := canonicalize_name((wanted := waiting.pop()).name)) not in needed:
            needed.add(name)
            own = map(Requirement, metadata.requires(name) or ())
            extras = [{"extra": extra} for extra in ["", *wanted.extras]]
            waiting += [r for r in own if not r.marker or any(map(r.marker.evaluate, extras))]
    return needed


def test_a_torch_model_imports_only_its_requirements(project):
    """Installing torch anew takes gigabytes, so here every other package is hidden instead."""
    expected = trained_answers(project, "model=dan")
    with project.store.artifact(project.runs()[0], "model") as folder:
        needed = needed_by((folder / "requirements.txt").read_text().split())
    owners = metadata.packages_distributions()
    hidden = {m for m in owners if needed.isdisjoint(map(canonicalize_name, owners[m]))} - {"nnexp"}
    assert {"hydra", "numba"} <= hidden
    script = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys({hidden}))
        sys.path.insert(0, "code/source.zip")
        import mlflow.pyfunc
        print(*mlflow.pyfunc.load_model(".").predict({TEXTS}))
    """
    said = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True
    )
    assert said.stdout.split() == expected, said.stderr
