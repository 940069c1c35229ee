"""Geodesics that run straight across the triangles of a closed mesh.

A shortest path along edges depends on the triangulation. Here a path is a *strip* of triangles,
listed by the half-edges through which it leaves them. The strip is unfolded into the plane, the
funnel algorithm finds the shortest path inside it, and the strip is rerouted around each vertex at
which that path bends, until the path is locally shortest.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from .coarsening import coarsen_mesh, prolong_values
from .factorization import factorize_symmetric
from .operators import (
    TINY,
    compute_corner_angles,
    cotangent_laplacian,
    planar_sides,
)
from .planar import compute_cross_product
from .surface import Surface
from .topology import find_twins, get_half_edges, get_next_half_edges, get_previous_half_edges

ANGLE_TOLERANCE = 1e-9  # radians
LENGTH_TOLERANCE = 1e-12  # relative
# The squared diffusion length is the area divided by this, or by the vertex count if that is less.
DIFFUSION_RESOLUTION = 1000
# An edge's cost grows as exp(DETOUR_PENALTY * detour) at each end, capped to prevent overflow.
DETOUR_PENALTY, MAX_EXPONENT = 3, 200


def compute_geodesic(surface: Surface, start: int, end: int) -> tuple[NDArray, NDArray]:
    """Find a geodesic between two vertices: on all but the coarsest meshes, nearly the shortest.

    Returns the (k, 2) edges that it crosses, and the fraction of each edge at which it does so.
    """
    twins, sides = find_twins(surface.faces), planar_sides(surface.vertices, surface.faces)
    tails, heads = get_half_edges(surface.faces)
    angle_excess = np.bincount(tails, compute_corner_angles(sides).ravel()) - 2 * np.pi
    strip, previous_length = _find_initial_strip(surface, twins, sides, start, end), np.inf
    while True:
        # 1. Trim the strip to the part between the faces of start and of end.
        edges = np.column_stack([tails[strip], heads[strip]])
        first = np.flatnonzero((edges == start).any(axis=1)).max(initial=-1) + 1
        last = np.flatnonzero((edges == end).any(axis=1)).min(initial=len(strip))
        strip, edges = strip[first:last], edges[first:last]
        if not len(strip):
            return edges, np.zeros(0)
        # 2. Find the shortest path inside the strip.
        right, left, points, on_left = _unfold_strip(strip, twins, sides.ravel())
        path = _run_funnel_algorithm(points.tolist(), on_left.tolist())
        segments = np.diff(points[path])
        bend_indices, bend_sides = np.maximum(path[1:-1] - 2, 0), on_left[path[1:-1]].astype(int)
        # 3. The other side of a bend is shorter, unless its vertex is a sufficiently deep saddle.
        bend_angles, length = abs(np.angle(segments[1:] / segments[:-1])), abs(segments).sum()
        can_shorten = angle_excess[edges[bend_indices, bend_sides]] < bend_angles - ANGLE_TOLERANCE
        if not can_shorten.any() or length > previous_length * (1 - LENGTH_TOLERANCE):
            break
        previous_length = length
        strip = _reroute_strip(strip, twins, bend_indices[can_shorten], bend_sides[can_shorten])
    # 4. Intersect each edge of the strip with the segment that crosses it.
    segment_indices = np.searchsorted(bend_indices, np.arange(len(strip)), side="right")
    directions = segments[segment_indices]
    offsets = compute_cross_product(directions, points[path[segment_indices]] - right)
    widths = compute_cross_product(directions, left - right)
    min_widths = LENGTH_TOLERANCE * abs(directions) ** 2
    return edges, np.clip(offsets / np.maximum(widths, min_widths), 0, 1)


def find_cheapest_strip(
    faces: NDArray, twins: NDArray, costs: NDArray, start: int, end: int
) -> NDArray:
    """Find the strip from vertex ``start`` to ``end`` with the least sum of half-edge ``costs``."""
    neighbours = twins.reshape(-1, 3) // 3
    graph = sparse.csr_array((costs, neighbours.ravel(), 3 * np.arange(len(faces) + 1)))
    sources, targets = (np.flatnonzero(faces == vertex) // 3 for vertex in (start, end))
    distances, parents, _ = dijkstra(
        graph, indices=targets, min_only=True, return_predecessors=True
    )
    face_path = [sources[distances[sources].argmin()]]
    while parents[face_path[-1]] >= 0:
        face_path.append(parents[face_path[-1]])
    path = np.array(face_path)
    return 3 * path[:-1] + (neighbours[path[:-1]] == path[1:, None]).argmax(axis=1)


def _find_initial_strip(
    surface: Surface, twins: NDArray, sides: NDArray, start: int, end: int
) -> NDArray:
    """Find a strip near the shortest path.

    With lengths as costs, Dijkstra's algorithm is biased by the directions of the edges, and often
    passes a ridge on the longer side. An exponential penalty on detours removes that bias.
    """
    faces, detours = surface.faces, _estimate_detours(surface, start, end)
    penalties = np.exp(np.minimum(DETOUR_PENALTY * detours, MAX_EXPONENT))
    costs = (abs(sides) * penalties[faces] * penalties[faces[:, [1, 2, 0]]]).ravel()
    return find_cheapest_strip(faces, twins, costs, start, end)


def _estimate_detours(surface: Surface, start: int, end: int) -> NDArray:
    """Estimate ``d(start, v) + d(v, end) - d(start, end)`` at each vertex, in diffusion lengths.

    The heat from a point decays as exp(-distance / diffusion length) in every direction (Varadhan),
    so the product of the heat from both ends is greatest along the shortest path.
    """
    coarse, labels = coarsen_mesh(surface)
    stiffness = cotangent_laplacian(coarse.faces, planar_sides(coarse.vertices, coarse.faces))
    areas = coarse.vertex_areas
    time_step = areas.sum() / min(DIFFUSION_RESOLUTION, len(areas))
    sources = 1.0 * np.equal.outer(np.arange(len(areas)), labels[[start, end]])
    heat = factorize_symmetric(stiffness + sparse.diags_array(areas / time_step))(sources)
    distance_sums = prolong_values(-np.log(abs(heat) + TINY).sum(axis=1), labels, surface.faces)
    return distance_sums - distance_sums.min()


def _unfold_strip(strip: NDArray, twins: NDArray, sides: NDArray) -> tuple[NDArray, ...]:
    """Unfold a strip isometrically into the complex plane.

    Returns the right and the left endpoint of each crossed edge, the strip's vertices in order of
    traversal, and whether each of these is on the left.
    """
    entries = twins[strip]
    right_exits = get_next_half_edges(entries)
    rotations = np.r_[1, np.cumprod(-sides[strip] / sides[entries])]
    edge_vectors = rotations[:-1] * sides[strip]
    advances_left = strip[1:] == right_exits[:-1]
    right = np.r_[0, np.cumsum(np.where(advances_left, 0, -np.diff(edge_vectors)))]
    left = right + edge_vectors
    start = -sides[get_previous_half_edges(strip[0])]
    end = right[-1] + rotations[-1] * sides[right_exits[-1]]
    points = np.r_[start, right[0], left[0], np.where(advances_left, left[1:], right[1:]), end]
    return right, left, points, np.r_[True, False, True, advances_left, True]


def _run_funnel_algorithm(points: list[complex], on_left: list[bool]) -> NDArray:
    """Return the indices of the ``points`` on the shortest path through an unfolded strip."""

    def orient_triangle(a: int, b: int, c: int) -> float:  # positive if c is left of the line ab
        return ((points[b] - points[a]).conjugate() * (points[c] - points[a])).imag

    path, left, right = [0], deque([0]), deque([0])
    for k in range(1, len(points)):
        chain, opposite, sign = (left, right, 1) if on_left[k] else (right, left, -1)
        while len(chain) > 1 and sign * orient_triangle(chain[-2], chain[-1], k) <= 0:
            chain.pop()
        if len(chain) == 1:  # Advance the apex of the funnel along the opposite chain.
            while len(opposite) > 1 and sign * orient_triangle(opposite[0], opposite[1], k) < 0:
                opposite.popleft()
                chain[0] = opposite[0]
                path.append(opposite[0])
        chain.append(k)
    return np.array(path + list(left)[1:])


def _reroute_strip(strip: NDArray, twins: NDArray, indices: NDArray, on_left: NDArray) -> NDArray:
    """Pass the left or right endpoint of each edge in ``strip[indices]`` on its other side.

    This inserts a loop around each such vertex, then cancels each half-edge that follows its twin.
    """
    half_edges = strip.tolist()
    for index, is_left in zip(indices[::-1].tolist(), on_left[::-1].tolist(), strict=True):
        get_exit = get_next_half_edges if is_left else get_previous_half_edges
        loop = [get_exit(strip[index])]
        while (entry := twins[loop[-1]]) != strip[index]:
            loop.append(get_exit(entry))
        half_edges[index:index] = loop
    stack: list[int] = []
    for half_edge, twin in zip(half_edges, twins[half_edges].tolist(), strict=True):
        if stack and stack[-1] == twin:
            stack.pop()
        else:
            stack.append(half_edge)
    return np.array(stack, dtype=int)
