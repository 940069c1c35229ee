"""Damped Newton's method on the heights of a power diagram (Ma et al., Algorithm 1).

Equation numbers are those of the paper. The damping follows Kitagawa, Mérigot and Thibert.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..mesh.operators import TINY
from .integration import Cells
from .linear_solver import LaplacianSolver, solve_locally
from .restoration import restore_empty_cells

MIN_MASS_FRACTION = 1 / 20  # of a cell's initial or target mass; keeps the Hessian non-singular
MIN_FINAL_FRACTION = 1 / 4  # of the target mass at convergence, however loose the tolerance
MIN_RESIDUAL_SCALE = 1e-7  # the relative error of a smaller mass is mostly rounding error

MAX_HEIGHT_RANGE = 4  # of a step; beyond it, one site's plane hides another's on the unit disk
STEP_GROWTH = 4  # the first trial is this multiple of the previous step length, up to 1
MIN_STEP_LENGTH = 1e-12  # ends a line search that rounding error prevents from succeeding
MIN_LIMITED_STEP_LENGTH = 1 / 4  # shorter steps with limited growth can starve the smallest cells
SUFFICIENT_DECREASE = 1 / 4  # of the gradient's norm, per unit of step length
MIN_GRADIENT_NORM = 1e-11  # below it, the change in energy is rounding error

MAX_CORRECTED_STEPS = 6  # later steps are plain, since local and full ones can undo each other
MIN_LOCAL_SITES = 3000  # with fewer sites, a full step costs little more than a local one
MAX_LOCAL_STEPS, MIN_LOCAL_STEP_LENGTH = 3, 1 / 2  # beyond these, a full step gains more
# The typical error is this quantile. While it is above this bound, every cell needs a full step.
TYPICAL_QUANTILE, MAX_TYPICAL_ERROR = 0.97, 0.2
LOCAL_RING_COUNT = 2  # of neighbors that move with an outlier, and spread its excess mass thinly
OUTLIER_RATIO = 10  # of the largest error to the typical one; about the gain of one full step
OUTLIER_FRACTION = 1 / 30  # of the largest error; a local step leaves about as much


class Step(NamedTuple):
    """The state after one Newton step of the given ``length``. Length 0 marks an initial state."""

    residual: float
    length: float
    heights: np.ndarray


def run_newton(
    cells: Cells, nu: np.ndarray, tol: float, max_iter: int, min_length: float = MIN_STEP_LENGTH
) -> tuple[Cells, list[Step]]:
    """Minimize the energy (10) from non-empty ``cells``, until their masses are ``nu`` (8)."""
    min_masses = MIN_MASS_FRACTION * np.minimum(cells.masses, nu)
    solver, length = LaplacianSolver(), 1.0
    steps = [Step(_compute_residual(cells, nu), 0.0, cells.heights)]
    for _ in range(max_iter):
        converged = steps[-1].residual <= tol and (cells.masses > MIN_FINAL_FRACTION * nu).all()
        if converged or min_masses.min() <= 0:
            break
        gradient = cells.masses - nu  # (12)
        for changes, shortest in _propose_changes(gradient, cells.masses, nu, min_length):
            direction = solver.solve(cells.hessian_edges, changes)  # (13)
            trial, new_length = _search_line(cells, nu, direction, length, shortest, min_masses)
            if trial:  # (14)
                break
        if trial is None:
            break
        cells, length = trial, new_length
        if len(steps) <= MAX_CORRECTED_STEPS:
            cells = _correct_outliers(cells, nu, tol, min_masses)
        steps.append(Step(_compute_residual(cells, nu), length, cells.heights))
    return cells, steps


def _compute_errors(cells: Cells, nu: np.ndarray) -> np.ndarray:
    """Return the relative error of each cell's mass."""
    return abs(cells.masses - nu) / np.maximum(nu, MIN_RESIDUAL_SCALE)


def _compute_residual(cells: Cells, nu: np.ndarray) -> float:
    return float(_compute_errors(cells, nu).max())


