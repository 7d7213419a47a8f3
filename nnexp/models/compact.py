"""A compact model holds another's layers in few bits, and predicts with numpy and no torch."""

import json
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import csr_matrix, diags

from nnexp.errors import NnexpError
from nnexp.features.choice import FeatureSettings, featurize, make_featurizer
from nnexp.features.columns import ColumnFeatures
from nnexp.features.featurizer import Featurizer
from nnexp.features.onnx_encoder import OnnxEncoder
from nnexp.models.classifier import Classifier, TrainingSet
from nnexp.models.mlp_network import FUNCTIONS
from nnexp.models.model import TextSettings
from nnexp.models.packing import compressed, expanded
from nnexp.models.predictor import Predictor
from nnexp.training.layers import Layer
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array

Activation = Literal["tanh", "relu", "sigmoid"]


@dataclass(frozen=True)
class RoundedLayer:
    """A weight is one of `codes`, which have 8 bits, times the size of its row's step."""

    codes: Array
    steps: Array
    b: Array

    @classmethod
    def of(cls, W: Array, b: Array, least_steps: Array | float = 0.0) -> Self:
        """Round each row to its least step, or to the finest at which it fits in 8 bits."""
        steps = np.maximum(np.abs(W).max(axis=1) / 127, least_steps)
        # Steps of few different sizes compress well.
        steps = np.exp2(np.ceil(4 * np.log2(np.maximum(steps, 1e-30))) / 4).astype(np.float32)
        return cls(np.rint(W / steps[:, None]).astype(np.int8), steps, b)

    @cached_property
    def W(self) -> Array:
        return self.codes * self.steps[:, None]


class CompactSettings(TextSettings):
    """These settings say what a compact model's features and layers are.

    Args:
        features: The text's features, or None for the vectors of an encoder that the model holds.
        activation: The function between two layers.
        squash: The function that makes scores of the outputs, if they are no logits.
        pooling: With this, the first layer is a table of embeddings, which are pooled as in a DAN.
    """

    features: FeatureSettings | None = None
    activation: Activation = "tanh"
    squash: Activation | None = None
    pooling: Literal["mean", "sum"] | None = None


class Compact(Classifier[CompactSettings]):
    """This stands for a trained model of features and layers. It cannot learn any more."""

    schema = CompactSettings
    tasks = "classification", "multi_label", "regression"
    reads_features = True

    featurizer: Featurizer
    column_features: ColumnFeatures
    layers: list[RoundedLayer]

    @classmethod
    def of(
        cls, model: Predictor[Any], featurizer: Featurizer, layers: Sequence[Layer], **settings: Any
    ) -> Self:
        """Return the form in 8 bits of `model`, which has this featurizer and these layers."""
        if not isinstance(featurizer, OnnxEncoder):
            original = model.settings
            reading = {"tokenizer": original.tokenizer, "lowercase": original.lowercase}
            settings = reading | {"features": getattr(original, "features", None)} | settings
        compact = cls(model.seed, **settings)
        Predictor.restore(compact, Predictor.state(model), {})
        compact.featurizer = featurizer
        compact.column_features = getattr(model, "column_features", ColumnFeatures())
        compact.layers = [RoundedLayer.of(W, b) for W, b in layers]
        return compact

    def pruned(self, coarseness: float) -> Self:
        """Return a copy with a coarser first layer, and without the terms that lose all weight.

        A feature that few texts have does little harm, so it is rounded by a larger step. At a
        `coarseness` of 1, the steps would be about as large as the weights if all were as common.
        """
        first, *others = self.layers
        shares = np.ones(len(first.codes))
        text_shares = self.featurizer.text_shares()
        shares[: len(text_shares)] = text_shares
        typical = np.sqrt((shares * (first.W**2).mean(axis=1)).mean())
        rounded = RoundedLayer.of(first.W, first.b, coarseness * typical / np.sqrt(shares))

        pruned, keep = copy(self), np.ones(len(shares), bool)
        is_used = np.count_nonzero(rounded.codes[: len(text_shares)], axis=1) > 0
        pruned.featurizer, keep[: len(text_shares)] = self.featurizer.pruned(is_used)
        pruned.layers = [RoundedLayer(rounded.codes[keep], rounded.steps[keep], first.b), *others]
        return pruned

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        raise NnexpError("A compact model cannot learn. Train the whole one, and export it again.")

    def scores(self, texts: Sequence[str]) -> Array:
        settings, inputs = self.settings, self.inputs_in(texts)
        if settings.pooling:
            values, layers = self._embeddings(inputs), self.layers[1:]
        else:
            rows = featurize(self.featurizer, inputs)
            values, layers = self.column_features.beside(rows, inputs.features), self.layers
        for layer in layers[:-1]:
            values = FUNCTIONS[settings.activation](values @ layer.W + layer.b)
        outputs = values @ layers[-1].W + layers[-1].b
        if settings.squash == "tanh":
            return self.task.normalized((1 + np.tanh(outputs.astype(float))) / 2)
        if settings.squash:
            return self.task.normalized(FUNCTIONS[settings.squash](outputs))
        return self.to_scores(outputs)

    def requirements(self) -> set[str]:
        return set() if self.settings.features else {"onnxruntime", "tokenizers"}

    def weights(self) -> dict[str, Array]:
        # Most codes are 0 and the rest are small, so compression is what makes the model small.
        features = {"text": self.featurizer.state(), "columns": self.column_features.state()}
        weights = {"features": compressed(json.dumps(features, separators=(",", ":")).encode())}
        for i, layer in enumerate(self.layers):
            weights[f"codes{i}"] = compressed(layer.codes.tobytes())
            weights[f"steps{i}"] = compressed(layer.steps.tobytes())
            weights[f"b{i}"] = layer.b
        if isinstance(self.featurizer, OnnxEncoder):
            weights["graph"] = self.featurizer.graph
        return weights

    def state(self) -> dict[str, Any]:
        return super().state() | {"layers": len(self.layers)}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        settings, features = self.settings, json.loads(expanded(weights["features"]))
        if settings.features:
            pairs = self.takes_pairs
            self.featurizer = make_featurizer(settings.features, settings.tokenize, pairs=pairs)
            self.featurizer.restore(features["text"])
        else:
            self.featurizer = OnnxEncoder(weights["graph"], **features["text"])
        self.column_features = ColumnFeatures.restored(features["columns"])
        self.layers = []
        for i in range(state["layers"]):
            b = weights[f"b{i}"]
            codes = np.frombuffer(expanded(weights[f"codes{i}"]), np.int8).reshape(-1, len(b))
            steps = np.frombuffer(expanded(weights[f"steps{i}"]), np.float32)
            self.layers.append(RoundedLayer(codes, steps, b))

    def _embeddings(self, texts: Sequence[Any]) -> Array:
        if not self.takes_pairs:
            return self._pooled(texts)
        u = self._pooled([pair.first for pair in texts])
        v = self._pooled([pair.second for pair in texts])
        return np.hstack([u, v, np.abs(u - v), u * v])

    def _pooled(self, texts: Sequence[str]) -> Array:
        counts: csr_matrix = self.featurizer.transform(texts)
        if self.settings.pooling == "mean":
            counts = diags(1 / np.maximum(counts.sum(axis=1).A1, 1)) @ counts
        return counts @ self.layers[0].W
