"""These models learn from few examples or none, by frozen encoders and what the labels say.

Both are kernel ridge regression, in which a class's name or description is one more example of it.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cache
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from nnexp.data.descriptions import class_text
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.features.encoder import Encoder, EncoderSettings
from nnexp.features.featurizer import Featurizer
from nnexp.features.onnx_encoder import OnnxEncoder
from nnexp.features.sources import PretrainedSource
from nnexp.models.classifier import Classifier, TrainingSet
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array, in_batches
from nnexp.utils.settings import Settings
from nnexp.utils.wording import listing

log = logging.getLogger(__name__)

_ENCODERS = ("sentence-transformers/all-mpnet-base-v2", "sentence-transformers/sentence-t5-base")
# A class's vector is the mean over these wordings, since encoders know sentences better than words.
_TEMPLATES = ("{}", "This is about {}.")
# This turns outputs, which aim at 0 and 1, into logits. Calibration on dev corrects it.
_SHARPNESS = 12
# Names that say nothing about the examples agree with them by 0.5, and perfect ones by 1.
_LEAST_AGREEMENT = 0.7
_MOST_EXAMPLES = 20_000
_TEXTS_AT_ONCE = 1024


class FewShotSettings(Settings):
    """These are the settings of `FewShot` and of `ZeroShot`.

    Args:
        encoders: The frozen encoders, whose vectors are joined.
        max_tokens: How much of a text they read. The default is each one's own limit.
        gamma: The kernel is exp(gamma · (cosine − 1)), so a larger value looks at nearer examples.
        alpha: The strength of the L2 penalty.
    """

    encoders: Annotated[tuple[PretrainedSource, ...], Field(min_length=1)] = _ENCODERS
    max_tokens: PositiveInt | None = None
    gamma: PositiveFloat = 2.0
    alpha: PositiveFloat = 0.2

    @property
    def each_encoder(self) -> list[EncoderSettings]:
        return [EncoderSettings(encoder=name, max_tokens=self.max_tokens) for name in self.encoders]


class FewShot(Classifier[FewShotSettings]):
    """This learns from the examples, and from the classes' names unless the examples belie them."""

    schema = FewShotSettings
    tasks: ClassVar[tuple[str, ...]] = ("classification", "multi_label")
    ignores_seed = True
    encoders: Sequence[Featurizer] = ()

    @classmethod
    def effort(cls, settings: FewShotSettings, train: Examples) -> float:
        return sum(encoder.effort(train.texts) for encoder in settings.each_encoder)

    @classmethod
    def uses_gpu(cls, settings: FewShotSettings) -> bool:
        return True

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        if len(train.texts) > _MOST_EXAMPLES:
            raise NnexpError(
                f"few_shot takes at most {_MOST_EXAMPLES:,} examples, since it compares every two. "
                "Use model=frozen, or sample them with data.shots."
            )
        self._fit_encoders(train.texts)
        points = self._vectors(train.texts)
        targets = self.task.target_scores(train.targets)
        class_texts = self._class_texts()
        if class_texts:
            names = self._class_vectors(class_texts)
            name_targets = self._indicators(class_texts)
            if _names_fit(points @ names.T, targets @ name_targets.T):
                points, targets = np.vstack([points, names]), np.vstack([targets, name_targets])
        self._solve(points, targets)

    def scores(self, texts: Sequence[str]) -> Array:
        vectors = self._vectors(texts)
        batches = in_batches(np.arange(len(vectors)), _TEXTS_AT_ONCE)
        outputs = np.vstack([self._kernel(vectors[rows]) @ self.W + self.b for rows in batches])
        return self.to_scores(_SHARPNESS * (outputs - 0.5))

    def compact(self) -> Self:
        """Return a copy that holds its encoders, in 8 bits."""
        compact = copy(self)
        compact.encoders = [encoder.compact() for encoder in self.encoders]
        return compact

    def requirements(self) -> set[str]:
        if self._graphs():
            return {"onnxruntime", "tokenizers"}
        return {"torch", "transformers", "sentence-transformers"}

    def weights(self) -> dict[str, Array]:
        scaling = {"centre": self.centre, "spread": self.spread}
        return {"points": self.points, "W": self.W, "b": self.b, **scaling, **self._graphs()}

    def state(self) -> dict[str, Any]:
        return super().state() | {"features": [encoder.state() for encoder in self.encoders]}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        states = state["features"]
        if "graph0" in weights:
            self.encoders = [OnnxEncoder(weights[f"graph{i}"], **s) for i, s in enumerate(states)]
        else:
            self.encoders = [Encoder(settings) for settings in self.settings.each_encoder]
            for encoder, encoder_state in zip(self.encoders, states, strict=True):
                encoder.restore(encoder_state)
        self.points, self.W, self.b = weights["points"], weights["W"], weights["b"]
        self.centre, self.spread = weights["centre"], weights["spread"]

    def _graphs(self) -> dict[str, Array]:
        held = [encoder for encoder in self.encoders if isinstance(encoder, OnnxEncoder)]
        return {f"graph{i}": encoder.graph for i, encoder in enumerate(held)}

    def _fit_encoders(self, texts: Sequence[str]) -> None:
        """Find the texts' centre, and their spread in each encoder, so that all weigh the same."""
        pairs = self.takes_pairs
        self.encoders = [Encoder(settings, pairs=pairs) for settings in self.settings.each_encoder]
        blocks = [encoder.fit(texts).toarray() for encoder in self.encoders]
        self.centre = np.hstack(blocks).mean(axis=0)
        spreads = [np.sqrt(block.var(axis=0).sum()) or 1 for block in blocks]
        self.spread = np.repeat(spreads, [block.shape[1] for block in blocks]).astype(np.float32)

    def _encode(self, texts: Sequence[str]) -> Array:
        vectors = np.hstack([encoder.transform(texts).toarray() for encoder in self.encoders])
        return (vectors - self.centre) / self.spread

    def _vectors(self, texts: Sequence[str]) -> Array:
        return _unit_length(self._encode(texts))

    def _class_texts(self) -> dict[str, str]:
        """Return the words for each class that has any, if two or more do."""
        descriptions = self.label_descriptions
        texts = {name: class_text(name, descriptions.get(name, "")) for name in self.classes}
        texts = {name: text for name, text in texts.items() if text}
        return texts if len(texts) > 1 and not self.takes_pairs else {}

    def _class_vectors(self, class_texts: Mapping[str, str]) -> Array:
        """Return a vector for each class, less what all names have in common by being names."""
        vectors = np.mean([self._encode(texts) for texts in _wordings(class_texts)], axis=0)
        return _unit_length(vectors - vectors.mean(axis=0))

    def _indicators(self, names: Iterable[str]) -> Array:
        return np.array([[name == other for other in self.classes] for name in names])

    def _kernel(self, vectors: Array) -> Array:
        return np.exp(self.settings.gamma * (vectors @ self.points.T - 1))

    def _solve(self, points: Array, targets: Array) -> None:
        from scipy.linalg import solve

        self.points, self.b = points, targets.mean(axis=0)
        kernel = self._kernel(points)
        kernel[np.diag_indices_from(kernel)] += self.settings.alpha
        self.W = solve(kernel, (targets - self.b).astype(np.float32), assume_a="sym")


