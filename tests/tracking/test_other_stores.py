"""Stores that are not a local file: Databricks's address, and S3 as played on loopback."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nnexp.errors import NnexpError
from nnexp.tracking import removal
from nnexp.tracking.recording import record
from nnexp.tracking.run import Run
from nnexp.tracking.store import Store


@pytest.mark.parametrize("uri", ["databricks", "databricks://profile"])
def test_a_databricks_address_goes_to_mlflow_as_it_is(uri, monkeypatch):
    given = []
    monkeypatch.setattr("nnexp.tracking.store.MlflowClient", given.append)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    Store.open(create=True)
    assert given == [uri]


class Denying(BaseHTTPRequestHandler):
    def answer(self):
        body = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
        self.send_response(403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket(monkeypatch):
    """The address of a bucket on loopback, which denies everything."""
    with HTTPServer(("127.0.0.1", 0), Denying) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield "s3://bucket/runs"
        server.shutdown()


def store_a_run(store, bucket):
    with record(store, store.client.create_experiment("e", bucket), "run", {}) as run:
        run.write_text("file.txt", "")


@pytest.mark.full
def test_an_object_stores_refusal_is_one_line(store, bucket):
    pytest.importorskip("boto3")
    run = Run("a", "run", "e", "FINISHED", True, 0, {}, {}, {}, bucket)
    for call in [
        lambda: store_a_run(store, bucket),
        lambda: store.read_json(run, "config.json"),
        lambda: removal.files_of(store, run),
        lambda: removal.delete(store, run),
    ]:
        with pytest.raises(NnexpError, match=r"^The .*store failed: .*Access Denied.*$"):
            call()
    assert [run.status for run in store.search(["e"], "")] == ["FAILED"]


def test_an_object_stores_missing_library_is_named(store, bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(NnexpError, match="needs boto3"):
        store_a_run(store, bucket)
