import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from nnexp.models.svm_compiled import solve_side_by_side

rng = np.random.default_rng(0)
ROWS = random_array((80, 30), density=0.2, format="csr", random_state=rng)
IS_MEMBER = rng.random((80, 3)) < 0.3
COSTS = rng.choice([0, 0.3, 2], 80)


@pytest.mark.parametrize("scales", [None, rng.normal(size=(30, 3))], ids=["plain", "scaled"])
def test_it_finds_liblinears_weights(scales):
    W, b = solve_side_by_side(ROWS, IS_MEMBER, COSTS, scales, tol=1e-5, passes=2000)
    for i, targets in enumerate(IS_MEMBER.T):
        rows = ROWS.toarray() * (1 if scales is None else scales[:, i])
        peer = LinearSVC(tol=1e-8).fit(rows, targets, sample_weight=COSTS)
        assert W[:, i] == pytest.approx(peer.coef_[0], abs=1e-3)
        assert b[i] == pytest.approx(peer.intercept_[0], abs=1e-3)


def test_running_out_of_passes_is_a_warning():
    with pytest.warns(ConvergenceWarning):
        solve_side_by_side(ROWS, IS_MEMBER, COSTS, None, tol=1e-5, passes=1)
