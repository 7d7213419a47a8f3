"""A user's module, with a model that misbehaves on request. Tests copy it into a project."""

import os
import signal
import time
from pathlib import Path

import numpy as np

import nnexp


class MoodySettings(nnexp.ClassifierSettings):
    mood: str = "good"
    gate: str = ""


class Moody(nnexp.Classifier):
    schema = MoodySettings

    def learn(self, train, supervision):
        mood = self.settings.mood
        if mood == "raises":
            raise RuntimeError("no luck")
        if mood == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        while mood == "waits" and not Path(self.settings.gate).exists():
            time.sleep(0.05)

    def scores(self, texts):
        return np.full((len(texts), len(self.classes)), 1 / len(self.classes))

    def weights(self):
        return {}

    def facts(self):
        return {"gpu": int(os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0] or -1)}
