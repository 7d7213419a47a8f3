import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import torch

import nnexp
from nnexp.data.examples import Examples, Pair
from nnexp.errors import NnexpError
from nnexp.models.ensemble import Ensemble
from nnexp.models.folder import load_model, save_model
from nnexp.models.frozen import Frozen
from nnexp.models.pytorch.fine_tuning import EncoderNet
from nnexp.models.pytorch.transformer import Transformer
from nnexp.models.toy_data import paired, tagged, topics
from nnexp.utils.progress import progress_bar
from tests import tiny_encoders
from tests.support import accuracy, as_labeled

pytestmark = pytest.mark.full

TRAIN, DEV = topics(120, 3), topics(45, 3, seed=1)
ODD_TEXTS = ["", " ", "🦄 未知", "w1 " * 500, "w1 c0x1"]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoders.bert(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("NNEXP_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def rates(monkeypatch):
    """The encoder's learning rate at each step."""
    seen, step = [], torch.optim.AdamW.step

    def watched(optimizer):
        seen.append(optimizer.param_groups[0]["lr"])
        return step(optimizer)

    monkeypatch.setattr(torch.optim.AdamW, "step", watched)
    return seen


@pytest.mark.parametrize(("family", "values"), [(Transformer, {"epochs": 4}), (Frozen, {})])
def test_it_keeps_the_contract(encoder, family, values):
    nnexp.check_model(family, encoder=encoder, **values)


def test_planning_does_not_import_transformers(encoder, here):
    code = (
        "import sys; from nnexp.cli.main import run_command; run_command(sys.argv[1:]); "
        "sys.exit('transformers' in sys.modules)"
    )
    command = "sweep", "pretrained", f"model.encoder={encoder}", "--dry-run"
    subprocess.run([sys.executable, "-c", code, *command], check=True, capture_output=True)


def test_a_larger_encoder_and_more_epochs_are_more_effort(encoder, tmp_path):
    def effort(source, epochs):
        return Transformer.effort(Transformer(encoder=source, epochs=epochs).settings, TRAIN)

    shutil.copytree(encoder, tmp_path / "deep")
    (tmp_path / "deep" / "config.json").write_text('{"dim": 32, "n_layers": 5}')
    assert effort(str(tmp_path / "deep"), 2) == pytest.approx(10 * effort(encoder, 1))


@pytest.mark.parametrize("make", [topics, tagged, paired])
def test_its_defaults_learn_a_small_data_set_of_each_kind(encoder, make):
    model = Transformer(encoder=encoder).fit(make(300, 3), make(60, 3, seed=1))
    assert min(model.grade(make(90, 3, seed=5)).scores().values()) > 0.9


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "t5"])
def test_a_saved_model_needs_nothing_else(family, tmp_path):
    source = getattr(tiny_encoders, family)(tmp_path / "encoder")
    model = Transformer(encoder=source, epochs=2).fit(TRAIN, DEV)
    assert np.ptp(model.scores(ODD_TEXTS), axis=0).all()
    save_model(model, tmp_path / "model")
    shutil.rmtree(source)
    loaded = load_model(tmp_path / "model")
    assert {file.suffix for file in (tmp_path / "model").iterdir()} == {".json", ".safetensors"}
    assert np.array_equal(loaded.predict_proba(ODD_TEXTS), model.predict_proba(ODD_TEXTS))
    assert loaded.state() == model.state()
    alone = np.vstack([loaded.scores([text]) for text in ODD_TEXTS])
    assert alone == pytest.approx(model.scores(ODD_TEXTS), abs=1e-4)


def test_a_pair_is_the_tokenizers_pair(encoder):
    net = Transformer(encoder=encoder, epochs=1).fit(paired(20)).net
    (tokens,) = net.tokenize([Pair("w1 w2", "w3")])
    words = [net.tokenizer.id_to_token(i) for i in tokens.ids.tolist()]
    assert words == ["[CLS]", "w1", "w2", "[SEP]", "w3", "[SEP]"]
    assert tokens.segments.tolist() == [0, 0, 0, 0, 1, 1]
    (long,) = net.tokenize([Pair("w1 " * 100_000, "w2 " * 100_000)])
    assert long.is_truncated
    assert (len(long), long.segments.sum()) == (tiny_encoders.POSITIONS, pytest.approx(20, abs=1))


