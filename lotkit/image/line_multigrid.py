"""A multigrid cycle for Laplacians on the pixel grid whose weights jump by orders of magnitude.

It solves for whole rows at once, and halves only the number of rows from level to level
(semicoarsening). The first handles strong horizontal coupling and the second strong vertical
coupling. ``down`` and ``right`` are the two components of an edge field of weights.
"""

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.linalg.lapack import dpbtrf, dpbtrs

from ..v_cycle import Solver

MAX_DIRECT_SIZE = 512  # pixels; up to here, Cholesky factorization is faster than another level
DIAGONAL_SHIFT = 3  # in rounding errors of the diagonal; keeps the matrix positive definite


def compute_diagonal(down: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the diagonal of the Laplacian: the sum of each pixel's four weights."""
    diagonal = down + right
    diagonal[1:] += down[:-1]
    diagonal.ravel()[1:] += right.ravel()[:-1]
    diagonal *= 1 + DIAGONAL_SHIFT * np.finfo(diagonal.dtype).eps
    return diagonal


def create_line_cycle(down: np.ndarray, right: np.ndarray) -> Solver:
    """Return a symmetric V-cycle, whose coarse level is the even rows."""
    diagonal = compute_diagonal(down, right)
    if diagonal.size <= MAX_DIRECT_SIZE or min(diagonal.shape) <= 2:
        return _create_cholesky_solver(down, right, diagonal)
    solve_even, solve_odd = (_create_row_solver(diagonal[k::2], right[k::2]) for k in (0, 1))
    above, below = down[:-1:2].copy(), down[1:-1:2].copy()  # the edges of each odd row

    # Eliminate the odd rows. Each is a weighted mean of its two neighbours.
    upper_weight = solve_odd(above.copy()).clip(0, 1)
    lower_weight = 1 - upper_weight[: len(below)]
    coarse_down, coarse_right = np.zeros_like(down[::2]), right[::2].copy()
    coarse_down[:-1] = (above[: len(below)] * lower_weight + below * upper_weight[: len(below)]) / 2
    coarse_right[: len(above)] += right[1::2] * upper_weight
    coarse_right[1:] += right[1:-1:2] * lower_weight
    solve_coarse = create_line_cycle(coarse_down, coarse_right)

    def relax_odd_rows(rhs: np.ndarray, even: np.ndarray) -> np.ndarray:
        inflow = above * even[: len(above)]
        inflow[: len(below)] += below * even[1:]
        inflow += rhs[1::2]
        return solve_odd(inflow)

    def add_inflow(rhs: np.ndarray, odd: np.ndarray) -> np.ndarray:
        rhs[: len(above)] += above * odd
        rhs[1:] += below * odd[: len(below)]
        return rhs

    def apply_line_cycle(rhs: np.ndarray) -> np.ndarray:
        even = solve_even(rhs[::2].copy())
        # After one sweep, the only residual is the inflow from the odd rows to the even ones.
        even += solve_coarse(add_inflow(np.zeros_like(even), relax_odd_rows(rhs, even)))
        x = np.empty_like(rhs)
        x[1::2] = odd = relax_odd_rows(rhs, even)
        x[::2] = solve_even(add_inflow(rhs[::2].copy(), odd))
        return x

    return apply_line_cycle


def _create_row_solver(diagonal: np.ndarray, right: np.ndarray) -> Solver:
    """Return an exact solver for rows with no coupling between them. It overwrites its argument."""
    factorize, solve = get_lapack_funcs(("pttrf", "pttrs"), dtype=diagonal.dtype)
    # A weight of 0 ends each row, so all rows form one tridiagonal system.
    *factors, _ = factorize(diagonal.flatten(), (-right).ravel()[:-1], True, True)
    return lambda rhs: solve(*factors, rhs.ravel(), overwrite_b=True)[0].reshape(rhs.shape)


def _create_cholesky_solver(down: np.ndarray, right: np.ndarray, diagonal: np.ndarray) -> Solver:
    """Return a direct solver, from the Cholesky factor of the banded matrix."""
    if diagonal.shape[1] > len(diagonal):  # the band is as wide as a row, so make rows the shorter
        solve_transposed = _create_cholesky_solver(right.T, down.T, diagonal.T)
        return lambda rhs: solve_transposed(rhs.T).T
    bands = np.zeros((diagonal.shape[1] + 1, diagonal.size), order="F")
    bands[0] = diagonal.ravel()
    bands[0, diagonal.argmax()] *= 2  # removes the null space of constant solutions
    bands[1] -= right.ravel()
    bands[-1] -= down.ravel()
    factor = dpbtrf(bands, lower=1)[0]

    def solve(rhs: np.ndarray) -> np.ndarray:
        return dpbtrs(factor, rhs.ravel(), lower=1)[0].reshape(rhs.shape).astype(rhs.dtype)

    return solve
