"""Frozen encoders, and what must hold wherever a Hugging Face model is used."""

import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from nnexp.data.examples import Examples, Pair
from nnexp.errors import NnexpError
from nnexp.features.encoder import Encoder, EncoderSettings
from nnexp.features.huggingface import SentenceEncoder
from nnexp.features.sources import BY_CONTENT
from nnexp.features.word_vectors import load_word_vectors
from nnexp.models.folder import load_model, save_model
from nnexp.models.spec import ModelSpec
from nnexp.models.toy_data import paired, topics
from nnexp.utils.stopwatch import timed
from tests import tiny_encoders
from tests.support import accuracy, as_labeled, configured, customers

pytestmark = pytest.mark.full

TRAIN = topics(60)
TEXTS = ["w1 c0x1", "w2 w3 w4 w5 w6 w7 w8 w9 w10 w11", "", "http://[w1.png"]
USES = {
    "features": ["model=svm", "model/features=encoder", "model.features.encoder={}"],
    "frozen": ["model=frozen", "model.encoder={}"],
    "transformer": ["model=transformer", "model.epochs=1", "model.encoder={}"],
    "dan": ["model=dan", "model.epochs=1", "model.embeddings={}"],
}


@pytest.fixture(autouse=True)
def hub_cache(monkeypatch, tmp_path):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("NNEXP_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "hub"


@pytest.fixture
def encoder(tmp_path):
    return Path(tiny_encoders.bert(tmp_path / "encoder"))


def using(use, source):
    return configured(*(override.format(source) for override in USES[use]))


def vectors(source, texts=TEXTS, **values):
    settings = EncoderSettings(encoder=str(source), **values)
    return Encoder(settings, pairs=isinstance(texts[0], Pair)).fit(texts).toarray()


def reference(source, **options):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(source))
    return pytest.approx(model.encode(TEXTS, normalize_embeddings=True, **options), abs=1e-5)


def test_an_encoders_own_recipe_is_followed(tmp_path):
    source = tiny_encoders.with_recipe(
        tmp_path / "own", prompts={"q": "a : "}, default_prompt_name="q"
    )
    assert vectors(source).shape == (len(TEXTS), 12)
    assert vectors(source) == reference(source)
    assert vectors(source, prompt="") == reference(source, prompt="")
    assert vectors(source, max_tokens=30) != reference(source)
    assert vectors(source, ["w1 " * 99], max_tokens=500).any()


def test_a_prompt_for_classifying_comes_first(tmp_path):
    source = tiny_encoders.with_recipe(tmp_path / "own", prompts={"Classification": "w7 "})
    assert vectors(source) == reference(source, prompt="w7 ")


def test_e5_gets_the_prompt_of_its_model_card(tmp_path):
    source = tiny_encoders.bert(tmp_path / "e5-small-v2")
    assert vectors(source) == reference(source, prompt="query: ")
    assert vectors(source) != reference(source)


def test_a_model_of_format_1_keeps_its_mean_pooling(tmp_path):
    import transformers

    source = tiny_encoders.with_recipe(tmp_path / "own")
    featurizer = Encoder(EncoderSettings(encoder=source, max_tokens=256))
    featurizer.restore(32)
    tokens = transformers.AutoTokenizer.from_pretrained(source)("w1 w2", return_tensors="pt")
    mean = transformers.AutoModel.from_pretrained(source)(**tokens)[0][0].mean(dim=0).detach()
    found = featurizer.transform(["w1 w2", "w3"]).toarray()[0]
    assert found == pytest.approx((mean / mean.norm()).numpy(), abs=1e-6)
    assert featurizer.state() == 32


def test_a_pair_is_both_vectors_their_gap_and_their_product(encoder, tmp_path):
    u, v = vectors(encoder, ["w1", "w2 w3"])
    (row,) = vectors(encoder, [Pair("w1", "w2 w3")])
    assert row == pytest.approx(np.hstack([u, v, abs(u - v), u * v * 32**0.5]))
    save_model(using("frozen", encoder).fit(paired(200)), tmp_path / "model")
    assert accuracy(load_model(tmp_path / "model"), paired(50, seed=3)) > 0.8


def test_each_text_is_encoded_once_and_costs_the_same_from_the_cache(encoder, monkeypatch):
    encoded, embed, clock = [], SentenceEncoder.embed, [0.0]

    def watched(self, texts, *recipe):
        encoded.extend(texts)
        clock[0] += len(texts)
        return embed(self, texts, *recipe)

    monkeypatch.setattr(SentenceEncoder, "embed", watched)
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    with timed() as cold:
        first = vectors(encoder, ["w1 w2", "w3", "w1 w2"])
    with timed() as warm:
        second = vectors(encoder, ["w4", "w3"])
    assert encoded == ["w1 w2", "w3", "w4"]
    assert np.array_equal(first[1], second[1])
    assert cold.seconds == warm.seconds == 2


