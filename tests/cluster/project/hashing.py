"""A second module of the user's, which reads a file that lies beside it."""

import zlib
from pathlib import Path

import numpy as np

BUCKETS = 256
STOP_WORDS = Path(__file__).with_name("stop_words.txt").read_text().split()


def counts(texts):
    rows = np.zeros((len(texts), BUCKETS))
    for row, text in zip(rows, texts, strict=True):
        for word in text.split():
            if word not in STOP_WORDS:
                row[zlib.crc32(word.encode()) % BUCKETS] += 1
    return rows
