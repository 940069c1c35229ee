"""Section 3 of Kolouri et al. (2016): the Knothe map, and Haker's flow that removes its curl."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dstn, idstn

from .density import normalize_pair
from .grid import accumulate_rows, interpolate_rows, sum_products
from .result import Transport
from .warp import compute_derivative, push_forward

MIN_DENSITY = 1e-6  # relative to the mean; the flow divides by the density
MIN_CURL = 1e-9  # pixels; rounding error, which is all the curl between identical images
STEP_GROWTH = 1.5  # lets the step length recover after backtracking
MAX_BACKTRACKS = 20  # a step a million times shorter than proposed means that the flow has stalled
ARMIJO_FRACTION = 0.25  # of the decrease that (16) predicts; rejects steps that overshoot
MAX_MISPLACED_MASS = 0.05  # steps on a grid preserve mass only approximately


def knothe_map(source: ArrayLike, target: ArrayLike) -> np.ndarray:
    """Compute the Knothe-Rosenblatt rearrangement, equations (8) and (9).

    Whole columns move horizontally until the column sums agree, and then each is rearranged.

    Parameters
    ----------
    source, target : (H, W) arrays
        Positive masses, in any unit.

    Returns
    -------
    (2, H, W) array
        The (row, column) to which each source pixel goes.

    Examples
    --------
    >>> from lotkit.image.haker import knothe_map
    >>> knothe_map([[3, 1], [3, 1]], [[1, 1], [1, 1]])[1]
    array([[0.25, 1.25],
           [0.25, 1.25]])
    """
    source, target = (image.T for image in normalize_pair(source, target))
    if min(source.min(), target.min()) < MIN_DENSITY / source.size:
        raise ValueError(
            "source and target must be positive in every pixel for the Knothe map and the Haker "
            'flow. Add a floor with lotkit.as_density, or use method="fast".'
        )
    edges = np.arange(len(source) + 1) - 0.5
    column_edges = _map_row_edges(source.sum(axis=1)[None], target.sum(axis=1)[None])  # (8)
    cdf = accumulate_rows(target.T)
    resampled_target = np.diff(interpolate_rows(column_edges, np.tile(edges, (len(cdf), 1)), cdf)).T
    row_edges = _map_row_edges(source, resampled_target)  # (9)
    return np.stack(np.broadcast_arrays(_average_pairs(row_edges).T, _average_pairs(column_edges)))


def solve(source: np.ndarray, target: np.ndarray, tol: float, max_iter: int) -> Transport:
    """Compute the transport between two smooth, positive images of mean 1.

    The residual, ``"curl"`` in the history, is the root mean square of the displacement's
    divergence-free component. A map that misplaces over `MAX_MISPLACED_MASS` is not converged.
    """
    identity = np.indices(source.shape)

    def compute_cost(map: np.ndarray) -> float:
        return sum_products(source, ((map - identity) ** 2).sum(axis=0)) / source.size  # (13)

    map, step = knothe_map(source, target), np.inf  # (8), (9)
    costs, curls = [compute_cost(map)], []
    while True:
        chi = _project_divergence_free(map - identity)  # (17), (19)
        curls.append(float(np.sqrt((chi**2).sum(axis=0).mean())))
        converged = curls[-1] <= max(tol * costs[-1] ** 0.5, MIN_CURL)
        if converged or len(costs) > max_iter:
            break
        velocity = chi / source  # (11)
        decrease_rate = 2 * curls[-1] ** 2  # (16)
        max_step = min(STEP_GROWTH * step, 1 / np.abs(velocity).max())  # at most one pixel
        for step in max_step / 2.0 ** np.arange(MAX_BACKTRACKS):  # Armijo backtracking
            trial_map = _advect_map(map, step * velocity)  # (20)
            trial_cost = compute_cost(trial_map)
            if trial_cost < costs[-1] - ARMIJO_FRACTION * step * decrease_rate:
                break
        else:
            break
        map = trial_map
        costs.append(trial_cost)
    misplaced_mass = np.abs(push_forward(source, map) - target).mean() / 2
    converged &= bool(misplaced_mass < MAX_MISPLACED_MASS)
    history = {"cost": np.array(costs), "curl": np.array(curls)}
    return Transport(map, costs[-1], converged, curls[-1], len(costs) - 1, history)


def _map_row_edges(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return where each pixel edge goes under the monotone transport within its row."""
    source_cdf, target_cdf = accumulate_rows(source), accumulate_rows(target)
    edges = np.arange(target_cdf.shape[1]) - 0.5
    return interpolate_rows(source_cdf / source_cdf[:, -1:], target_cdf / target_cdf[:, -1:], edges)


def _average_pairs(rows: np.ndarray) -> np.ndarray:
    """Return the means of horizontally adjacent values: (H, W + 1) to (H, W)."""
    return (rows[:, 1:] + rows[:, :-1]) / 2


def _project_divergence_free(field: np.ndarray) -> np.ndarray:
    """Return the component of a (2, H, W) ``field`` with no divergence and no boundary flux.

    It is the rotated gradient of a stream function ``psi`` on the pixel corners, which is zero on
    the boundary and has the curl of ``field`` as its Laplacian. A sine transform solves for it.
    """
    down, right = field
    curl = np.diff(_average_pairs(right), axis=0) - np.diff(_average_pairs(down.T).T, axis=1)
    eigenvalues = [2 - 2 * np.cos(np.pi * np.arange(1, size) / size) for size in down.shape]
    psi = np.pad(idstn(dstn(curl, type=1) / np.add.outer(*eigenvalues), type=1), 1)
    return np.stack([np.diff(_average_pairs(psi.T).T), -np.diff(_average_pairs(psi), axis=0)])


def _advect_map(map: np.ndarray, displacement: np.ndarray) -> np.ndarray:
    """Advect ``map`` by ``displacement``, with a third-order Taylor series in time.

    Equation (20) is the first order alone, which amplifies high frequencies until the descent
    stalls. The third order damps them.
    """
    advected = map
    for order in (3, 2, 1):
        derivative = np.array(compute_derivative(advected))
        advected = map - (derivative * displacement).sum(axis=1) / order
    return advected
