"""The bundled data, the real corpora where cached, and downloads from a server on loopback."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from nnexp.data.corpora import corpus_is_cached
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from tests.support import classes_in, load_dataset

FILES = {"a.txt": "\n".join("abcdefgh"), "b.txt": "\n".join("12345678")}


@pytest.mark.parametrize(
    ("name", "values", "sizes", "classes"),
    [
        ("titles_en", {"dev_fraction": 0}, [11_288, 0, 2_823], 2),
        ("titles_en", {}, [10_160, 1_128, 2_823], 2),
        ("tutorial_example", {}, [2, 0, 2], 2),
        ("wiki_en", {"dev_fraction": 0}, [1_301, 0, 171], 0),
        ("sst5", {}, [8_544, 1_101, 2_210], 5),
        ("sst2", {}, [6_920, 872, 1_821], 2),
        ("sst5", {"phrases": True}, [159_274, 1_101, 2_210], 5),
        ("sst2", {"phrases": True}, [77_616, 872, 1_821], 2),
        ("mr", {"fold": 3, "dev_fraction": 0}, [2 * 5_331 - 1_066, 0, 1_066], 2),
        ("trec", {"dev_fraction": 0}, [5_452, 0, 500], 6),
        ("banking77", {"dev_fraction": 0}, [10_003, 0, 3_080], 77),
        ("clinc150", {}, [15_000, 3_000, 4_500], 150),
        ("clinc150_oos", {}, [15_100, 3_100, 5_500], 151),
        ("tweet_emotion", {}, [3_257, 374, 1_421], 4),
        ("tweet_irony", {}, [2_862, 955, 784], 2),
        ("goemotions", {}, [43_410, 5_426, 5_427], 28),
        ("sick", {}, [4_500, 500, 4_927], 3),
    ],
)
@pytest.mark.full
def test_published_sizes(corpus, name, values, sizes, classes):
    dataset = corpus(name, **values)
    assert [len(split or ()) for split in (dataset.train, dataset.dev, dataset.test)] == sizes
    assert len(classes_in(dataset.train.labels)) == classes


def test_ptb_has_its_published_tokens(corpus):
    ptb = corpus("ptb")
    tokens = [sum(len(t.split()) + 1 for t in s.texts) for s in (ptb.train, ptb.dev, ptb.test)]
    assert tokens == [929_589, 73_760, 82_430]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("xor", [("1 1", "1"), ("1 -1", "-1"), ("-1 1", "-1"), ("-1 -1", "1")]),
        ("xor01", [("1 1", "0"), ("1 0", "1"), ("0 0", "0"), ("0 1", "1")]),
    ],
)
def test_xor_is_graded_on_train(corpus, name, rows):
    xor = corpus(name)
    assert list(zip(xor.train.texts, xor.train.labels, strict=True)) == rows
    assert (xor.dev, xor.test) == (None, xor.train)


@pytest.fixture
def server(save, tmp_path, monkeypatch):
    monkeypatch.setenv("NNEXP_DATA_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, content in FILES.items():
        save(f"site/{name}", content)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def toy(server):
    downloads = [
        {
            "file": f"toy/{name}",
            "url": f"http://127.0.0.1:{server.server_port}/{name}",
            "sha256": hashlib.sha256(content.encode()).hexdigest(),
        }
        for name, content in FILES.items()
    ]
    return DataSettings(name="toy", train="corpus:toy", downloads=downloads)


def go_offline(server):
    server.shutdown()
    server.server_close()


def test_first_use_downloads_and_later_ones_write_nothing(toy, server, tmp_path):
    def cache():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/**/*")}

    assert not corpus_is_cached(toy)
    assert set(load_dataset(toy).train.labels) == {"a", "b"}
    assert corpus_is_cached(toy)
    before = cache()
    go_offline(server)
    assert len(load_dataset(toy.model_copy(update={"split_seed": 1})).test) == 4
    assert cache() == before
    assert {path.name for path in before} == {"toy", *FILES}


def test_offline_says_how_to_supply_the_files(toy, server):
    go_offline(server)
    with pytest.raises(
        NnexpError, match=r"(?s)no connection.*NNEXP_DATA_DIR.*toy/b.txt  from  http"
    ):
        load_dataset(toy)


def test_a_missing_download_names_the_status(toy, tmp_path):
    (tmp_path / "site/b.txt").unlink()
    with pytest.raises(NnexpError, match="answered 404"):
        load_dataset(toy)


def test_a_wrong_download_is_not_kept(toy, save):
    save("site/b.txt", "changed")
    with pytest.raises(NnexpError, match="wrong SHA-256"):
        load_dataset(toy)
    assert not corpus_is_cached(toy)


@pytest.mark.parametrize(("name", "cause"), [("a.txt", "its SHA-256 is"), ("c.txt", "no part of")])
def test_a_wrong_file_in_the_cache_is_refused_and_left_alone(toy, save, name, cause):
    path = save(f"cache/toy/{name}", "mine")
    with pytest.raises(NnexpError, match=cause):
        load_dataset(toy)
    assert path.read_text() == "mine"