@pytest.mark.parametrize("use", ["features", "frozen"])
def test_feature_columns_stand_beside_the_vectors_and_stay_out_of_their_cache(
    encoder, tmp_path, use
):
    train, test = customers(400), customers(100, seed=1)
    save_model(using(use, encoder).fit(train), tmp_path / "model")
    assert accuracy(load_model(tmp_path / "model"), test) > 0.9

    text_only = using(use, encoder).fit(Examples(train.texts, train.labels))
    assert text_only.features(test.texts).shape == (100, 32)
    assert accuracy(text_only, test) < 0.7


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_thousands_of_categories_beside_the_vectors_take_little_memory(encoder, task):
    shops = np.arange(4000)
    features = {"shop": [f"s{i}" for i in shops]}
    train = Examples(["w1", "w2"] * 2000, shops // 2 % 2, features=features, task=task)
    model = using("frozen", encoder).fit(train.take(range(8)))  # makes the imports
    tracemalloc.start()
    model.fit(train)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4000 * 4000  # a quarter of the dense matrix
    assert np.array_equal(np.array(model.predict(train), float).round(), shops // 2 % 2)


@pytest.mark.parametrize("use", ["frozen", "transformer"])
def test_unknown_tokens_bring_advice(encoder, caplog, use):
    using(use, encoder).fit(TRAIN)
    assert not caplog.text
    using(use, encoder).fit(Examples(("สวัสดี", "ขอบคุณ w1"), ("a", "b")))
    assert "75% of these texts' tokens as unknown" in caplog.text
    assert "paraphrase-multilingual-MiniLM-L12-v2" in caplog.text


@pytest.mark.parametrize("family", ["roberta", "gpt2", "t5"])
def test_other_families_encode_any_text(family, tmp_path):
    source = getattr(tiny_encoders, family)(tmp_path / "encoder")
    assert np.linalg.norm(vectors(source, [""])) == pytest.approx(1)
    assert np.linalg.norm(vectors(source, [*TEXTS, "w1 " * 99]), axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("family", "token"),
    [("bert", "query"), ("roberta", "Ġquery"), ("gpt2", "Ġquery"), ("t5", "▁query")],
)
def test_a_word_gets_the_row_that_it_has_in_running_text(family, token, tmp_path):
    import transformers

    source = getattr(tiny_encoders, family)(tmp_path / "encoder")
    table = transformers.AutoModel.from_pretrained(source).get_input_embeddings().weight
    row = table[transformers.AutoTokenizer.from_pretrained(source).get_vocab()[token]]
    assert load_word_vectors(source, ["query"])["query"].tolist() == row.tolist()


def without_tokenizer(folder):
    for file in [*folder.glob("tokenizer*"), *folder.glob("vocab*")]:
        file.unlink()


def with_other_names(folder):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    renamed = {f"module.{name}": block.clone() for name, block in weights.items()}
    safetensors.torch.save_file(renamed, folder / "model.safetensors")


def with_pickled_weights(folder):
    weights = folder / "model.safetensors"
    torch.save(safetensors.torch.load_file(weights), folder / "pytorch_model.bin")
    weights.unlink()


def with_cut_weights(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:999])


def with_a_larger_tokenizer(folder):
    for file in Path(tiny_encoders.roberta(folder.with_name("other"))).glob("tokenizer*"):
        shutil.copy(file, folder)


@pytest.mark.parametrize("use", ["frozen", "transformer", "dan"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (without_tokenizer, "no tokenizer files"),
        (with_other_names, "missing or have other names"),
        (with_pickled_weights, "no safetensors weights"),
        (with_cut_weights, "as a text encoder"),
        (with_a_larger_tokenizer, "more tokens than its weights"),
        (shutil.rmtree, "There is no file"),
    ],
)
def test_a_damaged_folder_is_refused(encoder, use, damage, message):
    damage(encoder)
    with pytest.raises(NnexpError, match=message):
        using(use, encoder).fit(TRAIN)


def test_a_hub_model_with_pickled_weights_is_not_sent_for_conversion(hub_cache, monkeypatch):
    source = tiny_encoders.on_a_cached_hub(hub_cache, "a" * 40, seed=0)
    with_pickled_weights(next(hub_cache.glob("*/snapshots/*")))
    with pytest.raises(NnexpError, match="someone/tiny has no safetensors weights"):
        using("transformer", source).fit(TRAIN)


def test_a_hub_model_that_cannot_be_had_is_named():
    with pytest.raises(NnexpError, match=r"someone/absent.*Check its name and the network"):
        using("transformer", "someone/absent").fit(TRAIN)


@pytest.mark.parametrize("use", USES)
def test_a_replaced_folder_is_another_encoder(encoder, tmp_path, use):
    before = using(use, encoder).fit(TRAIN)
    identity, scores = ModelSpec.of(before).dump(BY_CONTENT), before.scores(TEXTS)
    save_model(before, tmp_path / "model")
    other = tiny_encoders.bert(tmp_path / "other", seed=1)
    shutil.copytree(other, encoder, dirs_exist_ok=True)

    after = using(use, encoder).fit(TRAIN)
    assert ModelSpec.of(after).dump(BY_CONTENT) != identity
    assert after.scores(TEXTS) != pytest.approx(scores, abs=1e-5)
    assert after.scores(TEXTS) == pytest.approx(using(use, other).fit(TRAIN).scores(TEXTS))
    assert np.array_equal(before.scores(TEXTS), scores)
    if use in ("features", "frozen"):
        with pytest.raises(NnexpError, match="has changed since"):
            load_model(tmp_path / "model")
    else:
        assert np.array_equal(load_model(tmp_path / "model").scores(TEXTS), scores)


def test_a_changed_pooling_is_another_encoder(tmp_path):
    source = tiny_encoders.with_recipe(tmp_path / "own")
    before = vectors(source)
    pooling = Path(source, "1_Pooling", "config.json")
    pooling.write_text(pooling.read_text().replace('"cls"', '"mean"'))
    assert vectors(source) == reference(source) != before


@pytest.mark.parametrize("use", ["frozen", "transformer"])
def test_a_model_keeps_the_hub_commit_that_it_was_trained_on(hub_cache, tmp_path, use):
    source = tiny_encoders.on_a_cached_hub(hub_cache, "a" * 40, seed=0)
    before = using(use, source).fit(TRAIN)
    identity = ModelSpec.of(before).dump(BY_CONTENT)
    save_model(before, tmp_path / "model")
    assert "a" * 40 in (tmp_path / "model" / "state.json").read_text()

    tiny_encoders.on_a_cached_hub(hub_cache, "b" * 40, seed=1)
    after = using(use, source).fit(TRAIN)
    assert ModelSpec.of(after).dump(BY_CONTENT) != identity
    assert after.scores(TEXTS) != pytest.approx(before.scores(TEXTS), abs=1e-5)
    assert load_model(tmp_path / "model").scores(TEXTS) == pytest.approx(before.scores(TEXTS))


FIRST_JOB = """
import sys, threading, psutil, nnexp
from nnexp.features.encoder import Encoder

def native_threads():  # tqdm starts a Python thread, which only sleeps
    return psutil.Process().num_threads() - threading.active_count()

def watched(self, texts, encode=Encoder._encode):
    before = native_threads()
    encoded = encode(self, texts)
    started = native_threads() - before
    print("threads", sys.modules["torch"].get_num_threads(), started)
    return encoded

Encoder._encode = watched
nnexp.train("model=frozen", "threads=1", "data=files", *sys.argv[1:])
"""


def test_a_processs_first_encoder_job_keeps_to_one_thread(encoder, here):
    data = here.write("topics.labeled", as_labeled(TRAIN))
    arguments = [sys.executable, "-c", FIRST_JOB, f"model.encoder={encoder}", f"data.train={data}"]
    printed = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    assert {line for line in printed.splitlines() if line.startswith("threads")} == {"threads 1 0"}


def test_static_embeddings_are_averaged_over_all_of_a_text(tmp_path, caplog):
    source = tiny_encoders.static(tmp_path / "static")
    assert vectors(source) == reference(source)
    rows = load_word_vectors(source, ["w1", "w2"])
    mean = 999 * rows["w1"] + 999 * rows["w2"]
    (found,) = vectors(source, ["w1 " * 999 + "w2 " * 999])
    assert found == pytest.approx(mean / np.linalg.norm(mean), abs=1e-4)
    assert "truncated" not in caplog.text
    assert np.array_equal(vectors(source, ["w1 w2 w3"], max_tokens=2), vectors(source, ["w1 w2"]))
    assert "1 of 1 training texts are truncated to 2 tokens" in caplog.text
    assert EncoderSettings(encoder=source).effort(TEXTS) == 0


def test_static_embeddings_are_not_read_from_a_pickle(tmp_path):
    source = tiny_encoders.static(tmp_path / "static")
    with_pickled_weights(Path(source, "0_StaticEmbedding"))
    with pytest.raises(NnexpError, match="no safetensors weights"):
        vectors(source)


@pytest.mark.parametrize(
    ("values", "words", "limit"),
    [({}, 38, 40), ({"max_tokens": 8}, 6, 8), ({"max_tokens": 99, "prompt": "query : "}, 36, 40)],
)
def test_texts_past_the_limit_bring_one_warning_even_from_the_cache(
    encoder, caplog, monkeypatch, values, words, limit
):
    texts = ["w1 " * words, "w1 " * (words + 1), "w2"]
    warning = f"1 of 3 training texts are truncated to {limit} tokens"
    featurizer = Encoder(EncoderSettings(encoder=str(encoder), **values))
    featurizer.fit(texts)
    featurizer.transform(["w2 " * 99])
    assert caplog.text.count("truncated") == caplog.text.count(warning) == 1

    monkeypatch.delattr(SentenceEncoder, "embed")
    vectors(encoder, texts, **values)
    assert caplog.text.count(warning) == 2
