"""Open a closed surface into a disk, along a geodesic between its two ends (Ma et al., 5)."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from .mesh import Surface, cotangent_laplacian, planar_sides
from .mesh.coarsening import coarsen_mesh, prolong_values
from .mesh.editing import EditableMesh
from .mesh.factorization import factorize_symmetric
from .mesh.geodesic import compute_geodesic
from .mesh.operators import compute_vector_areas
from .mesh.topology import find_twins, get_half_edges, get_previous_half_edges

# A crossing within this fraction of an edge from a vertex snaps to the vertex, to avoid a sliver.
SNAP_TOLERANCE = 0.05
# The barycentric coordinates at which an end may be inserted: none is near an edge of its face.
CANDIDATE_WEIGHTS = np.array([(i, j, 6 - i - j) for i in range(1, 5) for j in range(1, 6 - i)]) / 6
LANCZOS_VECTOR_COUNT, LANCZOS_TOLERANCE = 10, 1e-8


def slowest_mode(surface: Surface) -> NDArray:
    """Compute the first non-constant Laplace-Beltrami eigenfunction of a closed surface.

    Parameters
    ----------
    surface : Surface
        A closed, connected surface with outward normals.

    Returns
    -------
    array of shape (n,)
        The value at each vertex, with zero mean and unit variance by area. The extrema are the two
        ends of the surface, and the thick end is positive.
    """
    mass = surface.vertex_areas
    mass /= mass.sum()
    stiffness = cotangent_laplacian(surface.faces, planar_sides(surface.vertices, surface.faces))
    solve, root_mass = factorize_symmetric(stiffness + sparse.diags_array(mass)), np.sqrt(mass)

    def apply_inverse(x: NDArray) -> NDArray:  # shift-invert, with the constant mode deflated
        return root_mass * solve(root_mass * (x - root_mass * (root_mass @ x)))

    initial = np.random.default_rng(0).standard_normal(len(mass))
    operator = LinearOperator(stiffness.shape, apply_inverse, dtype=float)
    vector_count = min(LANCZOS_VECTOR_COUNT, len(mass))
    _, eigenvectors = eigsh(operator, 1, v0=initial, ncv=vector_count, tol=LANCZOS_TOLERANCE)
    mode = eigenvectors[:, 0] / root_mass

    # The centroid of the volume is nearer to the thick end than the centroid of the area.
    centred = surface.vertices - mass @ surface.vertices
    face_centroids = centred.take(surface.faces.T, axis=0).mean(axis=0)
    volumes = np.einsum("ij,ij->i", face_centroids, compute_vector_areas(centred, surface.faces))
    return mode if (volumes @ face_centroids) @ ((mass * mode) @ centred) > 0 else -mode


def find_ends(mesh: EditableMesh, first: int | None = None) -> list[int]:
    """Return the thick and the thin end of a closed mesh, or ``first`` and the end opposite it."""
    surface = Surface(mesh.vertices, mesh.faces)
    coarse, labels = coarsen_mesh(surface)
    mode, areas = prolong_values(slowest_mode(coarse), labels, mesh.faces), surface.vertex_areas
    if first is None:
        return [_locate_maximum(mesh, mode, areas), _locate_maximum(mesh, -mode, areas)]
    return [first, _locate_maximum(mesh, -mode if mode[first] > 0 else mode, areas)]


def _locate_maximum(mesh: EditableMesh, values: NDArray, areas: NDArray) -> int:
    """Return a vertex at the maximum of smooth ``values``, inserted in a face if necessary.

    The maximum over the existing vertices would move by half an edge after remeshing.
    """
    argmax = int(values.argmax())
    one_ring = np.unique(mesh.faces[np.flatnonzero(mesh.faces == argmax) // 3])
    one_ring = one_ring[one_ring < len(values)]  # excludes the other end, if it was inserted here
    threshold = np.delete(values, one_ring).max(initial=0)
    weights = areas[one_ring] * np.maximum(values[one_ring] - threshold, 0)
    if not weights.any():
        return argmax
    centroid = weights @ mesh.vertices[one_ring] / weights.sum()
    return insert_nearest_vertex(mesh, mesh.vertices, centroid, argmax)[0]


def insert_nearest_vertex(
    mesh: EditableMesh, points: NDArray, target: NDArray, vertex: int
) -> tuple[int, NDArray]:
    """Insert the point nearest to `target` in the faces around `vertex`, unless `vertex` is nearer.

    `points` has a row of coordinates per vertex, in the space of `target`. Returns the index of the
    nearest vertex, and `points` with a row for any inserted one.
    """
    fan = np.flatnonzero(mesh.faces == vertex) // 3
    candidates = CANDIDATE_WEIGHTS @ points[mesh.faces[fan]]
    distances = np.linalg.norm(candidates - target, axis=2)
    if np.linalg.norm(points[vertex] - target) <= distances.min():
        return vertex, points
    face, candidate = np.unravel_index(distances.argmin(), distances.shape)
    inserted = mesh.add_fan(mesh.faces[fan[face]], CANDIDATE_WEIGHTS[candidate])
    mesh.faces = np.delete(mesh.faces, fan[face], axis=0)
    return inserted, np.vstack([points, candidates[face, candidate]])


def insert_path(mesh: EditableMesh, waypoints: list[int]) -> NDArray:
    """Join ``waypoints`` by edges or else by inserted geodesics, and return the path's vertices."""
    if len(set(waypoints)) < len(waypoints):
        raise mesh.error("the ends or the path of the cut repeat a vertex; give each once")
    path, existing_edges = waypoints[:1], _get_outgoing_half_edges(mesh, waypoints)
    for start, end in pairwise(waypoints):
        if (start, end) not in existing_edges:
            path += _insert_geodesic(mesh, start, end)
        path.append(end)
    is_simple = len(set(path)) == len(path)
    if not (is_simple and set(pairwise(path)) <= _get_outgoing_half_edges(mesh, path).keys()):
        raise mesh.error("the path of the cut intersects itself; give one that does not")
    if len(path) == 2:  # `cut_mesh` duplicates interior vertices of the path, so it needs one
        path.insert(1, mesh.split_edges(np.array([path]), np.array([0.5])).item())
    return np.array(path)