def test_the_seed_alone_decides_the_result(encoder):
    def scores(seed):
        torch.rand(1)
        return Transformer(seed, encoder=encoder, epochs=1).fit(TRAIN).scores(DEV.texts)

    assert np.array_equal(scores(1), scores(1))
    assert not np.array_equal(scores(1), scores(2))


def test_the_rate_warms_up_and_decays_by_step(encoder, rates):
    Transformer(encoder=encoder, epochs=2, batch_size=24, lr=0.001, warmup=0.4).fit(TRAIN)
    rise, fall = np.minimum(np.arange(1, 11) / 4, 1), 1 - np.arange(10) / 10
    assert rates == pytest.approx(0.001 * rise * fall)


def test_it_stops_early_and_refits_for_the_epochs_that_it_kept(encoder, rates):
    misleading, epochs = Examples(DEV.texts, DEV.labels[1:] + DEV.labels[:1]), []
    model = Transformer(encoder=encoder, epochs=9, patience=2)
    model.fit(TRAIN, misleading, on_epoch=epochs.append)
    kept = model.facts()["kept_epoch"]
    assert len(epochs) == kept + 2 < 9
    scores, first_rates = model.scores(DEV.texts), rates[: 4 * kept]
    rates.clear()
    model.refit(TRAIN)
    assert rates == first_rates
    assert np.array_equal(model.scores(DEV.texts), scores)


def test_class_weights_even_out_the_classes(encoder):
    train = Examples(("w1",) * 100, ("common",) * 90 + ("rare",) * 10)

    def chance_of_rare(**values):
        return Transformer(encoder=encoder, **values).fit(train).scores(["w1"])[0, 1]

    assert chance_of_rare() < 0.2
    assert chance_of_rare(class_weight="balanced", batch_size=100) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("frozen", [True, False])
def test_the_token_table_learns_only_when_asked_to(encoder, frozen):
    name = "embeddings.word_embeddings.weight"
    before = safetensors.numpy.load_file(f"{encoder}/model.safetensors")[name]
    model = Transformer(encoder=encoder, epochs=1, freeze_embeddings=frozen).fit(TRAIN)
    assert np.array_equal(model.weights()[f"body.{name}"], before) == frozen


@pytest.mark.parametrize(("max_tokens", "words", "limit"), [(8, 7, 8), (256, 39, 40)])
def test_truncated_texts_are_counted(encoder, caplog, max_tokens, words, limit):
    long = Examples(("w1 " * words,) * 9, ("c0",) * 9)
    model = Transformer(encoder=encoder, epochs=1, max_tokens=max_tokens).fit(TRAIN + long)
    assert model.facts()["truncated_texts"] == 9
    assert f"9 of 129 training texts are truncated to {limit} tokens" in caplog.text


def test_too_high_a_rate_is_named(encoder):
    with pytest.raises(NnexpError, match="lower learning rate"):
        Transformer(encoder=encoder, lr=1e30, epochs=2).fit(TRAIN)


def test_it_can_be_an_ensembles_member(encoder, tmp_path):
    own = {"name": "t", "_target_": f"{Transformer.__module__}.Transformer", "encoder": encoder}
    members = [own | {"epochs": 2}, {"name": "svm", "_target_": "nnexp.models.scikit.Svm"}]
    model = Ensemble(members=members).fit(TRAIN, DEV)
    save_model(model, tmp_path)
    assert np.array_equal(load_model(tmp_path).scores(DEV.texts), model.scores(DEV.texts))


