"""Exact integrals of a piecewise constant density over the cells of a power diagram.

No polygon is clipped. A field ``F`` with ``div F = density`` is built once, and by the divergence
theorem a cell's mass (6) is the flux of ``F`` through its edges. ``F`` is a Raviart-Thomas field:
linear on each face, with a continuous normal component. Points are complex numbers.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import dijkstra

from ..mesh.operators import build_laplacian
from ..mesh.planar import compute_cross_product, compute_signed_areas
from .linear_solver import WeightedEdges, compute_degrees
from .padding import INNER_RADIUS
from .point_location import TINY, PaddedMesh, Subsegments
from .power_diagram import PowerDiagram, find_face_edges

MASS_TOLERANCE = 1e-14  # rounding error of a cell's mass; a cell with less counts as empty
MIN_FACE_WIDTH = 1e-14  # a narrower face carries no flux
SLIVER_WIDTH = 1e-4  # flux avoids narrower faces, which would amplify rounding error


class Density:
    """A probability measure on the unit disk, proportional to ``values`` on a mesh's faces."""

    def __init__(self, mesh: PaddedMesh, values: np.ndarray) -> None:
        self.mesh, areas = mesh, compute_signed_areas(mesh.points, mesh.faces)
        self.values = values / (values @ areas)
        masses, centroids = self.values * areas, mesh.centroids
        self.corners = mesh.points[mesh.faces.T] - centroids  # (3, faces), relative to the centroid
        self.mean = masses @ centroids
        face_variances = (abs(self.corners) ** 2).sum(axis=0) / 12
        self.variance = masses @ (abs(centroids - self.mean) ** 2 + face_variances)

        # One field for the mass and one for each first moment, stored by their centroid values.
        widths = areas / np.maximum(abs(self.corners).max(axis=0), TINY)
        moments = masses * np.array([np.ones(len(areas)), centroids.real, centroids.imag])
        fluxes = _compute_tree_flux(mesh.twins, widths, moments)
        self.areas = np.where(widths > MIN_FACE_WIDTH, areas, np.inf)
        # The field (x - corner) / (2 area) has unit flux through the opposite side, and no other.
        self.fields = -(fluxes * self.corners[[2, 0, 1]]).sum(axis=1) * (0.5 / self.areas)
        self.offsets = self.fields[0] - self.values / 2 * centroids  # F = offset + value * x / 2

    def mix_with_uniform(self, fraction: float) -> "Density":
        """Return this density with ``fraction`` of its mass uniform on a disk that contains it."""
        is_in_disk = (abs(self.mesh.points) < 1.01 * INNER_RADIUS)[self.mesh.faces].all(axis=1)
        uniform = is_in_disk / (np.pi * INNER_RADIUS**2)
        return Density(self.mesh, (1 - fraction) * self.values + fraction * uniform)


