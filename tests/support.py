"""Running the real command in a folder of its own, and small data to run it on."""

import os
import random
import socket
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

from omegaconf import OmegaConf

from nnexp.config.composer import Composer, single_config
from nnexp.config.workspace import Workspace
from nnexp.data import loading
from nnexp.data.examples import Examples
from nnexp.data.label_files import read_answers, read_gold
from nnexp.data.options import ReadOptions
from nnexp.data.reading import stream_batches
from nnexp.data.settings import DataSettings
from nnexp.models.toy_data import topics as topics
from nnexp.tasks import task_for
from nnexp.tracking import local
from nnexp.tracking.store import Store

ROOT = Path(__file__).parent.parent


@dataclass
class Project:
    folder: Path

    def start(self, *arguments, env=None, **options):
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "nnexp", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            **options,
        )

    def run(self, *arguments, status=0, stdin=None, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(stdin, timeout=600)
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def refused(self, *arguments, **options):
        """The message of a command that must fail as a user's mistake does."""
        stderr = self.run(*arguments, status=1, **options).stderr
        assert "Traceback" not in stderr
        return stderr

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    @property
    def store(self):
        return Store.open(local.uri_of(self.folder / "mlflow.db"))

    def runs(self, status=None):
        store = self.store
        return [r for r in store.runs(list(store.experiments())) if status in (None, r.status)]


def load_dataset(settings, given=None):
    return loading.load_dataset(settings, task_for(settings), given)


def stream_texts(path, options=ReadOptions()):  # noqa: B008
    return (text for batch in stream_batches(path, options, {}) for text in batch.texts)


def classes_in(labels):
    return {name for label in labels for name in ([label] if isinstance(label, str) else label)}


def customers(count, seed=0):
    """Texts that say nothing, whose label follows from a category and a heavy-tailed number."""
    rng = random.Random(seed)
    plans = rng.choices(["free", "pro", ""], k=count)
    spent = [rng.lognormvariate(0, 4) for _ in plans]
    labels = [
        "stays" if plan == "pro" or amount > 20 else "leaves"
        for plan, amount in zip(plans, spent, strict=True)
    ]
    texts = [f"w{rng.randrange(20)} w{rng.randrange(20)}" for _ in plans]
    return Examples(texts, labels, features={"plan": plans, "spent": spent})


def as_labeled(examples):
    return "".join(f"{y}\t{x}\n" for x, y in zip(examples.texts, examples.labels, strict=True))


def read_graded(gold, answers, options=ReadOptions()):  # noqa: B008
    gold, plainly = read_gold(gold, options), ReadOptions(task=options.task)
    return list(gold.labels), list(
        read_answers(answers, options.task.classes(gold.labels), gold.names, plainly).labels
    )


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "Gave up waiting."
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def configured(*overrides):
    """The untrained model that these overrides choose."""
    config = single_config(overrides)
    return config.model.build(config.seed)


def accuracy(model, examples):
    return model.grade(examples).scores()["accuracy"]


def data_settings(name, **values):
    composed = Composer(Workspace.at(ROOT)).hydra_config([f"data={name}"])
    return DataSettings(**OmegaConf.to_container(composed.data) | values)
