from contextlib import suppress

import numpy as np
import pytest

from nnexp.report.page import build_report
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table


@pytest.fixture(scope="session")
def wording():
    """Labels and a text that a page must not take for anything but text."""
    long = "a very long name that a class shares with its neighbour until the very end: "
    labels = "<script>alert(1)</script>", r"$\x$", "数据", "हिन्दी", "\x1b[31mred\u202e"
    return {"labels": (*labels, long + "one", long + "two"), "text": "<img src=x onerror=alert(1)>"}


@pytest.fixture(scope="session")
def swept(new_lab, wording):
    lab = new_lab()
    lab.add("majority", 0.2, dev=0.2, **wording)
    lab.add("_svm<b>\x1b[1m", 0.95, dev=0.7, **wording)
    for size, lr, seed in (8, 0.1, 0), (8, 1, 0), (16, 0.1, 0), (16, 1, 0), (16, 1, 1):
        params = {"model.hidden_size": str(size), "model.lr": str(lr)}
        dev, curve = 0.6 + size / 100 + lr / 10, [0.5, 0.6, 0.7][: 3 - seed]
        lab.add("mlp", 0.9, dev, seed=seed, params=params, curve=curve, **wording)
    with suppress(ValueError):
        lab.add("dan", 0.9, error=ValueError("<i>diverged</i>\x07"))
    return lab


@pytest.fixture(scope="session")
def report(swept):
    return build_report(swept.store, swept.table())


@pytest.fixture
def sweep_numbers(command, here):
    """Return a function that sweeps ridge over labels of some size. One slice has a single text."""

    def sweep(size):
        random = np.random.default_rng(0)
        for split, examples in {"train": 200, "test": 60}.items():
            lines = ["id,text,label,source,plan"]
            for i, words in enumerate(random.integers(0, 12, (examples, 4))):
                text = " ".join(f"w{word}" for word in words)
                label = size * (words.mean() + random.normal())
                lines.append(f"{split}{i},{text},{label:.6g},{i % 2 if i else 'lone'},p{i % 3}")
            here.write(f"{split}.csv", "\n".join(lines))
        data = "train=train.csv", "test=test.csv", "task=regression", "train_size=40,null"
        data += "id_column=id", "slice_column=source", "feature_columns=[plan]"
        settings = "model=ridge", "model.alpha=0.3,3", "model.lowercase=true,false"
        command("train", "-m", "experiment=numbers", *settings, *(f"data.{key}" for key in data))
        return build_report(here.store, read_table(here.store, ["numbers"], TableShape()))

    return sweep
