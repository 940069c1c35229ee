"""Convex interpolation of the heights of a solved problem, to initialize one with more sites.

Minus the height is a convex function psi of the site, whose gradient is the position of the cell.
Each coarse site gives a tangent plane of psi. Their maximum is convex, but would put all the cells
of a cluster at one position. Their *soft* maximum, the root of

    sum_k exp((plane_k(y) - psi(y)) / temperature_k) = 1,

is strictly convex, so no cell is empty. A polynomial fit is not, where the density has a peak.
Points are complex numbers.
"""

import numpy as np
from scipy.sparse import csr_array

from .integration import Cells

CALIBRATION_STEPS, ROOT_STEPS = 3, 4  # more do not reduce the number of Newton steps
MIN_EXPONENT = -80  # avoids subnormal numbers in single precision, which are slow


def interpolate_heights(
    cells: Cells, temperatures: np.ndarray, points: np.ndarray, clusters: np.ndarray
) -> np.ndarray:
    """Return a height for each of ``points``, which lie near the sites ``clusters`` of ``cells``.

    With ``temperatures`` near `Cells.compute_margins`, a plane's weight reaches its neighbors.
    """
    (i, j, _), indices = cells.hessian_edges, np.arange(len(temperatures))
    pairs = np.concatenate([i, j, indices]), np.concatenate([j, i, indices])
    one_ring = csr_array((np.ones(len(pairs[0]), bool), pairs))
    two_ring = one_ring @ one_ring  # the planes of more distant cells have negligible weight
    sites, slopes = cells.diagram.sites[indices], cells.compute_centroids().conj()
    intercepts = -cells.heights - (slopes * sites).real

    def evaluate_planes(graph: csr_array, y: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each row's start and length, then each column k and plane k at ``y[row]``."""
        counts, k = np.diff(graph.indptr), graph.indices.astype(np.intp)
        return graph.indptr[:-1], counts, k, intercepts[k] + (slopes[k] * y.repeat(counts)).real

    # 1. Shift the planes until their soft maximum matches the coarse heights.
    starts, counts, k, planes = evaluate_planes(two_ring, sites)
    terms = np.exp((planes + cells.heights.repeat(counts)) / temperatures[k])
    weights = np.ones(len(sites))
    for _ in range(CALIBRATION_STEPS):
        weights /= np.add.reduceat(terms * weights[k], starts)
    intercepts += temperatures * np.log(weights)

    # 2. Find the highest plane at each point: where cells are thin, not that of the nearest site.
    starts, counts, k, planes = evaluate_planes(one_ring[clusters], points)
    is_highest = planes == np.maximum.reduceat(planes, starts).repeat(counts)
    highest = np.maximum.reduceat(k * is_highest, starts)

    # 3. Find the root by Newton's method on the logarithm of the sum, from the hard maximum.
    starts, counts, k, planes = evaluate_planes(two_ring[highest], points)
    maxima, rates = np.maximum.reduceat(planes, starts), (1 / temperatures).astype(np.float32)[k]
    # Relative to the maximum, single precision suffices, and its exponential is four times as fast.
    gaps, excess = (planes - maxima.repeat(counts)).astype(np.float32), np.zeros(len(points), "f4")
    for _ in range(ROOT_STEPS):
        terms = np.exp(np.maximum((gaps - excess.repeat(counts)) * rates, MIN_EXPONENT))
        sums = np.add.reduceat(terms, starts)
        excess += np.log(sums) * sums / np.add.reduceat(terms * rates, starts)
    return -(maxima + excess)
