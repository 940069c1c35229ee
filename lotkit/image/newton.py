"""Damped Newton's method for the equation of :mod:`.balance`, on one grid.

Equation numbers are those of chapter 4 of the book. Weights are in units of the mean density.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .balance import Balance, Cuts, State
from .grid import sum_products
from .multigrid import solve_poisson

MAX_STEPS = 50  # per grid; a stalled run gains more from the next grid, or from primal_dual
MAX_CYCLES = 16  # V-cycles per step; run_newton doubles them, since early steps need few
MIN_DISTANCE = 1e-3  # pixels; keeps the relative tolerance above rounding error

WOLFE_CURVATURE = 0.5  # c2 of the strong Wolfe condition: loose, so that most full steps pass
UNCHECKED_STEPS = 8  # skip the costly dual value; finitely many such steps keep convergence
EXPANSION_FACTOR = 2.5  # grows the step length until the maximum is bracketed
SECANT_MARGIN = 0.2  # of the bracket, from either end, so that each trial shrinks it
MAX_TRIALS = 30  # per line search; ends one that rounding error prevents from succeeding


class Solution(NamedTuple):
    """The last iterate ``h``, and the final Newton ``step``, which is not yet added to it."""

    h: np.ndarray
    step: np.ndarray | float
    converged: bool


@dataclass
class IterationLog:
    """The grid size and residual of each Newton step. All runs of a solve share ``max_iter``."""

    max_iter: int
    records: list[tuple[int, float]] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        return len(self.records) >= self.max_iter

    @property
    def history(self) -> dict[str, np.ndarray]:
        """The records as the ``history`` of a result."""
        return dict(zip(("pixels", "residual"), np.transpose(self.records), strict=True))


def run_newton(
    balance: Balance, h: np.ndarray, tol: float, log: IterationLog, min_cycles: int = 1
) -> Solution:
    """Maximize the dual from ``h``, until a step would move the cuts by under ``tol`` pixels."""
    state = balance.compute_state(h, np.float32)  # cuts (4.4) and surplus (4.5)
    weights = state.density
    for k in range(MAX_STEPS):
        if log.is_full:
            break
        step = solve_poisson(weights, state.surplus, min(min_cycles * 2**k, MAX_CYCLES))  # (4.6)
        decrement = _compute_energy_norm(step, state.surplus)
        log.records.append((h.size, decrement))
        distance = _compute_energy_norm(state.slope, state.flux)
        if decrement <= scale_tolerance(tol, distance):
            return Solution(h, step, converged=True)
        h, state, weights = search_line(balance, h, state, step, check_dual=k >= UNCHECKED_STEPS)
    return Solution(h, 0.0, converged=False)


def scale_tolerance(tol: float, distance: float) -> float:
    """Return ``tol`` in pixels: as given, or relative to a ``distance`` under one pixel."""
    return tol * min(max(distance, MIN_DISTANCE), 1)


def _compute_energy_norm(change: np.ndarray, response: np.ndarray) -> float:
    """Return the mass-weighted root mean square of how far a ``change`` moves the cuts, in pixels.

    ``response`` is the Hessian times ``change``. For a Newton step this is the Newton decrement.
    """
    height, width = change.shape[-2:]
    return (abs(sum_products(change, response)) / (height * width)) ** 0.5


def search_line(
    balance: Balance, h: np.ndarray, state: State, step: np.ndarray, check_dual: bool
) -> tuple[np.ndarray, State, np.ndarray]:
    """Find a multiple of ``step`` that meets the strong Wolfe curvature condition.

    With ``check_dual``, the dual must also increase. Return the new potential, its state, and
    the density at each cut, raised to the secant density if the full step was rejected.
    """
    initial_derivative = max(sum_products(step, state.surplus), 0)  # negative by rounding only
    lower, upper = (0.0, initial_derivative), None  # (length, derivative) around the maximum
    length = 1.0
    secant_density: np.ndarray | float = 0.0
    for trial_index in range(MAX_TRIALS):
        trial_h = h + length * step
        trial = balance.compute_state(trial_h, state.surplus.dtype)
        derivative = sum_products(step, trial.surplus)
        # The dual is concave, so a non-negative derivative implies that it has increased.
        if abs(derivative) <= WOLFE_CURVATURE * initial_derivative and (
            derivative >= 0
            or not check_dual
            or balance.compute_dual(trial_h) > balance.compute_dual(h)
        ):
            break
        if trial_index == 0:
            secant_density = compute_secant_density(state, trial)
        if derivative > 0:
            lower = length, derivative
        else:
            upper = length, derivative
        length = EXPANSION_FACTOR * length if upper is None else _estimate_root(lower, upper)
    return trial_h, trial, np.maximum(trial.density, secant_density)


def _estimate_root(lower: tuple[float, float], upper: tuple[float, float]) -> float:
    """Return the root of the secant through two (x, y) points, safeguarded by `SECANT_MARGIN`."""
    (x0, y0), (x1, y1) = lower, upper
    return x0 + min(max(y0 / (y0 - y1), SECANT_MARGIN), 1 - SECANT_MARGIN) * (x1 - x0)


def compute_secant_density(start: State, end: State | Cuts) -> np.ndarray:
    """Return the mean density that each cut crosses, which shows the jumps that a step missed."""
    shift = end.slope - start.slope
    shift += np.copysign(np.finfo(shift.dtype).eps ** 0.5, shift)  # exceeds its rounding error
    return (end.flux - start.flux) / shift
