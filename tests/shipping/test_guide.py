import re

import pytest

from tests.support import free_port
from tests.test_manual import blocks, shell, steps

pytestmark = pytest.mark.full


def test_the_shipping_guides_served_model_declines(project, serving):
    for command, _ in steps("shipping.md"):
        if "tickets.csv" in command or "--accuracy" in command:
            shell(command, project.folder)
    [script] = [block for block in blocks("shipping.md", "sh") if "mlflow models serve" in block]
    arguments = re.search(r"mlflow (.*) --port 5001", script)[1].split()
    with serving(*arguments, port=free_port(), cwd=project.folder) as address:
        curl = script[script.index("curl") :].replace("127.0.0.1:5001", f"-s {address}")
        assert shell(curl, project.folder).strip() == '{"predictions": ["billing", "unsure"]}'