def _insert_geodesic(mesh: EditableMesh, start: int, end: int) -> list[int]:
    """Split the edges that a geodesic crosses, and return its vertices, excluding the ends."""
    edges, fractions = compute_geodesic(Surface(mesh.vertices, mesh.faces), start, end)
    crossings = np.where(fractions < 0.5, *edges.T)
    needs_split = (fractions > SNAP_TOLERANCE) & (fractions < 1 - SNAP_TOLERANCE)
    crossings[needs_split] = mesh.split_edges(edges[needs_split], fractions[needs_split])
    path: list[int] = []
    for vertex in crossings.tolist():
        if vertex in path:  # Several crossings snapped to this vertex: erase the loop between them.
            del path[path.index(vertex) :]
        path.append(vertex)
    return path


def cut_mesh(mesh: EditableMesh, path: NDArray) -> None:
    """Cut a mesh along a path of edges. The faces on its right get copies of its vertices."""
    twins, (tails, heads) = find_twins(mesh.faces), get_half_edges(mesh.faces)
    outgoing = _get_outgoing_half_edges(mesh, path.tolist())
    next_outgoing = twins[get_previous_half_edges(np.arange(len(twins)))]
    corners, copies = tails.copy(), mesh.add_vertices(path[1:-1, None], 1)
    for predecessor, vertex, successor, copy in zip(path, path[1:], path[2:], copies, strict=False):
        half_edge = outgoing[vertex, predecessor]
        while heads[half_edge] != successor:  # counterclockwise around the vertex
            corners[half_edge] = copy
            half_edge = next_outgoing.item(half_edge)
    mesh.faces = corners.reshape(-1, 3)


def _get_outgoing_half_edges(mesh: EditableMesh, vertices: list[int]) -> dict[tuple, int]:
    """Return the half-edges whose tail is in ``vertices``, keyed by (tail, head)."""
    tails, heads = get_half_edges(mesh.faces)
    outgoing = np.flatnonzero(np.isin(tails, vertices)).tolist()
    return {(tails.item(h), heads.item(h)): h for h in outgoing}
