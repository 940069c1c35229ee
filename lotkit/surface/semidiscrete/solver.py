"""Optimal transport from a density on a planar mesh to weighted points (Ma et al., Algorithm 1).

Equation numbers are those of the paper.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ...runtime import limit_blas_threads
from ...validation import check_integer, check_interval, warn_unconverged
from ..mesh.planar import split_complex
from .initialization import STALL_ITERATIONS, STALL_STEP_LENGTH, initialize_cells
from .integration import Cells, Density
from .newton import Step, run_newton
from .problem import Source, Target

CONTINUATION_TOLERANCE = 0.5  # a residual from which Newton's method converges quickly
UNIFORM_DECAY = 0.25  # of the uniform fraction per stage; each solution initializes the next
MAX_STAGES = 24  # by then the uniform fraction is rounding error
EXIT_MASS_FRACTION = 1 / 8  # of its target, in each cell of the true density, ends continuation


@dataclass(frozen=True)
class SemidiscreteResult:
    """The optimal map, which sends cell ``i`` to point ``i`` (7).

    Attributes
    ----------
    cost, distance : float
        The squared Wasserstein distance (15) for unit mass, and its square root, which is in the
        length unit of the input.
    masses : (k,) array
        The mass of each cell (6). They sum to 1.
    centroids : (k, 2) array
        The center of mass of each cell.
    heights : (k,) array
        Cell ``i`` is where ``<x, points[i]> + heights[i]`` is largest (3).
    converged : bool
        Whether ``residual <= tol``.
    residual : float
        The largest relative error in the mass of a cell.
    n_iter : int
        The number of Newton steps on all the sites.
    history : list of Step
        ``residual``, ``length`` and ``heights``, initially and after each step; `power_cells`
        computes the cells from the heights. If Newton's method stalls, the solver restarts on
        mixtures of the density with less and less of a uniform one. Each restart is a step of
        length 0.
    """

    cost: float
    distance: float
    masses: np.ndarray = field(repr=False)
    centroids: np.ndarray = field(repr=False)
    heights: np.ndarray = field(repr=False)
    converged: bool
    residual: float
    n_iter: int
    history: list[Step] = field(repr=False)


def semidiscrete(
    vertices: ArrayLike,
    faces: ArrayLike,
    density: ArrayLike,
    points: ArrayLike,
    masses: ArrayLike,
    *,
    tol: float = 1e-4,
    max_iter: int = 500,
    heights: ArrayLike | None = None,
    name: str = "Semi-discrete transport",
) -> SemidiscreteResult:
    """Transport a density on a planar mesh to weighted points at the least squared distance.

    Finds the heights for which each cell of the power diagram (5) has its point's mass (8), by
    damped Newton steps on the convex energy (10). All integrals are exact.

    Parameters
    ----------
    vertices : (n, 2) array
        The coordinates of the mesh's vertices, in any length unit.
    faces : (m, 3) integer array
        The vertex indices of triangles that do not overlap. The mesh may be non-convex and have
        holes.
    density : (m,) array
        Mass per unit area on each face, normalized here to unit mass. Zeros are allowed if the
        other faces are connected through their edges.
    points : (k, 2) array
        The sites, anywhere in the plane, in the unit of ``vertices``. Sites that coincide, to a
        millionth of the extent of all sites, share one cell in proportion to their masses.
    masses : (k,) array
        The mass of each site, normalized here to sum to 1. A site with no mass (under 1e-12) gets
        an empty cell, and the centroid of the nearest site that has mass.
    tol : float, default=1e-4
        The largest error in a cell's mass at convergence, relative to its target (or to 1e-7, for
        smaller targets).
    max_iter : int, default=500
        The maximum number of Newton steps. If they do not suffice, a ``ConvergenceWarning`` is
        issued.
    heights : (k,) array, optional
        Initial heights, in squared length units, such as those of a similar problem. By default,
        or if they leave many cells empty, the solver computes its own.
    name : str, default="Semi-discrete transport"
        The name of this problem in the warning.

    Returns
    -------
    SemidiscreteResult

    Raises
    ------
    ValueError
        For malformed input, a disconnected support, or over 2 million vertices or sites.

    Examples
    --------
    >>> import lotkit
    >>> square = [[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 1, 2], [0, 2, 3]]
    >>> result = lotkit.semidiscrete(*square, [1, 1], [[0, 0.5], [1, 0.5]], [1, 3])
    >>> result.centroids.round(3).tolist()
    [[0.125, 0.5], [0.625, 0.5]]
    """
    source = Source(vertices, faces, density)
    return solve_transport(
        source, points, masses, tol=tol, max_iter=max_iter, heights=heights, name=name
    )


@limit_blas_threads()
def solve_transport(
    source: Source,
    points: ArrayLike,
    masses: ArrayLike,
    *,
    tol: float = 1e-4,
    max_iter: int = 500,
    heights: ArrayLike | None = None,
    name: str = "Semi-discrete transport",
) -> SemidiscreteResult:
    """Run `semidiscrete` on a ``Source(vertices, faces, density)``, which targets can share."""
    check_interval("tol", tol, 0, np.inf, "(]")
    check_integer("max_iter", max_iter, 0)
    # Algorithm 1: scale and translate the points, initialize h, and repeat Newton steps.
    target = Target(points, masses, source)
    initial_heights = None if heights is None else target.normalize_heights(heights)
    cells = initialize_cells(source.density, target.sites, target.masses, initial_heights)
    cells, steps = _run_with_restart(cells, target, tol, max_iter)
    result = _create_result(cells, target, steps, tol)  # the map (7) and its cost (15)
    if not result.converged:
        warn_unconverged(name, result.residual, result.n_iter)
    return result


def _run_with_restart(
    cells: Cells | None, target: Target, tol: float, max_iter: int
) -> tuple[Cells, list[Step]]:
    """Run Newton's method, and restart by continuation if it stalls or has no initial ``cells``."""
    density, nu, steps = target.source.density, target.masses, list[Step]()
    if cells:
        cells, steps = run_newton(
            cells, nu, tol, min(max_iter, STALL_ITERATIONS), STALL_STEP_LENGTH
        )
        if steps[-1].residual <= tol or _count_iterations(steps) == max_iter:
            return cells, steps
    if not cells or steps[-1].residual > CONTINUATION_TOLERANCE:
        remaining_iterations = max_iter - _count_iterations(steps)
        cells, new_steps = _solve_by_continuation(density, target.sites, nu, remaining_iterations)
        steps += new_steps
    cells, new_steps = run_newton(cells, nu, tol, max_iter - _count_iterations(steps))
    return cells, steps + new_steps


