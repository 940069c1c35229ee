"""The direct solver, on matrices that select each of its methods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from lotkit.surface.mesh.factorization import MAX_BANDWIDTH, factorize_symmetric


@pytest.mark.parametrize("shape", [(), (3,)])
@pytest.mark.parametrize("kind", ["narrow", "wide", "indefinite"])
def test_factorize_symmetric_matches_a_dense_solve(kind, shape):
    size, rng = 3 * MAX_BANDWIDTH, np.random.default_rng(0)
    matrix = 4 * np.eye(size) - np.eye(size, k=1) - np.eye(size, k=-1)
    if kind == "wide":  # no ordering gives a full row a narrow band
        matrix[0, 1:] = matrix[1:, 0] = 1 / size
    if kind == "indefinite":
        matrix[7, 7] = -4
    order, rhs = rng.permutation(size), rng.normal(size=(size, *shape))
    matrix = matrix[np.ix_(order, order)]
    solve = factorize_symmetric(sparse.csr_array(matrix))
    assert_allclose(solve(rhs), np.linalg.solve(matrix, rhs), atol=1e-12)
