"""Hugging Face models with random weights, small enough to make and train in a moment."""

import json

import torch

WORDS = [
    *(f"w{i}" for i in range(20)),
    *(f"c{c}x{k}" for c in range(3) for k in range(4)),
    *["a", "query", ":"],
]
POSITIONS = 40


def bert(folder, seed=0, **values):
    import transformers

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)})
    return _save(folder, tokenizer, transformers.BertConfig(**_sizes(tokenizer), **values), seed)


def roberta(folder):
    import transformers

    tokenizer = _byte_level(transformers.RobertaTokenizer)
    config = transformers.RobertaConfig(
        **_sizes(tokenizer), type_vocab_size=1, pad_token_id=tokenizer.pad_token_id
    )
    return _save(folder, tokenizer, config)


def gpt2(folder):
    import transformers

    tokenizer = _byte_level(transformers.GPT2Tokenizer)
    return _save(folder, tokenizer, transformers.GPT2Config(**_sizes(tokenizer)))


def t5(folder):
    import transformers

    pieces = ["<pad>", "</s>", "<unk>", "▁", *(f"▁{word}" for word in WORDS)]
    tokenizer = transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0)
    config = transformers.T5Config(
        vocab_size=len(tokenizer), d_model=32, d_kv=16, d_ff=64, num_layers=1, num_heads=2
    )
    return _save(folder, tokenizer, config)


def albert(folder, **sizes):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(bert(folder))
    config = transformers.AlbertConfig(**_sizes(tokenizer) | sizes, embedding_size=16)
    return _save(folder, tokenizer, config)


def static(folder, layout="sentence-transformers"):
    """Static embeddings, in the files that sentence-transformers or model2vec publishes."""
    import safetensors.torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(bert(folder.with_name("body")))
    table = torch.randn(len(tokenizer), 16, generator=torch.Generator().manual_seed(0))
    if layout == "model2vec":
        path, weights = ".", {"embeddings": table.half()}
    else:
        path, weights = "0_StaticEmbedding", {"embedding.weight": table}
    (folder / path).mkdir(parents=True)
    if layout == "model2vec":
        (folder / "config.json").write_text('{"model_type": "model2vec", "hidden_dim": 16}')
    safetensors.torch.save_file(weights, folder / path / "model.safetensors")
    tokenizer.backend_tokenizer.save(str(folder / path / "tokenizer.json"))
    kind = "sentence_transformers.models.StaticEmbedding"
    module = {"idx": 0, "name": "0", "path": path, "type": kind}
    (folder / "modules.json").write_text(json.dumps([module]))
    return str(folder)


def with_recipe(folder, **options):
    """A sentence encoder that takes its first token through a dense layer, and reads 8 tokens."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    body = bert(folder.with_name("body"), initializer_range=0.2)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        dense = modules.Dense(32, 12)
    layers = [modules.Transformer(body, max_seq_length=8), modules.Pooling(32, "cls"), dense]
    SentenceTransformer(modules=layers, **options).save(str(folder), create_model_card=False)
    return str(folder)


def on_a_cached_hub(cache, commit, seed):
    """Publishes a new commit of the model someone/tiny in a Hugging Face cache."""
    repository = cache / "models--someone--tiny"
    bert(repository / "snapshots" / commit, seed)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs" / "main").write_text(commit)
    return "someone/tiny"


def _sizes(tokenizer):
    return {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "max_position_embeddings": POSITIONS,
    }


def _byte_level(family):
    """The word "query" is one token after a space, and five at the start of a text."""
    import tokenizers

    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    trainer = tokenizers.trainers.BpeTrainer(
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>"],
        show_progress=False,
    )
    learner.train_from_iterator(["Ġw", "Ġc", "Ġquery"], trainer)
    learnt = json.loads(learner.to_str())["model"]
    return family(vocab=learnt["vocab"], merges=list(map(tuple, learnt["merges"])))


def _save(folder, tokenizer, config, seed=0):
    import transformers

    with torch.random.fork_rng():
        torch.manual_seed(seed)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
