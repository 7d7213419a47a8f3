import subprocess

import pytest
import requests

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
        assert post(address, {"dataframe_records": [{"text": text} for text in TEXTS]}) == expected


def test_models_are_served_from_their_own_requirements_alone(
    moody, serving, pip_in_new_environment
):
    (elsewhere := moody.folder / "elsewhere").mkdir()
    for overrides in ["model=ensemble", "model=moody"]:
        expected = trained_answers(moody, overrides)
        with moody.store.artifact(moody.runs()[0], "model") as folder:
            python = pip_in_new_environment("-r", folder / "requirements.txt") / "python"
        assert subprocess.run([python, "-c", "import nnexp"], cwd=elsewhere).returncode == 1
        model = ["models", "serve", "-m", folder, "--env-manager", "local"]
        with serving(*model, port=free_port(), python=python, cwd=elsewhere) as address:
            assert post(address, {"inputs": TEXTS}) == expected