def _propose_changes(
    gradient: np.ndarray, masses: np.ndarray, nu: np.ndarray, min_length: float
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the mass changes to try, each with its minimum step length. Newton's come last.

    Limited growth usually allows a longer step, but only Newton's direction is certain to converge.
    """
    if (-gradient > np.sqrt(masses * nu)).any():
        yield _limit_growth(-gradient, masses, nu), max(min_length, MIN_LIMITED_STEP_LENGTH)
    yield -gradient, min_length


def _limit_growth(changes: np.ndarray, masses: np.ndarray, nu: np.ndarray) -> np.ndarray:
    """Bound each of the mass ``changes`` by ``sqrt(masses * nu)``, and keep their sum at zero.

    A cell's mass is quadratic in its height, so the linear model makes a very small cell overshoot
    and hide its neighbors. The bound has no effect once every cell has 39% of its target mass.
    """
    gains = changes.clip(0, np.sqrt(masses * nu))
    return gains + changes.clip(None, 0) * gains.sum() / max(changes.clip(0).sum(), TINY)


def _search_line(
    cells: Cells,
    nu: np.ndarray,
    direction: np.ndarray,
    previous_length: float,
    min_length: float,
    min_masses: np.ndarray,
) -> tuple[Cells | None, float]:
    """Halve the step length until no cell is empty and the error decreases (backtracking).

    Return the new cells, or None if the length falls below ``min_length``, and the length.
    """
    direction = direction / max(1, np.ptp(direction) / MAX_HEIGHT_RANGE)
    length, margins = min(1, STEP_GROWTH * previous_length), cells.compute_margins(nu)
    while length >= min_length:
        heights = cells.heights + length * direction  # (14)
        trial = restore_empty_cells(
            cells.density, cells.diagram, heights, min_masses, margins, previous=cells
        )
        if trial and _has_sufficient_decrease(cells, trial, nu, length):
            return trial, length
        length /= 2
    return None, length


def _has_sufficient_decrease(cells: Cells, trial: Cells, nu: np.ndarray, length: float) -> bool:
    """Return whether ``trial`` decreases the norm of the gradient enough, or else the energy (10).

    The second test lets an edge cross a region of negligible mass, where the gradient is constant.
    """
    gradient, trial_gradient = cells.masses - nu, trial.masses - nu
    norm = np.linalg.norm(gradient)
    if np.linalg.norm(trial_gradient) <= (1 - SUFFICIENT_DECREASE * length) * norm:
        return True
    # The trapezoidal rule, with twice the weight at the end so that it errs towards rejection.
    energy_change = (gradient + 2 * trial_gradient) @ (trial.heights - cells.heights) / 3
    return bool(norm > MIN_GRADIENT_NORM and energy_change < 0)


def _correct_outliers(cells: Cells, nu: np.ndarray, tol: float, min_masses: np.ndarray) -> Cells:
    """Take Newton steps on only the heights around the few cells with the largest errors.

    Small cells at the boundary converge two or three steps after the others. A local step costs a
    fifth of a full one, since only the cells that it changes are integrated again.
    """
    if len(nu) < MIN_LOCAL_SITES:
        return cells
    typical_error = np.quantile(_compute_errors(cells, nu), TYPICAL_QUANTILE)
    if typical_error > MAX_TYPICAL_ERROR:
        return cells
    for _ in range(MAX_LOCAL_STEPS):
        errors = _compute_errors(cells, nu)
        # From the square root of tol, one full step converges.
        if errors.max() < max(OUTLIER_RATIO * typical_error, tol**0.5):
            break
        is_outlier = errors > max(typical_error, OUTLIER_FRACTION * min(errors.max(), 1))
        changes = np.minimum(nu - cells.masses, np.sqrt(cells.masses * nu))  # see _limit_growth
        direction = solve_locally(cells.hessian_edges, changes, is_outlier, LOCAL_RING_COUNT)
        trial = _search_line(cells, nu, direction, 1, MIN_LOCAL_STEP_LENGTH, min_masses)[0]
        if trial is None:
            break
        cells = trial
    return cells
