"""Initial heights for Newton's method, for which no cell is empty.

Algorithm 1 starts from h = 0, which gives cells only to the sites on the convex hull. Here a small
problem starts from its Voronoi diagram, and a large one from the solution for clusters of sites.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from ..mesh.planar import split_complex
from .integration import MASS_TOLERANCE, Cells, Density
from .interpolation import interpolate_heights
from .linear_solver import compute_degrees
from .newton import run_newton
from .power_diagram import PowerDiagram
from .restoration import restore_empty_cells

MAX_VORONOI_SITES = 250  # with more sites, solving a coarser problem first is faster
CLUSTER_SIZE = 5  # sites per site of the next coarser problem; 8 does not resolve density peaks
COARSE_TOLERANCE = 0.5  # the interpolation error is no smaller
# A run of Newton's method that needs more steps, or shorter ones, has stalled.
STALL_ITERATIONS, STALL_STEP_LENGTH = 30, 2**-6
MAX_INITIAL_RESTORATIONS = 20  # more than in a line search, since the next candidate is worse

# Candidates shrink the diagram about the center of mass, which keeps its cells in the support.
VORONOI_SCALES = (0.9, 0.6, 0.3)
# (temperature per margin, weight of the Voronoi heights in a mix, scale, minimum fraction of the
# target mass). A lower temperature gives less even cells, but is more reliably convex.
COARSE_CANDIDATES = [(1.2, 0, 1, 1e-3), (0.6, 0, 1, 1e-6), (0.6, 0.1, 0.99, 0), (0.6, 0.5, 0.95, 0)]
COARSE_MARGIN_FACTOR = 0.1  # larger margins would hide the neighbors of a restored cell
WARM_MASS_FRACTION, WARM_MARGIN_FACTOR = 0.01, 0.25  # change the caller's heights little

# Heights, the scale of their diagram, the minimum fraction of the target mass, and the margins for
# restoring empty cells, relative to those of the Voronoi diagram.
type Candidate = tuple[np.ndarray, float, float, np.ndarray | float]


def initialize_cells(
    density: Density,
    sites: np.ndarray,
    nu: np.ndarray,
    initial_heights: np.ndarray | None = None,
    multiscale: bool = True,
) -> Cells | None:
    """Return the cells of the first candidate heights that leave none empty, or None."""
    voronoi_heights = -(abs(sites) ** 2) / 2
    build_voronoi = partial(PowerDiagram.from_hull, sites, voronoi_heights)
    if initial_heights is not None:
        candidate = initial_heights, 1, WARM_MASS_FRACTION, WARM_MARGIN_FACTOR
        if cells := _try_candidates(density, build_voronoi(), nu, [candidate]):
            return cells
    if len(sites) <= MAX_VORONOI_SITES or not multiscale:
        candidates = [(voronoi_heights, scale, 0, 1) for scale in VORONOI_SCALES]
        return _try_candidates(density, build_voronoi(), nu, candidates)
    with ThreadPoolExecutor(1) as executor:  # Qhull releases the GIL, so the two run in parallel
        voronoi = executor.submit(build_voronoi)
        coarse_solution = _solve_coarse_problem(density, sites, nu)
    if not coarse_solution:
        return None
    interpolated = _interpolate_candidates(*coarse_solution, sites, voronoi_heights)
    return _try_candidates(density, voronoi.result(), nu, interpolated)


def _try_candidates(
    density: Density, voronoi: PowerDiagram, nu: np.ndarray, candidates: Iterable[Candidate]
) -> Cells | None:
    """Return the cells of the first of ``candidates`` whose empty cells can be restored."""
    sites, margins = voronoi.sites[: len(nu)], _compute_voronoi_margins(voronoi)
    if not margins.all():
        return None
    for heights, scale, mass_fraction, margin_factors in candidates:
        heights = scale * heights - (1 - scale) * (np.conj(density.mean) * sites).real
        min_masses, increments = (
            mass_fraction * nu + MASS_TOLERANCE,
            scale * margin_factors * margins,
        )
        if cells := restore_empty_cells(
            density, voronoi, heights, min_masses, increments, max_iter=MAX_INITIAL_RESTORATIONS
        ):
            return cells
    return None


def _interpolate_candidates(
    coarse: Cells,
    margins: np.ndarray,
    clusters: np.ndarray,
    sites: np.ndarray,
    voronoi_heights: np.ndarray,
) -> Iterator[Candidate]:
    """Yield the `COARSE_CANDIDATES` for ``sites``, given the result of `_solve_coarse_problem`."""
    margin_factors = COARSE_MARGIN_FACTOR * margins / _compute_voronoi_margins(coarse.diagram)
    for temperature, weight, scale, mass_fraction in COARSE_CANDIDATES:
        heights = interpolate_heights(coarse, temperature * margins, sites, clusters)
        heights += weight * (voronoi_heights - heights)
        yield heights, scale, mass_fraction, margin_factors[clusters]


def _compute_voronoi_margins(diagram: PowerDiagram) -> np.ndarray:
    """Estimate the increase of each height that doubles its Voronoi cell; 0 for a hidden site."""
    (_, i, j), size = diagram.find_interior_edges(), len(diagram.sites)
    weights = abs(diagram.sites[i] - diagram.sites[j]) ** -2.0
    totals = compute_degrees((i, j, weights), size)[: diagram.site_count]
    return 1.5 / np.where(totals > 0, totals, np.inf)  # exact to first order for a hexagon


def _solve_coarse_problem(
    density: Density, sites: np.ndarray, nu: np.ndarray
) -> tuple[Cells, np.ndarray, np.ndarray] | None:
    """Solve for clusters of sites, or return None if Newton's method stalls.

    Return the cells of the clusters, their margins, and the cluster of each site.
    """
    seeds = sites[CLUSTER_SIZE // 2 :: CLUSTER_SIZE]
    clusters = KDTree(split_complex(seeds)).query(split_complex(sites))[1]
    coarse_nu, x, y = (np.bincount(clusters, nu * factor) for factor in (1, sites.real, sites.imag))
    coarse_sites = (x + 1j * y) / coarse_nu
    if not (cells := initialize_cells(density, coarse_sites, coarse_nu)):
        return None
    cells, steps = run_newton(
        cells, coarse_nu, COARSE_TOLERANCE, STALL_ITERATIONS, STALL_STEP_LENGTH
    )
    if steps[-1].residual > COARSE_TOLERANCE:
        return None
    return cells, cells.compute_margins(coarse_nu), clusters
