"""The weighted Poisson equation, solved approximately in time linear in the pixel count."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..v_cycle import Solver, create_v_cycle
from .grid import compute_residual, restrict_field, sum_products
from .line_multigrid import MAX_DIRECT_SIZE, compute_diagonal, create_line_cycle

# Each Jacobi level loses some accuracy. After this many, a line cycle costs little and loses none.
JACOBI_LEVELS = 3
RESIDUAL_REDUCTION = 0.03  # of the L1 norm; a more exact solution barely improves a Newton step
# Reciprocal Chebyshev nodes of [1/2, 2], the Jacobi eigenvalues that the coarse grid cannot see.
JACOBI_DAMPING = (1.39, 0.56)


def solve_poisson(
    weights: np.ndarray, rhs: np.ndarray, max_cycles: int = 1, is_smooth: bool = True
) -> np.ndarray:
    """Solve ``-div(weights * grad x) = rhs`` by conjugate gradients, preconditioned by multigrid.

    ``weights`` is an edge field, positive in the interior, and ``rhs`` sums to zero. An iteration
    costs one V-cycle. If ``is_smooth``, the cycle relaxes single pixels in float32, which suffices
    for a search direction. Otherwise it is that of :mod:`.line_multigrid`, in float64: five times
    as slow, but convergent where weights jump by orders of magnitude. SciPy's ``cg`` cannot stop on
    the L1 norm, and makes a transport up to 20% slower.
    """
    dtype = np.float32 if is_smooth else np.float64
    weights = weights.astype(dtype, copy=False)
    residual: np.ndarray = rhs.astype(dtype)
    if max_cycles > 1:  # the iteration would amplify the rounding error of the sum without bound
        residual -= residual.mean()
    apply_preconditioner = _create_preconditioner(weights, JACOBI_LEVELS if is_smooth else 0)
    direction = apply_preconditioner(residual)
    if rhs.size <= MAX_DIRECT_SIZE:
        return direction
    x, zero = np.zeros(rhs.shape, dtype), np.zeros(rhs.shape, dtype)
    find_residual = _create_residual(weights)
    tolerance = RESIDUAL_REDUCTION * abs(residual).sum() if max_cycles > 1 else 0
    for cycle_count in range(1, max_cycles + 1):
        laplacian = find_residual(zero, direction)
        curvature = -sum_products(direction, laplacian)
        if curvature <= 0:  # the residual is rounding error
            break
        step_length = sum_products(direction, residual) / curvature
        x += step_length * direction
        if cycle_count == max_cycles:
            break
        residual += step_length * laplacian
        if abs(residual).sum() < tolerance:
            break
        preconditioned = apply_preconditioner(residual)
        direction = preconditioned + sum_products(preconditioned, laplacian) / curvature * direction
    return x


def _create_residual(weights: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Return the function from ``rhs`` and ``x`` to ``rhs + div(weights * grad x)``."""
    (down, right), width = weights.reshape(2, -1), weights.shape[2]
    return partial(compute_residual, [(width, down[:-width]), (1, right[:-1])])


def _create_preconditioner(weights: np.ndarray, jacobi_levels: int) -> Solver:
    """Return a V-cycle whose coarse level is the same equation on blocks of 2 by 2 pixels."""
    _, height, width = weights.shape
    if jacobi_levels == 0 or height * width <= MAX_DIRECT_SIZE or min(height, width) == 1:
        return create_line_cycle(*weights)
    solve_coarse = _create_preconditioner(_restrict_weights(weights), jacobi_levels - 1)

    def compute_coarse_correction(residual: np.ndarray) -> np.ndarray:
        correction = solve_coarse(restrict_field(residual))
        return correction.repeat(2, axis=1).repeat(2, axis=0)[:height, :width]

    return create_v_cycle(
        _create_residual(weights),
        compute_diagonal(*weights),
        JACOBI_DAMPING,
        compute_coarse_correction,
    )


def _restrict_weights(weights: np.ndarray) -> np.ndarray:
    """Return the mean weight of the two edges that separate each pair of adjacent blocks."""
    _, height, width = weights.shape
    coarse = np.zeros((2, (height + 1) // 2, (width + 1) // 2), weights.dtype)
    coarse[0, : height // 2] = weights[0, 1::2, ::2]
    coarse[0, : height // 2, : width // 2] += weights[0, 1::2, 1::2]
    coarse[1, :, : width // 2] = weights[1, ::2, 1::2]
    coarse[1, : height // 2, : width // 2] += weights[1, 1::2, 1::2]
    return coarse / 2
