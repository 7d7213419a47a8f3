"""Time per example and memory on titles_en, and on 10 and 100 times as much."""

import resource
from collections import Counter
from statistics import median

import psutil
from threadpoolctl import threadpool_limits

from benchmarks.common import corpus, in_new_process, seconds
from nnexp.config.composer import single_config
from nnexp.data.examples import Examples
from nnexp.training.loop import Epoch

SCALES = {"mlp": (1, 10, 100), "logreg": (1, 10, 100), "dan": (1, 10)}


def enlarged(train: Examples, copies: int) -> Examples:
    """Each copy has its own spelling of the words seen under three times: 80% of the vocabulary."""
    counts = Counter(word for text in train.texts for word in text.split())
    marked = [" ".join(w + "\0" * (counts[w] < 3) for w in text.split()) for text in train.texts]
    texts = (text.replace("\0", f"#{copy}") for copy in range(copies) for text in marked)
    return Examples(tuple(texts), train.labels * copies)


def measure(name: str, copies: int) -> list[float]:
    """Microseconds per example of the whole fit and of an epoch; peak and added megabytes."""
    data, epochs = corpus(), list[Epoch]()
    overrides = [f"model={name}", *["model.epochs=3"] * (name != "logreg")]
    model = single_config(overrides).model.build(0)
    model.fit(data.train.take(range(200)))  # loads what is imported or compiled on first use
    before = psutil.Process().memory_info().rss
    train = enlarged(data.train, copies)
    with threadpool_limits(1):
        whole = seconds(lambda: model.fit(train, data.dev, on_epoch=epochs.append))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    epoch = median(e.seconds for e in epochs) if epochs else whole
    return [1e6 * whole / len(train), 1e6 * epoch / len(train), (peak - before) / 1e6, peak / 1e6]


def main() -> None:
    print("Targets at 10×: time per example within 2×, added memory within 10×.")
    for name, scales in SCALES.items():
        base = None
        for copies in scales:
            figures = in_new_process(measure, name, copies)
            base = base or figures
            fit, epoch, added, peak = (
                f"{a:,.1f} ({a / b:.1f}×)" for a, b in zip(figures, base, strict=True)
            )
            print(
                f"{name} at {copies}×: µs per example: fit {fit}, epoch {epoch};",
                f"MB: added {added}, peak {peak}",
                flush=True,
            )


if __name__ == "__main__":
    main()