class ZeroShot(FewShot):
    """This reads only the classes' names and descriptions, and no training text."""

    tasks = ("classification",)
    ignores_seed = True

    @classmethod
    def effort(cls, settings: FewShotSettings, train: Examples) -> float:
        return super().effort(settings, Examples(sorted(set(train.labels))))

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        class_texts = self._class_texts()
        if unnamed := [name for name in self.classes if name not in class_texts]:
            _warn_once(listing(unnamed, 5))
        if not class_texts:
            # Nothing tells the classes apart, so each text gets the same score for them all.
            self._fit_encoders(train.texts[:1])
            self._solve(np.zeros_like(self.centre)[None], np.zeros((1, len(self.classes))))
            return
        self._fit_encoders([text for texts in _wordings(class_texts) for text in texts])
        self._solve(self._class_vectors(class_texts), self._indicators(class_texts))


@cache
def _warn_once(classes: str) -> None:
    log.warning(
        "zero_shot learns nothing from the labels %s. It needs single texts, and labels that are "
        "words or have data.label_descriptions=FILE.",
        classes,
    )


def _wordings(class_texts: Mapping[str, str]) -> list[list[str]]:
    return [[template.format(text) for text in class_texts.values()] for template in _TEMPLATES]


def _names_fit(similarities: Array, is_gold: Array) -> bool:
    """Tell whether examples lie nearer to their own class's name than to others, or are too few.

    Both arrays are examples × names.
    """
    ranks = similarities.argsort(axis=1).argsort(axis=1) / (similarities.shape[1] - 1)
    agreements = ranks[is_gold]
    largest_error = 0.5 / np.sqrt(len(agreements))
    return bool(agreements.mean() + largest_error >= _LEAST_AGREEMENT)


def _unit_length(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