def _solve_by_continuation(
    density: Density, sites: np.ndarray, nu: np.ndarray, max_iter: int
) -> tuple[Cells, list[Step]]:
    """Solve approximately on mixtures of ``density`` with less and less of a uniform density.

    Cells cross a region of negligible density one per Newton step, but all at once in a mixture.
    """
    uniform, steps = density.mix_with_uniform(1), list[Step]()
    cells = initialize_cells(uniform, sites, nu)
    if not (cells := cells or initialize_cells(uniform, sites, nu, multiscale=False)):
        raise ValueError("points has entries too close for their cells to be resolved. Merge them.")
    for stage in range(1, MAX_STAGES + 1):
        remaining_iterations = max_iter - _count_iterations(steps)
        cells, new_steps = run_newton(cells, nu, CONTINUATION_TOLERANCE, remaining_iterations)
        steps += new_steps
        true_cells = Cells(density, cells.diagram)
        has_failed = steps[-1].residual > CONTINUATION_TOLERANCE
        if has_failed or (true_cells.masses > EXIT_MASS_FRACTION * nu).all():
            break
        cells = Cells(density.mix_with_uniform(UNIFORM_DECAY**stage), cells.diagram)
    return true_cells, steps


def _count_iterations(steps: list[Step]) -> int:
    return sum(step.length > 0 for step in steps)


def _create_result(
    cells: Cells, target: Target, steps: list[Step], tol: float
) -> SemidiscreteResult:
    """Convert the solution to the caller's points and units, and compute its cost (15)."""
    source, indices, centroids = target.source, target.site_indices, cells.compute_centroids()
    history = [step._replace(heights=target.denormalize_heights(step.heights)) for step in steps]
    residual, heights = history[-1].residual, history[-1].heights

    # By the parallel axis theorem, (15) is the variance within the cells plus the cost of moving
    # their centroids.
    variance = source.density.variance - cells.masses @ abs(centroids - source.density.mean) ** 2
    masses = cells.masses.clip(0)[indices] * target.fractions
    centroids = source.center + source.radius * centroids[indices]
    cost = source.radius**2 * variance + masses @ abs(centroids - target.points) ** 2
    if residual <= tol:
        # The dual objective adds this term, which makes the error second order in the residual.
        potentials = abs(target.points) ** 2 + 2 * heights
        deficits = (target.masses - cells.masses)[indices] * target.fractions
        cost += (potentials - potentials @ masses) @ deficits
    cost = max(float(cost), 0.0)
    return SemidiscreteResult(
        cost=cost,
        distance=cost**0.5,
        masses=masses,
        centroids=split_complex(centroids),
        heights=heights,
        converged=residual <= tol,
        residual=residual,
        n_iter=_count_iterations(steps),
        history=history,
    )
