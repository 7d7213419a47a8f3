"""This is `Network`'s forward, backward and update for one example at a time, compiled by numba.

Tests hold it to `Network`, step for step.
"""

import math
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from numba import float32, njit
from scipy.sparse import csr_matrix

from nnexp.models.classifier import TrainingSet
from nnexp.models.mlp_network import Network
from nnexp.tasks.task import SMALLEST_SCORE
from nnexp.utils.arrays import Array

TANH, RELU, SIGMOID, SOFTMAX, IDENTITY = range(5)
_CODES = {"tanh": TANH, "relu": RELU, "sigmoid": SIGMOID, "softmax": SOFTMAX, "identity": IDENTITY}

Function = TypeVar("Function")
Rows = Array | range  # of a W: those of an example's features, or all


def compiled(function: Function) -> Function:
    """Compile a function that makes no array, and keep its machine code on disk."""
    # These fast-math flags allow vectorizing, but do not assume that numbers stay finite.
    fastmath = {"reassoc", "contract", "nsz", "arcp"}
    # Without numba's runtime (nrt), no array can be made, but none has its references counted.
    result = njit(function, nogil=True, error_model="numpy", fastmath=fastmath, _nrt=False)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles anew
        result.enable_caching()
    return result


def take_steps(
    network: Network, rows: csr_matrix, train: TrainingSet, order: Array, lr: float, l2: float
) -> float:
    """Update the network after each example in `order`, and return their summed loss."""
    # phi[i] and delta[i] belong to layer i's units: they are φᵢ₊₁ and δ'ᵢ₊₁.
    phi = tuple(np.empty_like(b) for b in network.b)
    delta = tuple(np.empty_like(b) for b in network.b)
    return _take_steps(
        (tuple(network.W), tuple(network.b), phi, delta),
        (_CODES[network.activation], _CODES[network.output]),
        (rows.indptr, rows.indices, rows.data),
        (train.targets.reshape(len(train.targets), -1).astype(np.float32), train.sample_weight),
        order,
        np.float32(lr),
        np.float32(1 - lr * l2),
    )


@compiled
def _take_steps(
    layers: tuple[tuple[Array, ...], ...],
    functions: tuple[int, int],
    rows: tuple[Array, Array, Array],
    labels: tuple[Array, Array],
    order: Array,
    lr: Any,
    decay: Any,
) -> float:
    W, b, phi, delta = layers
    activation, output = functions
    indptr, indices, values = rows
    targets, sample_weight = labels
    J = len(W)
    loss = 0.0
    for example in order:
        features = indices[indptr[example] : indptr[example + 1]]
        phi_0 = values[indptr[example] : indptr[example + 1]]
        _weighted_sum(W[0], b[0], features, phi_0, phi[0])
        for i in range(1, J):
            _activate(phi[i - 1], activation)
            _weighted_sum(W[i], b[i], range(len(W[i])), phi[i - 1], phi[i])
        _activate(phi[-1], output)
        loss += sample_weight[example] * _output_error(phi[-1], targets[example], output, delta[-1])
        for i in range(J - 1, 0, -1):
            _pass_back(W[i], delta[i], delta[i - 1])
            _multiply_by_slope(delta[i - 1], phi[i - 1], activation)
        step = float32(lr * sample_weight[example])
        _update(W[0], b[0], features, phi_0, delta[0], step, decay)
        for i in range(1, J):
            _update(W[i], b[i], range(len(W[i])), phi[i - 1], delta[i], step, decay)
    return loss


@compiled
def _weighted_sum(W: Array, b: Array, rows: Rows, inputs: Array, z: Array) -> None:
    if len(z) == 1:  # A loop over one unit would cost more than its arithmetic.
        z[0] = _sum_for_one_unit(W, b, rows, inputs)
        return
    for unit in range(len(z)):
        z[unit] = b[unit]
    for k, row in enumerate(rows):
        value = inputs[k]
        for unit in range(len(z)):
            z[unit] += value * W[row, unit]


