"""A user's own model, which only the head has. A test can hold its training up."""

import os
import signal
import time
from pathlib import Path

import numpy as np
from hashing import BUCKETS, counts

import nnexp

SHARED = Path("/mnt/shared")


class WordCountsSettings(nnexp.ClassifierSettings):
    wants_gpu: bool = False
    is_deaf: bool = False  # to Slurm's warning, like a model that is deep inside a C library


class WordCounts(nnexp.Classifier):
    schema = WordCountsSettings
    files = ["stop_words.txt"]

    @classmethod
    def uses_gpu(cls, settings):
        return settings.wants_gpu

    def learn(self, train, supervision):
        if self.settings.is_deaf:
            signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        while (SHARED / f"hold-{self.seed}").exists():
            time.sleep(0.2)
        totals = np.ones((len(self.classes), BUCKETS))
        np.add.at(totals, train.targets, counts(train.texts))
        self.log_shares = np.log(totals / totals.sum(axis=1, keepdims=True))

    def scores(self, texts):
        odds = np.exp(counts(texts) @ self.log_shares.T)
        return odds / odds.sum(axis=1, keepdims=True)

    def weights(self):
        return {"log_shares": self.log_shares}

    def restore(self, state, weights):
        super().restore(state, weights)
        self.log_shares = weights["log_shares"]

    def facts(self):
        return {"has_gpu": int(os.environ.get("CUDA_VISIBLE_DEVICES", "").isdigit())}
