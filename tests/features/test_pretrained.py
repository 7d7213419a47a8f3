import pytest

from nnexp.data.examples import Examples
from nnexp.features import huggingface
from nnexp.features.sources import Checkpoint
from nnexp.models.folder import load_model, save_model
from nnexp.models.pytorch.dan import Dan
from tests.support import configured

pytestmark = pytest.mark.full

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TRAIN = Examples(
    ("dog", "cat", "horse", "lamb", "truck", "bus", "van", "jeep") * 20,
    (("animal",) * 4 + ("vehicle",) * 4) * 20,
)


@pytest.fixture(autouse=True)
def cached_model(monkeypatch, tmp_path):
    import huggingface_hub

    if not huggingface_hub.try_to_load_from_cache(MINILM, "model.safetensors"):
        pytest.skip(f"{MINILM} is not cached: train once with model/features=encoder.")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("NNEXP_CACHE_DIR", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", ["logreg", "svm", "mlp"])
def test_an_encoder_carries_over_to_unseen_words(name, tmp_path):
    model = configured(f"model={name}", "model/features=encoder")
    model.fit(TRAIN)
    save_model(model, tmp_path / "model")
    answers = load_model(tmp_path / "model").predict(["a puppy", "a lorry", ""])
    assert answers[:2] == ["animal", "vehicle"]


def test_dan_starts_from_a_models_token_table():
    model = Dan(embeddings=MINILM, freeze_embeddings=True, epochs=1)
    model.fit(TRAIN + Examples(("🦄",), ("animal",)))
    tokenizer, encoder = huggingface.load(Checkpoint.of(MINILM))
    row = encoder.get_input_embeddings().weight[tokenizer.convert_tokens_to_ids("dog")]
    assert model.weights()["embeddings"][model.vocabulary.ids["dog"]].tolist() == row.tolist()
    assert model.facts()["embedding_coverage"] == 8 / 9