def test_a_bar_follows_the_steps_of_each_epoch(encoder, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar("transformer", None):
        Transformer(encoder=encoder, epochs=2).fit(TRAIN)
    assert "epoch 2 of 2" in terminal.getvalue()


def test_one_override_swaps_the_encoder_of_the_pretrained_sweep(encoder, here, command):
    data = here.write("topics.labeled", as_labeled(topics(200, 3)))
    chosen = "model=frozen,transformer,svm,ensemble", f"model.encoder={encoder}", "seed=0"
    command("sweep", "pretrained", "data=files", f"data.train={data}", *chosen, "--jobs", 1)
    rows = json.loads(command("table", "pretrained", "--format", "json"))
    assert {"frozen", "transformer", "ensemble"} <= {row["model"] for row in rows}
    runs = {run.params["model.name"]: run for run in here.runs()}
    assert runs["frozen"].params["model.encoder"] == encoder
    assert runs["transformer"].params["model.encoder"] == encoder
    assert runs["transformer"].metrics["train/truncated_texts"] == 0


def test_workers_that_ran_an_encoder_leave_no_semaphore(encoder, project):
    chosen = "model=frozen", "model.C=1", f"model.encoder={encoder}", "seed=0,1"
    assert "leaked" not in project.run("sweep", "pretrained", *chosen, "--jobs", 2).stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")
def test_it_learns_in_mixed_precision_on_cuda(encoder, tmp_path):
    model = Transformer(encoder=encoder, device="cuda").fit(TRAIN, DEV)
    assert model.device == "cuda"
    assert accuracy(model, DEV) > 0.9
    save_model(model, tmp_path)
    assert load_model(tmp_path).predict(DEV.texts) == model.predict(DEV.texts)


@pytest.mark.parametrize(
    ("is_native", "is_wanted", "dtype"),
    [(True, True, torch.bfloat16), (True, False, torch.float32), (False, True, torch.float32)],
)
def test_a_cpu_trains_in_bfloat16_only_if_it_has_it(
    encoder, monkeypatch, is_native, is_wanted, dtype
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": is_native})
    seen, forward = {}, EncoderNet.forward

    def watched(net, batch):
        seen[net.training] = (logits := forward(net, batch)).dtype
        return logits

    monkeypatch.setattr(EncoderNet, "forward", watched)
    Transformer(encoder=encoder, epochs=1, device="cpu", mixed_precision=is_wanted).fit(TRAIN, DEV)
    assert seen == {True: dtype, False: torch.float32}


@pytest.mark.parametrize(
    ("around", "expected"),
    [
        ({}, "a<|endoftext|>b"),
        ({"add_bos_token": True}, "<|endoftext|>a<|endoftext|>b"),
    ],
)
def test_gpt2_gets_a_separator_between_the_texts_of_a_pair(tmp_path, around, expected):
    import transformers

    source = tiny_encoders.gpt2(tmp_path / "encoder")
    transformers.AutoTokenizer.from_pretrained(source, **around).save_pretrained(source)
    save_model(Transformer(encoder=source, epochs=1).fit(paired(20)), tmp_path / "model")
    net = load_model(tmp_path / "model").net
    short, long = net.tokenize([Pair("a", "b"), Pair("a" * 99, "b" * 99)])
    assert net.tokenizer.decode(short.ids.tolist(), skip_special_tokens=False) == expected
    assert len(long) == tiny_encoders.POSITIONS
    assert "a<|endoftext|>b" in net.tokenizer.decode(long.ids.tolist(), skip_special_tokens=False)


def test_a_model_that_was_stored_with_no_separator_gets_none(tmp_path, monkeypatch):
    source, pairs = tiny_encoders.gpt2(tmp_path / "encoder"), paired(20)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("nnexp.features.huggingface.separate_pairs", lambda _: None)
        model = Transformer(encoder=source, epochs=1).fit(pairs)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert len(loaded.net.tokenize([Pair("a", "b")])[0]) == 2
    assert np.array_equal(loaded.scores(pairs.texts), model.scores(pairs.texts))


def test_shared_layers_get_the_rate_of_their_width_and_depth(tmp_path):
    import transformers

    sizes = {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 6}
    source = tiny_encoders.albert(tmp_path / "albert", **sizes)
    albert = Transformer(encoder=source, epochs=1).fit(TRAIN.take(range(8)))
    bert = EncoderNet(
        transformers.BertModel(transformers.BertConfig(**sizes, num_attention_heads=2)), None, 3
    )
    of_albert, of_bert = (albert.settings.suited_to(net, 8, 0).lr for net in (albert.net, bert))
    assert of_albert == pytest.approx(of_bert, rel=0.03)
    assert of_albert < 0.001


def test_overflow_in_float16_is_told_from_too_high_a_rate(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("nnexp.models.pytorch.fine_tuning._half_precision", lambda _: torch.float16)
    Transformer(encoder=encoder, epochs=1).fit(TRAIN)
    with pytest.raises(NnexpError, match="lower learning rate"):
        Transformer(encoder=encoder, lr=1e30, epochs=2).fit(TRAIN)

    large_values = tiny_encoders.bert(tmp_path / "encoder", initializer_range=300.0)
    with pytest.raises(NnexpError, match=r"overflow float16.*model\.mixed_precision=false"):
        Transformer(encoder=large_values, epochs=1).fit(TRAIN)
    Transformer(encoder=large_values, epochs=1, mixed_precision=False).fit(TRAIN)
