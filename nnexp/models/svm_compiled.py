"""This trains the SVMs of many classes side by side, and is compiled by numba.

The method is liblinear's: dual coordinate descent on the squared hinge (Hsieh et al. 2008). But
liblinear reads all the rows again for each class, and this updates every class as it reads a row.
Tests hold it to liblinear's answer.
"""

import warnings
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning

from nnexp.models.mlp_compiled import compiled
from nnexp.utils import stopwatch
from nnexp.utils.arrays import Array


def solve_side_by_side(
    rows: csr_matrix, is_member: Array, costs: Array, scales: Array | None, tol: float, passes: int
) -> tuple[Array, Array]:
    """Return W and b, with an SVM for each column of `is_member`.

    `costs` has each example's C. Any `scales`, shaped like W, multiply the features for each class.
    """
    W = np.zeros((rows.shape[1], is_member.shape[1]), np.float32)
    b, alpha = np.zeros(W.shape[1], np.float32), np.zeros(is_member.shape, np.float32)
    y = np.where(is_member, 1, -1).astype(np.float32, order="C")
    # With unsigned indices, numba need not check for negative ones.
    x = rows.indptr.astype(np.uint64), rows.indices.astype(np.uint32), rows.data.astype(np.float32)
    scales = None if scales is None else np.ascontiguousarray(scales, np.float32)
    scratch = np.empty_like(b), np.empty_like(b), np.empty_like(b)
    take_pass = partial(_take_pass, x, y, costs, scales, W, b, alpha, scratch)
    examples, rng = np.flatnonzero(costs), np.random.default_rng(0)
    with stopwatch.paused():  # A pass over no examples makes numba compile, untimed.
        take_pass(examples[:0])
    for _ in range(passes):
        if take_pass(rng.permutation(examples)) <= tol:
            break
    else:
        warnings.warn("The SVMs did not converge.", ConvergenceWarning, stacklevel=1)
    return W, b


@compiled
def _take_pass(
    x: tuple[Array, Array, Array],
    y: Array,
    costs: Array,
    scales: Array | None,
    W: Array,
    b: Array,
    alpha: Array,
    scratch: tuple[Array, Array, Array],
    order: Array,
) -> float:
    """Give each example in `order` its best dual weights, and return the steepest slope met."""
    indptr, indices, values = x
    margin, curvature, step = scratch
    steepest = 0.0
    for i in order:
        softness = 0.5 / costs[i]
        for c in range(len(b)):
            margin[c], curvature[c] = b[c], 1 + softness
        for k in range(indptr[i], indptr[i + 1]):
            feature, value = indices[k], values[k]
            for c in range(len(b)):
                scaled = value if scales is None else value * scales[feature, c]
                margin[c] += scaled * W[feature, c]
                curvature[c] += scaled * scaled
        for c in range(len(b)):
            slope = y[i, c] * margin[c] - 1 + softness * alpha[i, c]
            change = max(-slope / curvature[c], -alpha[i, c])  # alpha is never negative
            steepest = max(steepest, abs(change) * curvature[c])
            alpha[i, c] += change
            step[c] = y[i, c] * change
            b[c] += step[c]
        for k in range(indptr[i], indptr[i + 1]):
            feature, value = indices[k], values[k]
            for c in range(len(b)):
                scaled = value if scales is None else value * scales[feature, c]
                W[feature, c] += scaled * step[c]
    return steepest