@njit(fastmath={"contract"}, _nrt=False)  # type: ignore[untyped-decorator]
def _sum_for_one_unit(W: Array, b: Array, rows: Rows, inputs: Array) -> float:
    """Add in order, which `compiled` would not, so that it rounds as a wider layer does."""
    total = b[0]
    for k, row in enumerate(rows):
        total += inputs[k] * W[row, 0]
    return total


@compiled
def _activate(z: Array, function: int) -> None:
    if function == SOFTMAX:
        _softmax(z)
    elif function == RELU:
        for unit in range(len(z)):
            z[unit] = 0 if z[unit] < 0 else z[unit]
    elif function == TANH:
        for unit in range(len(z)):
            z[unit] = _tanh(z[unit])
    elif function == SIGMOID:
        for unit in range(len(z)):
            z[unit] = (1 + _tanh(z[unit] / 2)) / 2


@compiled
def _softmax(z: Array) -> None:
    largest, total = max(z), float32(0)
    for unit in range(len(z)):
        z[unit] = np.exp(z[unit] - largest)
    for unit in range(len(z)):
        total += z[unit]
    for unit in range(len(z)):
        z[unit] /= total


@compiled
def _tanh(z: float) -> float:
    """Use Lambert's continued fraction, which is exact to float32 and, unlike tanh, vectorizes."""
    x = -10.0 if z < -10 else 10.0 if z > 10 else float(z)
    numerator, denominator = 35.0, 1.0
    for odd in range(33, 0, -2):
        numerator, denominator = odd * numerator + x * x * denominator, numerator
    return x * denominator / numerator


@compiled
def _output_error(phi: Array, target: Array, output: int, delta: Array) -> float:
    """Fill in the output's δ', and return the loss."""
    loss = 0.0
    for unit in range(len(phi)):
        # The target has a value for each output, or else is the index of its only 1.
        is_on = target[unit] == 1 if len(target) == len(phi) else target[0] == unit
        if output == IDENTITY:
            delta[unit] = target[unit] - phi[unit]
            loss += delta[unit] ** 2 / 2
        elif output == TANH:
            error = (1 if is_on else -1) - phi[unit]
            delta[unit] = error * (1 - phi[unit] ** 2)
            loss += error**2 / 2
        else:
            delta[unit] = is_on - phi[unit]
            if is_on or output == SIGMOID:
                loss -= math.log(max(phi[unit] if is_on else 1 - phi[unit], SMALLEST_SCORE))
    return loss


@compiled
def _pass_back(W: Array, above: Array, delta: Array) -> None:
    """Fill in a layer's δ, from the δ' of the layer `above` it."""
    if len(above) == 1:
        for row in range(len(delta)):
            delta[row] = above[0] * W[row, 0]
        return
    for row in range(len(delta)):
        total = float32(0)
        for unit in range(len(above)):
            total += above[unit] * W[row, unit]
        delta[row] = total


@compiled
def _multiply_by_slope(delta: Array, phi: Array, activation: int) -> None:
    """Turn a layer's δ into its δ'."""
    for unit in range(len(phi)):
        if activation == TANH:
            delta[unit] = delta[unit] * (1 - phi[unit] ** 2)
        elif activation == RELU:
            delta[unit] = delta[unit] if phi[unit] > 0 else 0
        else:
            delta[unit] = delta[unit] * phi[unit] * (1 - phi[unit])


@compiled
def _update(
    W: Array, b: Array, rows: Rows, inputs: Array, delta: Array, step: Any, decay: Any
) -> None:
    if len(delta) == 1:
        for k, row in enumerate(rows):
            W[row, 0] = decay * W[row, 0] + step * inputs[k] * delta[0]
    else:
        for k, row in enumerate(rows):
            scale = step * inputs[k]
            for unit in range(len(delta)):
                W[row, unit] = decay * W[row, unit] + scale * delta[unit]
    for unit in range(len(delta)):
        b[unit] += step * delta[unit]
