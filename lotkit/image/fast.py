"""The fast solver: coarse-to-fine initialization around :mod:`.newton` and :mod:`.primal_dual`.

Images have mean 1 throughout.
"""

import numpy as np
from scipy.ndimage import distance_transform_edt

from .balance import Balance, interpolate_map, interpolate_potential
from .density import is_smooth
from .grid import prolong_field, restrict_field
from .newton import IterationLog, Solution, run_newton
from .primal_dual import improve_potential, run_primal_dual
from .result import Transport

MAX_SPREAD = 0.25  # square pixels; above it, an interpolated map is not the mean destination
MAX_COARSEST_SIZE = 256  # pixels
MAX_COARSEST_SUPPORT = 1024  # nodes of the support grid, between images that are not smooth

# An initial guess needs little accuracy, since the next grid changes the problem. In coarse pixels:
MIN_COARSE_TOLERANCE = 0.1  # of the Newton decrement, which doubles per grid between these bounds
MAX_COARSE_TOLERANCE = 0.4
MIN_SHARP_COARSE_TOLERANCE = 0.2  # of the decrement, between images that are not smooth

# The error that one V-cycle leaves on a coarse grid doubles, in pixels, on each finer grid. Above
# this many pixels, a second cycle on the coarse grid is cheaper than a second step on the fine one.
MAX_ONE_CYCLE_SIZE = 256**2


def solve(source: np.ndarray, target: np.ndarray, tol: float, max_iter: int) -> Transport:
    """Compute the transport between two non-negative images of mean 1."""
    log = IterationLog(max_iter)
    if np.array_equal(source, target):
        log.records.append((source.size, 0.0))
        identity = np.indices(source.shape, dtype=float)
        return _create_result(np.zeros_like(source), identity, 0, True, 0, log)
    if is_smooth(source) and is_smooth(target):
        h, final_step, converged = solve_coarse_to_fine(source, target, tol, log)
        map, cost, spread = interpolate_map(source, h + final_step)
        if converged and spread < MAX_SPREAD:
            _, decrement = log.records[-1]
            return _create_result(h, map, cost + spread, converged, decrement, log)
        return _solve_with_certificate(Balance(source, target), h, tol, log)
    balance = Balance(source, target)
    return _solve_with_certificate(balance, _compute_initial_potential(balance, tol, log), tol, log)


def solve_coarse_to_fine(
    source: np.ndarray, target: np.ndarray, tol: float, log: IterationLog, min_cycles: int = 1
) -> Solution:
    """Run Newton's method from the solution at half the resolution (nested iteration)."""
    if source.size > MAX_COARSEST_SIZE:
        coarse_tol = max(tol, min(2 * tol, MAX_COARSE_TOLERANCE), MIN_COARSE_TOLERANCE)
        coarse_cycles = 1 if source.size <= MAX_ONE_CYCLE_SIZE else 2
        coarse = solve_coarse_to_fine(
            *_restrict_images(source, target), coarse_tol, log, coarse_cycles
        )
        h = prolong_field(4 * (coarse.h + coarse.step), source.shape)  # h is a squared length
    else:
        h = np.zeros_like(source)
    return run_newton(Balance(source, target), h, tol, log, min_cycles)


def _solve_with_certificate(
    balance: Balance, h: np.ndarray, tol: float, log: IterationLog
) -> Transport:
    """Continue from ``h`` until the duality gap is small, and return the plan that proves it."""
    h, pivot, gap, converged = run_primal_dual(balance, h, tol, log)
    plan = balance.create_plan(pivot)
    map = _fill_map(plan.compute_mean_map(default=np.full(2, np.nan)))
    return _create_result(balance.extend_potential(h), map, plan.cost, converged, gap**0.5, log)


def _fill_map(map: np.ndarray) -> np.ndarray:
    """Send each pixel where ``map`` is NaN half a pixel past the nearest other pixel's destination.

    Such pixels have no mass, but `push_forward` takes the edges of their neighbours from them.
    """
    if not (is_empty := np.isnan(map[0])).any():
        return map
    nearest = distance_transform_edt(is_empty, return_distances=False, return_indices=True)
    offset = (np.indices(is_empty.shape, np.int32) - nearest).astype(np.float32)
    offset /= 2 * np.sqrt(np.maximum(offset[0] ** 2 + offset[1] ** 2, 1))
    return map.reshape(2, -1).take(nearest[0] * map.shape[2] + nearest[1], axis=1) + offset


def _compute_initial_potential(balance: Balance, tol: float, log: IterationLog) -> np.ndarray:
    """Interpolate the solution at half the resolution to the support grid of ``balance``."""
    if len(balance.rows) * len(balance.columns) <= MAX_COARSEST_SUPPORT:
        return np.zeros((len(balance.rows), len(balance.columns)))
    coarse = Balance(*_restrict_images(balance.source, balance.target))
    h = _compute_initial_potential(coarse, tol, log)
    h = improve_potential(coarse, h, max(tol, MIN_SHARP_COARSE_TOLERANCE), log)
    centres = [2 * indices + 0.5 for indices in coarse.grid]
    return interpolate_potential(4 * h, centres, balance.grid)


def _restrict_images(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return restrict_field(source) / 4, restrict_field(target) / 4


def _create_result(
    h: np.ndarray, map: np.ndarray, cost: float, converged: bool, residual: float, log: IterationLog
) -> Transport:
    n_iter = len(log.records)
    return Transport(map, float(cost), bool(converged), float(residual), n_iter, log.history, h)
