"""Linear systems with the Hessian (13), which is the Laplacian of the graph of adjacent cells.

Its factorization takes 30 times as long for 10 times the sites. So large systems use conjugate
gradients with algebraic multigrid (smoothed aggregation), whose cost is linear in their size.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import LinearOperator, cg

from ...v_cycle import Solver, create_v_cycle
from ..mesh.factorization import factorize_symmetric

MAX_DIRECT_SIZE = 3000  # nodes; up to here, factorization is faster than multigrid
AGGREGATE_SIZE = 8  # nodes per node of the next coarser level
JACOBI_DAMPING = 0.7  # about 2 / 3, which best damps the upper half of the spectrum
CG_TOLERANCE = 1e-3  # relative; a Newton direction needs no more
CG_MAX_ITERATIONS = (20, 200)  # with the previous system's coarse levels, then with new ones
# These keep the matrix positive definite if a region of negligible density disconnects the graph.
RELATIVE_SHIFT, ABSOLUTE_SHIFT = 1e-13, 1e-100
LOCAL_SHIFT = 1e-5  # relative; bounds a local solution that has no fixed node beside it
MIN_EDGE_WEIGHT = 1e-30  # keeps the path lengths of the aggregation finite

type WeightedEdges = tuple[np.ndarray, np.ndarray, np.ndarray]


class LaplacianSolver:
    """A solver for a sequence of similar Laplacians, whose nodes are in the order of a k-d tree."""

    def __init__(self) -> None:
        self._coarse_correction: Solver | None = None

    def solve(self, edges: WeightedEdges, rhs: np.ndarray) -> np.ndarray:
        """Solve with the Laplacian of ``edges`` to `CG_TOLERANCE`. ``rhs`` must sum to zero."""
        diagonal = compute_degrees(edges, len(rhs)) * (1 + RELATIVE_SHIFT) + ABSOLUTE_SHIFT
        diagonal[diagonal.argmax()] *= 2  # removes the null space of constant solutions
        matrix = _build_matrix(edges, diagonal)
        if len(rhs) <= MAX_DIRECT_SIZE:
            return _create_solver(matrix)(rhs)
        x = np.zeros_like(rhs)
        for max_iter in CG_MAX_ITERATIONS:
            self._coarse_correction = self._coarse_correction or _create_coarse_correction(matrix)
            v_cycle = _create_graph_v_cycle(matrix, self._coarse_correction)
            preconditioner = LinearOperator(matrix.shape, v_cycle, dtype=float)
            x, status = cg(matrix, rhs, x, rtol=CG_TOLERANCE, maxiter=max_iter, M=preconditioner)
            if status == 0:
                break
            self._coarse_correction = None
        return x


def solve_locally(
    edges: WeightedEdges, rhs: np.ndarray, mask: np.ndarray, ring_count: int
) -> np.ndarray:
    """Solve only at the nodes within ``ring_count`` edges of ``mask``, with zero at the others."""
    (i, j, weights), is_free = edges, mask.copy()
    for _ in range(ring_count):
        (incident,) = (is_free[i] | is_free[j]).nonzero()
        is_free[i[incident]] = is_free[j[incident]] = True
    (inner,), ranks = (is_free[i] & is_free[j]).nonzero(), is_free.cumsum() - 1
    diagonal = compute_degrees(edges, len(rhs))[is_free] * (1 + LOCAL_SHIFT) + ABSOLUTE_SHIFT
    matrix = _build_matrix((ranks[i[inner]], ranks[j[inner]], weights[inner]), diagonal)
    x = np.zeros_like(rhs)
    x[is_free] = factorize_symmetric(matrix)(rhs[is_free])
    return x


def compute_degrees(edges: WeightedEdges, node_count: int) -> np.ndarray:
    """Return the sum of the weights at each node, which is the diagonal of the Laplacian."""
    i, j, weights = edges
    return np.bincount(i, weights, node_count) + np.bincount(j, weights, node_count)


def _build_matrix(edges: WeightedEdges, diagonal: np.ndarray) -> csr_array:
    """Return the Laplacian of distinct ``edges``, with ``diagonal`` in place of its own."""
    (i, j, weights), size, nodes = edges, len(diagonal), np.arange(len(diagonal))
    indices = [np.concatenate(parts, dtype=np.int32) for parts in ([i, nodes, j], [j, nodes, i])]
    matrix = coo_array((np.concatenate([-weights, diagonal, -weights]), indices), (size, size))
    matrix.has_canonical_format = True  # skips the search for duplicates, which sorts each row
    return matrix.tocsr()


def _create_solver(matrix: csr_array) -> Solver:
    """Return a direct solver for a small ``matrix``, or one V-cycle for a large one."""
    if matrix.shape[0] <= MAX_DIRECT_SIZE:
        return factorize_symmetric(matrix)
    return _create_graph_v_cycle(matrix, _create_coarse_correction(matrix))


def _create_graph_v_cycle(matrix: csr_array, coarse_correction: Solver) -> Solver:
    return create_v_cycle(
        lambda rhs, x: rhs - matrix @ x, matrix.diagonal(), [JACOBI_DAMPING], coarse_correction
    )


def _create_coarse_correction(matrix: csr_array) -> Solver:
    """Return a solver for one value per aggregate of strongly connected nodes."""
    size, lengths = matrix.shape[0], matrix.copy()
    lengths.data = np.maximum(-matrix.data, MIN_EDGE_WEIGHT) ** -0.5
    seeds = np.arange(0, size, AGGREGATE_SIZE)
    nearest_seeds = dijkstra(lengths, indices=seeds, min_only=True, return_predecessors=True)[2]
    aggregates = nearest_seeds.clip(0) // AGGREGATE_SIZE
    indicators = csr_array((np.ones(size), aggregates, np.arange(size + 1, dtype=np.int32)))
    # One Jacobi sweep smooths the indicator functions of the aggregates.
    jacobi_step = matrix @ indicators
    jacobi_step.data *= np.repeat(JACOBI_DAMPING / matrix.diagonal(), np.diff(jacobi_step.indptr))
    prolongation = indicators - jacobi_step
    restriction = prolongation.T.tocsr()
    solve_coarse = _create_solver(restriction @ (matrix @ prolongation))
    return lambda residual: prolongation @ solve_coarse(restriction @ residual)