def _compute_tree_flux(twins: np.ndarray, widths: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Return outward fluxes (k, 3, faces) whose sum on each face is ``sources`` (k, faces).

    The flux follows a shortest-path tree of the faces, whose root is the exterior of the padding.
    """
    root = face_count = len(widths)
    neighbors = np.where(twins < 0, root, twins // 3)
    edges = np.flatnonzero(np.repeat(widths > MIN_FACE_WIDTH, 3))
    costs = 1 + SLIVER_WIDTH / widths[edges // 3]
    graph = coo_array((costs, (neighbors[edges], edges // 3)), shape=(root + 1, root + 1))
    parents = dijkstra(graph.tocsr(), indices=root, return_predecessors=True)[1].astype(np.intp)
    tree_edges = np.flatnonzero(neighbors == np.repeat(parents[:root], 3))
    # Sum over subtrees by pointer jumping: log(depth) array operations, not a loop over faces.
    totals, ancestors = np.pad(sources, [(0, 0), (0, 1)]), np.where(parents < 0, root, parents)
    while ancestors.min() < root:
        totals += [np.bincount(ancestors, row, root + 1) for row in totals]
        ancestors = ancestors[ancestors]
    fluxes = np.zeros((len(sources), 3 * face_count + 1))  # the last column is for the twin -1
    fluxes[:, tree_edges] = totals[:, tree_edges // 3]
    fluxes[:, twins[tree_edges]] = -totals[:, tree_edges // 3]
    return fluxes[:, :-1].reshape(-1, face_count, 3).transpose(0, 2, 1)


class Cells:
    """The cells of a power diagram, with their ``masses`` under a density.

    ``previous`` are cells with the same sites and density. Point location starts from their
    vertices, and their integrals are reused on the edges that have not moved.
    """

    def __init__(self, density: Density, diagram: PowerDiagram, previous: "Cells | None" = None):
        self.density, self.diagram, mesh = density, diagram, density.mesh
        self.heights = diagram.heights[: diagram.site_count]
        if previous is None:
            changed = np.arange(len(diagram.faces))
            self.vertices = diagram.compute_vertices(changed)
            self._vertex_faces: np.ndarray = mesh.locate_points(self.vertices)
            self._integrals: np.ndarray = np.zeros((2, len(diagram.twins)))
        else:
            changed = diagram.find_changed_faces(previous.diagram)
            self.vertices, self._integrals = previous.vertices.copy(), previous._integrals.copy()
            self._vertex_faces = faces = previous._vertex_faces.copy()
            self.vertices[changed] = vertices = diagram.compute_vertices(changed)
            faces[changed] = mesh.locate_points(vertices, hints=faces[changed])

        edges = find_face_edges(diagram.twins, changed)
        start, vector, (edge, face, t0, t1) = self._trace_edges(edges)
        dt, mean_offsets = t1 - t0, np.zeros(len(edges), complex)
        np.add.at(mean_offsets, edge, density.offsets[face] * dt)
        mean_values = np.bincount(edge, density.values[face] * dt, len(edges))
        flux = compute_cross_product(mean_offsets + mean_values / 2 * start, vector)
        # Each half-edge stores the flux into the cell of its tail.
        inflows, line_integrals = self._integrals
        inflows[edges], inflows[diagram.twins[edges]] = flux, -flux
        line_integrals[edges] = mean_values * abs(vector)
        self.masses = -np.bincount(diagram.faces.ravel(), inflows)[: diagram.site_count]  # (6)

    @cached_property
    def hessian_edges(self) -> WeightedEdges:
        """Adjacent cells i and j, and the mass that j loses per unit increase of h_i (13)."""
        (edges, i, j), sites = self.diagram.find_interior_edges(), self.diagram.sites
        line_integrals = self._integrals[1][edges]
        nonzero = np.flatnonzero(line_integrals)
        i, j = i[nonzero], j[nonzero]
        return i, j, line_integrals[nonzero] / abs(sites[i] - sites[j])

    def compute_margins(self, masses: np.ndarray) -> np.ndarray:
        """Estimate the increase of each height that adds ``masses``, or at most doubles a cell."""
        diagonal = compute_degrees(self.hessian_edges, len(masses))
        return np.minimum(self.masses, masses) / np.maximum(diagonal, self.masses)

    def compute_centroids(self) -> np.ndarray:
        """Return the center of mass of each cell, or of the whole density for an empty cell.

        On a face, ``x`` is its centroid plus a term of mean zero. The centroid is integrated like
        the mass. With corners ``v`` and barycentric coordinates ``b``, the other term is the
        divergence of ``sum(v b (x - v)) / 3``, a field with no flux through the face's sides.
        """
        density, (edges, left, right) = self.density, self.diagram.find_interior_edges()
        start, vector, (edge, face, t0, t1) = self._trace_edges(edges)
        midpoint = start[edge] - density.mesh.centroids[face] + vector[edge] * ((t0 + t1) / 2)
        tangent = vector[edge] * (t1 - t0)
        flux_x, flux_y = compute_cross_product(density.fields[1:].take(face, axis=1), tangent)
        flux = density.mesh.centroids[face] * (compute_cross_product(midpoint, tangent) / 2)
        v = density.corners.take(face, axis=1) - midpoint
        for k in range(3):
            b = compute_cross_product(v[k - 2], v[k - 1]) / (2 * density.areas[face])
            flux -= (v[k] + midpoint) * (b * compute_cross_product(v[k], tangent) / 3)
        flux *= density.values[face]
        edge_fluxes = np.bincount(edge, flux_x + flux.real) + 1j * np.bincount(
            edge, flux_y + flux.imag
        )
        moments = np.zeros(len(self.diagram.sites), complex)
        np.add.at(moments, left, edge_fluxes)
        np.subtract.at(moments, right, edge_fluxes)
        centroids = moments[: len(self.masses)] / np.maximum(self.masses, MASS_TOLERANCE)
        return np.where(self.masses < MASS_TOLERANCE, density.mean, centroids)

    def _trace_edges(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, Subsegments]:
        """Return the start, the vector and the subsegments of the dual of each of ``edges``."""
        start, end = self.vertices[edges // 3], self.vertices[self.diagram.twins[edges] // 3]
        subsegments = self.density.mesh.trace_segments(start, end, self._vertex_faces[edges // 3])
        return start, end - start, subsegments


def build_hessian(i: np.ndarray, j: np.ndarray, weights: np.ndarray, size: int) -> csr_array:
    """Return the Hessian (13): the Laplacian of the undirected graph of `Cells.hessian_edges`."""
    return build_laplacian(i, j, weights, weights, size)
