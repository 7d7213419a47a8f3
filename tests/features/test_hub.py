"""Models on the hub, through the real client and a small hub of our own on loopback."""

import hashlib
import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest

from nnexp.errors import NnexpError
from nnexp.features.encoder import Encoder, EncoderSettings
from nnexp.models.folder import load_model, save_model
from tests import tiny_encoders
from tests.features.test_encoders import (
    TEXTS,
    TRAIN,
    reference,
    using,
    vectors,
    with_pickled_weights,
)
from tests.support import accuracy

pytestmark = pytest.mark.full

NAME = "someone/tiny"
_ROUTE = re.compile(rf"(/api/models)?/{NAME}/?(?P<verb>\w*)/?(?P<revision>[^/]*)/?(?P<file>.*)")


def digest(content):
    return hashlib.sha1(content).hexdigest()


class HubHandler(BaseHTTPRequestHandler):
    """This serves the folders in `server.revisions`, and only to `server.token` if there is one."""

    def do_GET(self):
        route = _ROUTE.fullmatch(urlsplit(self.path).path)
        if not route:
            return self.reply(401, error="RepoNotFound")
        revision, token = unquote(route["revision"]) or "main", self.server.token
        folders = self.server.revisions
        commit_of = {name: digest(str(folder).encode()) for name, folder in folders.items()}
        commit = commit_of.get(revision, revision)
        folder = next((Path(folders[name]) for name in folders if commit_of[name] == commit), None)
        if not folder:
            return self.reply(404, error="RevisionNotFound")
        paths = filter(Path.is_file, folder.rglob("*"))
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        if route["verb"] == "tree":
            tree = [
                {"type": "file", "path": path, "size": len(content), "oid": digest(content)}
                for path, content in files.items()
            ]
            return self.reply(200, json.dumps(tree).encode())
        if route["verb"] != "resolve":
            return self.reply(200, json.dumps({"id": NAME, "sha": commit}).encode())
        if token and self.headers["Authorization"] != f"Bearer {token}":
            return self.reply(401, error="GatedRepo")
        if route["file"] not in files:
            return self.reply(404, error="EntryNotFound")
        return self.reply(200, files[route["file"]], commit)

    def do_HEAD(self):
        self.do_GET()

    def reply(self, status, body=b"", commit="", error=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", digest(body))
        self.send_header("X-Repo-Commit", commit)
        self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    from huggingface_hub import constants

    server = ThreadingHTTPServer(("127.0.0.1", 0), HubHandler)
    server.revisions, server.token = {}, None
    address = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_TOKEN", "hf_stranger")
    monkeypatch.setenv("NNEXP_CACHE_DIR", str(tmp_path / "cache"))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_chat_template_comes_with_its_model(hub, tmp_path):
    folder = hub.revisions["main"] = tiny_encoders.gpt2(tmp_path / "encoder")
    without_template = vectors(folder)
    Path(folder, "chat_template.jinja").write_text("query: {{ messages[0].content }}")
    assert vectors(NAME) == pytest.approx(vectors(folder), abs=1e-6)
    assert vectors(NAME) != pytest.approx(without_template, abs=1e-3)


def test_a_model_of_format_2_says_that_it_may_not_have_had_the_template(hub, tmp_path, caplog):
    folder = hub.revisions["main"] = tiny_encoders.gpt2(tmp_path / "encoder")
    Path(folder, "chat_template.jinja").write_text("query: {{ messages[0].content }}")
    featurizer = Encoder(EncoderSettings(encoder=NAME))
    featurizer.fit(TEXTS)
    state = featurizer.state()
    featurizer.restore(state)
    assert "chat_template.jinja" not in caplog.text
    featurizer.restore({key: state[key] for key in ("width", "pairs", "revision")})
    assert "chat_template.jinja" in caplog.text


def test_a_gated_model_asks_for_a_token_and_loads_with_it(hub, tmp_path, monkeypatch):
    hub.revisions["main"], hub.token = tiny_encoders.bert(tmp_path / "encoder"), "hf_member"
    with pytest.raises(NnexpError, match=r"someone/tiny' is gated.*set HF_TOKEN"):
        vectors(NAME)
    monkeypatch.setenv("HF_TOKEN", "hf_member")
    assert vectors(NAME) == reference(hub.revisions["main"])


def test_a_private_model_asks_for_a_token():
    with pytest.raises(NnexpError, match="HF_TOKEN if it is private"):
        vectors("someone/private")


@pytest.mark.parametrize("use", ["frozen", "transformer", "dan"])
def test_a_revision_can_have_the_safetensors_that_main_lacks(hub, tmp_path, use):
    converted = tiny_encoders.bert(tmp_path / "converted")
    with_pickled_weights(shutil.copytree(converted, tmp_path / "main"))
    hub.revisions = {"main": tmp_path / "main", "refs/pr/4": converted}
    with pytest.raises(NnexpError, match=r"no safetensors weights.*someone/tiny@refs/pr/N"):
        using(use, NAME).fit(TRAIN)
    with pytest.raises(NnexpError, match="someone/tiny@refs/pr/5"):
        using(use, f"{NAME}@refs/pr/5").fit(TRAIN)

    save_model(using(use, f"{NAME}@refs/pr/4").fit(TRAIN), tmp_path / "model")
    expected = using(use, converted).fit(TRAIN).scores(TEXTS)
    assert load_model(tmp_path / "model").scores(TEXTS) == pytest.approx(expected, abs=1e-5)
    assert not list((tmp_path / "hub").rglob("*.bin"))


@pytest.mark.parametrize(
    ("source", "prompt"),
    [("intfloat/e5-base@refs/pr/4", "query: "), ("/a@b/e5-base/", "query: "), ("e5-base/x", None)],
)
def test_e5_is_known_at_any_revision(source, prompt):
    assert EncoderSettings(encoder=source).prompt == prompt


@pytest.mark.parametrize("layout", ["sentence-transformers", "model2vec"])
def test_static_embeddings_serve_as_a_frozen_encoder(hub, tmp_path, layout):
    hub.revisions["main"] = tiny_encoders.static(tmp_path / "static", layout)
    save_model(using("frozen", NAME).fit(TRAIN), tmp_path / "model")
    hub.revisions.clear()  # From here on the cache must do.
    assert accuracy(load_model(tmp_path / "model"), TRAIN) > 0.9

    dan = using("dan", NAME).fit(TRAIN)
    assert dan.facts()["embedding_coverage"] == 1
    with pytest.raises(NnexpError, match=r"no network to fine-tune.*model=frozen"):
        using("transformer", NAME).fit(TRAIN)
    assert np.linalg.norm(vectors(NAME, ["", "w1 w2"]), axis=1) == pytest.approx([0, 1])
