"""Lets MLflow load an nnexp classifier. A copy of this file lies in every logged model."""

import sys
from pathlib import Path
from typing import Any


class TextsToLabels:
    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def predict(self, model_input: Any, params: Any = None) -> list[str]:
        # The signature has made the input a frame of one column.
        texts = model_input.iloc[:, 0].fillna("").tolist()
        return self.classifier.predict(texts)


def _load_pyfunc(path: str) -> TextsToLabels:
    # Last on the path, so that an installed nnexp is never shadowed by this partial copy.
    sys.path.append(str(Path(path, "code", "source.zip").resolve()))
    from nnexp.models.folder import load_model

    return TextsToLabels(load_model(Path(path), trust_code=True))
