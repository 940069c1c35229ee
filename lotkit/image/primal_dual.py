"""Newton's method for images with zeros or jumps, stopped by a duality gap.

A cut at zero density has no curvature to tell how far it is from the next mass. So each step also
updates a feasible pivot. Its cuts give secants to use in place of the tangents, and their distance
from the potential's cuts bounds the error. Weights are in units of the mean density.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from .balance import Balance, State
from .grid import compute_gradient, sum_products
from .multigrid import solve_poisson
from .newton import (
    MAX_CYCLES,
    MAX_STEPS,
    UNCHECKED_STEPS,
    IterationLog,
    compute_secant_density,
    scale_tolerance,
    search_line,
)

# Without a lower bound on its weight, a cut at zero density overshoots into adjacent mass. Like the
# barrier of an interior-point method, the bound grows towards mass and shrinks with the gap.
BARRIER_RATE = 0.01  # of the blurred density, per square pixel of the gap
BARRIER_DECAY = 3  # a power of the step count; a constant barrier would keep a large gap large
MIN_WEIGHT = 1e-7  # zero would make the Hessian singular

# The last of the mass is slow to cross a region of zero density. So the tolerance is relative
# above LONG_DISTANCE, and relative below one pixel only for RELATIVE_STEPS.
LONG_DISTANCE = 20  # pixels
RELATIVE_STEPS = 20


class Certificate(NamedTuple):
    """A potential ``h``, a feasible ``pivot``, and their duality ``gap`` in square pixels."""

    h: np.ndarray
    pivot: np.ndarray
    gap: float
    converged: bool


def run_primal_dual(balance: Balance, h: np.ndarray, tol: float, log: IterationLog) -> Certificate:
    """Maximize the dual from ``h``, until the square root of the gap is under ``tol`` pixels."""
    if (distance := _bound_distance(balance, h)) == 0:  # h is no better than moving nothing
        h = np.zeros_like(h)
    state = balance.compute_state(h)  # cuts (4.4) and surplus (4.5)
    density, gap = state.density, np.inf
    for k in count():
        if log.is_full:
            break
        weights, step = compute_step(balance, state, density, gap, k)
        h, state, density, pivot, gap = take_step(balance, h, state, weights, step, k)
        log.records.append((balance.source.size, gap**0.5))
        if distance < 1:  # only a small bound needs refining
            distance = _bound_distance(balance, h)
        if gap**0.5 <= _compute_gap_tolerance(tol, distance, k):
            return Certificate(h, pivot, gap, converged=True)
    pivot = balance.fit_pivot(state.flux[1])
    return Certificate(h, pivot, balance.bound_gap(state, balance.find_cuts(pivot)), False)


def improve_potential(balance: Balance, h: np.ndarray, tol: float, log: IterationLog) -> np.ndarray:
    """Step from ``h`` until the Newton decrement, an estimate of the error, is under ``tol``."""
    state = balance.compute_state(h)
    density, gap = state.density, np.inf
    for k in range(MAX_STEPS):
        if log.is_full:
            break
        weights, step = compute_step(balance, state, density, gap, k)
        decrement = (abs(sum_products(step, state.surplus)) / balance.mass) ** 0.5
        log.records.append((balance.source.size, decrement))
        if decrement <= tol:
            return h + step
        h, state, density, _, gap = take_step(balance, h, state, weights, step, k)
    return h


def compute_step(
    balance: Balance, state: State, density: np.ndarray, gap: float, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights, which are ``density`` or else the barrier, and Newton step ``k``."""
    fraction = min(BARRIER_RATE * gap, (k + 1) ** -BARRIER_DECAY)
    barrier = fraction * balance.sample_blurred_density(state)
    weights = np.maximum(density, barrier.clip(MIN_WEIGHT, np.inf))
    weights[0, -1] = weights[1, :, -1] = 0  # no mass crosses the image boundary
    return weights, solve_poisson(weights, state.surplus, MAX_CYCLES, is_smooth=False)  # (4.6)


def take_step(
    balance: Balance, h: np.ndarray, state: State, weights: np.ndarray, step: np.ndarray, k: int
) -> tuple[np.ndarray, State, np.ndarray, np.ndarray, float]:
    """Return the potential, its state, the secant density, the pivot and the gap of step ``k``."""
    pivot = balance.fit_pivot(state.flux[1] + weights[1] * compute_gradient(step)[1])
    h, state, density = search_line(balance, h, state, step, check_dual=k >= UNCHECKED_STEPS)
    cuts = balance.find_cuts(pivot)
    density = np.maximum(density, compute_secant_density(state, cuts))
    return h, state, density, pivot, balance.bound_gap(state, cuts)


def _bound_distance(balance: Balance, h: np.ndarray) -> float:
    """Return the lower bound on the distance that the dual gives at ``h``, in pixels."""
    return max(2 * balance.compute_dual(h) / balance.mass, 0) ** 0.5


def _compute_gap_tolerance(tol: float, distance: float, step_count: int) -> float:
    """Return the bound on the square root of the duality gap, in pixels."""
    if step_count < RELATIVE_STEPS:
        tol = scale_tolerance(tol, distance)
    return tol * max(distance / LONG_DISTANCE, 1)
