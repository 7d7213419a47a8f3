import gzip

import numpy as np
import pytest
import torch

from nnexp.data.examples import Examples, Pair
from nnexp.errors import NnexpError
from nnexp.models.folder import load_model, save_model
from nnexp.models.pytorch.dan import Bags, Dan
from nnexp.models.pytorch.ffnn_lm import FfnnLm
from nnexp.models.pytorch.mlp import TorchMlp
from nnexp.models.pytorch.optimizers import RowAdagrad
from tests.support import accuracy, topics

XOR = Examples(("1 1", "1 0", "0 0", "0 1"), ("0", "1", "0", "1"))
RNG = np.random.default_rng(0)
OPTIMIZERS = ["sgd", "adagrad", "adadelta", "adam", "adamw", "lbfgs"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")


def lectures_relu_net(activation, epochs):
    model = TorchMlp(
        features={"name": "numeric"},
        hidden_size=2,
        activation=activation,
        loss="squared",
        weights=[{"W": [[1, 1], [1, 1]], "b": [0, 1]}, {"W": [[0, 0]], "b": [0]}],
        optimizer={"name": "sgd"},
        lr=0.1,
        batch_size=1,
        shuffle=False,
        epochs=epochs,
    )
    model.fit(XOR)
    return model


def test_the_lectures_relu_net_never_moves_from_its_start():
    weights = {name: w.tolist() for name, w in lectures_relu_net("relu", 5).weights().items()}
    assert weights == {"W0": [[1, 1], [1, 1]], "b0": [0, 1], "W1": [[0], [0]], "b1": [0]}


def test_with_clamp_it_moves_and_then_dies():
    weights = lectures_relu_net("clamp", 1).weights()
    assert weights["W1"][:, 0] == pytest.approx([0.2348, 0.3496], abs=5e-5)
    assert weights["b1"] == pytest.approx([0.1156], abs=5e-5)
    assert not lectures_relu_net("clamp", 100).outputs(XOR.texts).any()


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("family", [TorchMlp, Dan])
def test_every_optimizer_trains_every_classifier(family, optimizer):
    quiet = {"word_dropout": 0} if family is Dan else {}
    model = family(optimizer={"name": optimizer}, batch_size=16, epochs=8, **quiet)
    model.fit(topics(300, 3))
    assert accuracy(model, topics(60, 3, seed=1)) > 0.95


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_trains_the_language_model(optimizer):
    text = Examples(("a b c d", "e f g h") * 100)
    model = FfnnLm(
        optimizer={"name": optimizer}, dropout=0, hidden_size=16, embedding_size=16, batch_size=32
    )
    model.fit(text)
    assert model.grade(text).scores()["perplexity"] < 1.5


def test_lbfgs_with_dropout_is_refused_up_front():
    with pytest.raises(NnexpError, match=r"L-BFGS .* model\.word_dropout=0"):
        Dan(optimizer={"name": "lbfgs"})


def test_row_adagrad_takes_torchs_steps():
    start = torch.arange(12.0).reshape(4, 3)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    for table, optimizer in (
        (ours, RowAdagrad([ours], 0.1)),
        (theirs, torch.optim.Adagrad([theirs], 0.1)),
    ):
        for rows in [0, 2], [2, 3], [2]:
            optimizer.zero_grad()
            used = torch.nn.functional.embedding(torch.tensor(rows), table, sparse=table is ours)
            used.sin().sum().backward()
            optimizer.step()
    assert torch.allclose(ours, theirs)
    assert not torch.equal(ours, start)


def bags(count, length, pairs=False):
    return Bags(
        np.tile(np.arange(length), count), np.repeat(np.arange(count), length), count, pairs
    )


def test_word_dropout_drops_its_share_but_never_a_whole_text():
    assert len(bags(10, 1000).drop_words(0.3, RNG).ids) == pytest.approx(7000, rel=0.03)
    assert set(np.bincount(bags(500, 2).drop_words(0.9, RNG).bag_of)) == {1, 2}


def test_word_dropout_takes_the_same_words_from_both_texts_of_a_pair():
    left = bags(4, 100, pairs=True).drop_words(0.5, RNG)
    first, other_first, second, _ = (ids.tolist() for ids in np.split(left.ids, left.starts[1:]))
    assert first == second != other_first


def test_dan_compares_the_texts_of_a_pair(tmp_path):
    words = [f"w{i}" for i in range(40)]
    same, different = zip(words, words, strict=True), zip(words, np.roll(words, 1), strict=True)
    pairs = [Pair(*texts) for texts in [*same, *different]]
    model = Dan(epochs=60, pooling="sum", lr=0.03)
    model.fit(Examples(pairs, ["same"] * 40 + ["different"] * 40))
    save_model(model, tmp_path)
    unseen = [Pair(a, b) for a, b in zip(words, np.roll(words, 7), strict=True)]
    assert (
        load_model(tmp_path).predict([*pairs[:40], *unseen]) == ["same"] * 40 + ["different"] * 40
    )


@pytest.mark.parametrize(("pooling", "is_same"), [("mean", True), ("sum", False)])
def test_pooling(pooling, is_same):
    model = Dan(pooling=pooling, epochs=1)
    model.fit(topics(20))
    assert np.allclose(*model.scores(["c0x1 w1", "c0x1 w1 c0x1 w1"])) == is_same


def test_bigrams_let_nbow_see_word_order():
    examples = Examples(("a b", "b a") * 50, ("x", "y") * 50)
    for bigrams, expected in (False, 0.5), (True, 1):
        model = Dan(layers=0, bigrams=bigrams, word_dropout=0)
        model.fit(examples)
        assert accuracy(model, examples) == expected


GLOVE = "the 1 2 3\n. . . 0 0 0\n\u00a0 1 1 1\ncat 4 5 6\nunused 7 8 9\n"
PETS = Examples(("The cat", "the dog") * 5, ("x", "y") * 5)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE.encode()),
        ("word2vec.vec", f"5 3\n{GLOVE}".replace("\n", " \r\n").encode("utf-8-sig")),
        ("glove.txt.gz", gzip.compress(GLOVE.encode(), mtime=0)),
    ],
    ids=["glove", "word2vec", "gzip"],
)
@pytest.mark.parametrize("frozen", [True, False])
def test_pretrained_vectors(tmp_path, name, content, frozen):
    (tmp_path / name).write_bytes(content)
    model = Dan(embeddings=str(tmp_path / name), freeze_embeddings=frozen, epochs=1, lr=0.01)
    model.fit(PETS)
    vectors = model.weights()["embeddings"][[model.vocabulary.ids[w] for w in ("The", "cat")]]
    assert vectors == pytest.approx(np.array([[1, 2, 3], [4, 5, 6]]), abs=0.02)
    assert (vectors.tolist() == [[1, 2, 3], [4, 5, 6]]) == frozen
    assert model.facts()["embedding_coverage"] == 3 / 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"the 1 2 3\ncat 4 5\n", "entry 2: expected a word and 3 numbers"),
        (b"the 1 2\ncat 3 4 5\n", "entry 2"),
        (b"400 2\nthe 1 2\n", "promises 400 of them, but it has 1"),
        (b"", "the file is empty"),
        (b"the 1,5 2,5\n", "entry 1"),
        (b"2 3\nthe \xff\xfe\x00", "not UTF-8 text"),
        (b"zebra 1 2 3\n", "none of the training words"),
        (None, "There is no file"),
    ],
)
def test_bad_vector_files(tmp_path, content, message):
    if content is not None:
        (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(NnexpError, match=message):
        Dan(embeddings=str(tmp_path / "vectors.txt")).fit(PETS)


def test_divergence_fails_the_fit():
    with pytest.raises(NnexpError, match="diverged in epoch"):
        Dan(optimizer={"name": "sgd"}, lr=1e20, batch_size=4).fit(topics(50))


@pytest.mark.skipif(torch.mps.is_available(), reason="This machine has the device.")
def test_a_missing_device_is_named():
    with pytest.raises(NnexpError, match=r"model\.device=mps"):
        Dan(device="mps").fit(topics(10))


@needs_cuda
@pytest.mark.parametrize("family", [TorchMlp, Dan, FfnnLm])
def test_a_model_trained_on_cuda_repeats_and_loads_on_the_cpu(family, tmp_path):
    examples = topics(200, 3)
    model, again = family(device="cuda", dropout=0.1), family(device="cuda", dropout=0.1)
    model.fit(examples)
    again.fit(examples)
    assert model.grade(examples) == again.grade(examples)
    save_model(model, tmp_path)
    loaded = load_model(tmp_path)
    assert {p.device.type for p in loaded.net.parameters()} == {"cpu"}
    assert loaded.grade(examples).scores() == pytest.approx(
        model.grade(examples).scores(), rel=1e-4
    )
