"""A tracking server that refuses or has gone, played by a stand-in on loopback."""

import json
import os
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nnexp.errors import NnexpError
from nnexp.tracking.recording import record
from nnexp.tracking.run import Run
from nnexp.tracking.store import Store
from nnexp.tracking.ui import serve

ARTIFACTS = "mlflow-artifacts:/1/a/artifacts"
ADVICE = {401: "401.*MLFLOW_TRACKING_PASSWORD", 403: "403.*ask its owner"}


class Answering(BaseHTTPRequestHandler):
    def answer(self):
        server = self.server
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.asked.append(self.path)
        # MLflow remembers a run's server by the run's id.
        run = {"run": {"info": {"run_id": server.run_id, "artifact_uri": ARTIFACTS}, "data": {}}}
        status, body = server.trouble if server.troubled in self.path else (200, json.dumps(run))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    """It answers with `trouble` where the path holds `troubled`."""
    with HTTPServer(("127.0.0.1", 0), Answering) as server:
        server.asked, server.troubled, server.run_id = [], "nowhere", uuid.uuid4().hex
        server.uri = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("body", ["", "<html>Go away</html>", '{"detail": "no"}'])
@pytest.mark.parametrize("status", ADVICE)
def test_a_refusal_is_named_whatever_its_body(server, status, body):
    server.troubled, server.trouble = "/api", (status, body)
    with pytest.raises(NnexpError, match=ADVICE[status]):
        Store.open(server.uri)


@pytest.mark.parametrize("where", ["experiments/get-by-name", "runs/create", "mlflow-artifacts"])
@pytest.mark.parametrize(
    "trouble", [(401, "Expired"), (403, "No"), (403, '{"error_code": "PERMISSION_DENIED"}')]
)
def test_a_refusal_of_one_request_is_named(server, where, trouble):
    server.troubled, server.trouble = where, trouble
    store = Store.open(server.uri)
    with pytest.raises(NnexpError, match=ADVICE[trouble[0]]):
        if where.startswith("experiments"):
            store.ensure_experiment("e")
        with record(store, "1", "run", {}) as run:
            run.write_text("file.txt", "text")


def test_a_forbidden_artifact_is_not_called_missing(server):
    server.troubled, server.trouble = "mlflow-artifacts", (403, "No")
    run = Run("a", "run", "e", "FINISHED", False, 0, {}, {}, {}, ARTIFACTS)
    with pytest.raises(NnexpError, match=ADVICE[403]):
        Store.open(server.uri).read_json(run, "config.json")


def test_after_an_interrupt_a_lost_server_is_asked_once(server):
    store, environment = Store.open(server.uri), dict(os.environ)
    with (
        pytest.raises(KeyboardInterrupt, match="does not answer"),
        record(store, "1", "sweep", {}),
        record(store, "1", "run", {}) as run,
    ):
        run.log_metrics({1: {"loss": 1.0}})
        server.asked, server.troubled, server.trouble = [], "/", (503, "")
        raise KeyboardInterrupt
    assert len(server.asked) == 1
    assert os.environ == environment


def test_the_address_of_a_servers_ui_holds_no_login(server):
    with serve(Store.open(server.uri.replace("//", "//ada:secret@")), 0) as (address, _):
        assert address == server.uri
