"""Direct solvers for the sparse positive definite matrices of meshes."""

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpbtrf, dpbtrs
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import SuperLU, splu

from ...runtime import limit_blas_threads
from ...v_cycle import Solver

# A banded factorization costs bandwidth**2 per row. Up to this bandwidth it is faster than SuperLU:
# four times as fast at 70, which is typical of a mesh with 1,000 vertices.
MAX_BANDWIDTH = 170


def factorize_matrix(matrix: sparse.sparray) -> SuperLU:
    """Factorize a positive definite matrix without pivoting, which is ten times faster."""
    settings = {"diag_pivot_thresh": 0, "relax": 1, "panel_size": 4}  # small supernodes
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True}, **settings)


def factorize_symmetric(matrix: sparse.csr_array) -> Solver:
    """Return a solver for a symmetric positive definite ``matrix`` with no duplicate entries.

    The reverse Cuthill-McKee ordering moves the entries near the diagonal. If their band is narrow,
    this is its Cholesky factorization. The right-hand side is a vector or a matrix of columns.
    """
    order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order))
    rows, columns = ranks.repeat(np.diff(matrix.indptr)), ranks.take(matrix.indices)
    offsets = abs(rows - columns)
    if (bandwidth := offsets.max()) <= MAX_BANDWIDTH:
        band = np.zeros((len(order), bandwidth + 1))
        band[np.minimum(rows, columns), offsets] = matrix.data
        with limit_blas_threads():
            factor, status = dpbtrf(band.T, lower=True, overwrite_ab=True)
        if status == 0:  # else rounding error made a pivot negative, which SuperLU accepts
            return lambda rhs: dpbtrs(factor, rhs.take(order, axis=0), lower=True)[0][ranks]
    return factorize_matrix(matrix).solve
