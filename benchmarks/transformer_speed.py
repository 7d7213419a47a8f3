"""An epoch of fine-tuning against Hugging Face's Trainer, on a sample of trec, on one thread.

Both get the same encoder and batch size. The Trainer keeps its other defaults, but for the
learning rate: at its own, it would learn too little in so few steps to be worth comparing.
"""

import time
from tempfile import TemporaryDirectory

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.common import corpus, report
from nnexp.data.examples import Examples
from nnexp.features import huggingface
from nnexp.features.encoder import DEFAULT_ENCODER
from nnexp.features.sources import Checkpoint
from nnexp.models.pytorch.transformer import Transformer

SAMPLE, BATCH, LR = 2000, 32, 1.5e-4


def ours(train: Examples, test: Examples, is_mixed: bool) -> tuple[float, float]:
    """CPU seconds, from loading the encoder to the end of the epoch, and test accuracy."""
    start = time.process_time()
    model = Transformer(epochs=1, batch_size=BATCH, mixed_precision=is_mixed).fit(train)
    return time.process_time() - start, model.grade(test).scores()["accuracy"]


def trainers(train: Examples, test: Examples) -> tuple[float, float]:
    """CPU seconds of `Trainer.train` alone, and test accuracy."""
    transformers, classes = huggingface.transformers(), sorted(set(train.labels))
    transformers.set_seed(0)
    folder = Checkpoint.of(DEFAULT_ENCODER).folder()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, num_labels=len(classes)
    )

    def rows(examples: Examples) -> list[dict[str, object]]:
        both = zip(examples.texts, examples.labels, strict=True)
        return [{**tokenizer(x, truncation=True), "label": classes.index(y)} for x, y in both]

    with TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            num_train_epochs=1,
            per_device_train_batch_size=BATCH,
            learning_rate=LR,
            use_cpu=True,
            save_strategy="no",
            report_to="none",
        )
        trainer = transformers.Trainer(
            model, arguments, train_dataset=rows(train), processing_class=tokenizer
        )
        trainer.remove_callback(transformers.PrinterCallback)
        start = time.process_time()
        trainer.train()
        seconds = time.process_time() - start
        said = trainer.predict(rows(test))
    return seconds, float(np.mean(said.predictions.argmax(axis=1) == said.label_ids))


def main() -> None:
    data = corpus("trec")
    train = data.train.take(np.random.default_rng(0).permutation(len(data.train))[:SAMPLE])
    torch.set_num_threads(1)
    with threadpool_limits(1):
        # The peer goes first, so that the libraries are imported off both clocks.
        peer_seconds, peer_score = trainers(train, data.test)
        for what, is_mixed in ("at its defaults", True), ("in float32", False):
            seconds, score = ours(train, data.test, is_mixed)
            report(f"A transformer's epoch {what}, against Trainer", seconds, peer_seconds, 1.5)
            verdict = "met" if score >= peer_score - 0.01 else "MISSED"
            print(f"  accuracy {score:.1%} against {peer_score:.1%} (within a point: {verdict})")


if __name__ == "__main__":
    main()
