"""Vertex normals, and curvature as the derivative of the normal."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .factorization import factorize_symmetric
from .operators import (
    TINY,
    compute_vector_areas,
    cotangent_laplacian,
    normalize_rows,
    planar_sides,
)
from .surface import Surface

BENDING_SMOOTHING = 0.01  # relative to the square root of the area; suppresses scanner noise


def compute_vertex_normals(surface: Surface, smoothing: float = 0.0) -> NDArray:
    """Return (n, 3) unit normals, diffused over ``smoothing`` times the square root of the area."""
    normals = _sum_at_vertices(surface, compute_vector_areas(surface.vertices, surface.faces))
    if smoothing:
        laplacian = cotangent_laplacian(
            surface.faces, planar_sides(surface.vertices, surface.faces)
        )
        matrix = smoothing**2 * surface.area * laplacian + sparse.diags_array(surface.vertex_areas)
        normals = factorize_symmetric(matrix)(normals)
    return normalize_rows(normals)


def compute_mean_curvature(surface: Surface) -> NDArray:
    """Return the mean principal curvature at each vertex, positive where the surface is convex."""
    traces = np.trace(_integrate_shape_operator(surface), axis1=1, axis2=2)
    return _sum_at_vertices(surface, traces[:, None])[:, 0] / (6 * surface.vertex_areas + TINY)


def compute_bending(surface: Surface) -> NDArray:
    """Return the integral of ``sqrt(k1**2 + k2**2)`` over each face, from smoothed normals."""
    return np.linalg.norm(_integrate_shape_operator(surface, BENDING_SMOOTHING), axis=(1, 2))


def _integrate_shape_operator(surface: Surface, smoothing: float = 0.0) -> NDArray:
    """Return the derivative of the normal on each face, times the face's area, shape (m, 3, 3).

    The derivative's two tangential eigenvalues are the principal curvatures: 1 / r on a sphere.
    """
    corners = surface.vertices[surface.faces]
    face_normals = normalize_rows(compute_vector_areas(surface.vertices, surface.faces))
    gradients = np.cross(face_normals[:, None], corners[:, [2, 0, 1]] - corners[:, [1, 2, 0]]) / 2
    return compute_vertex_normals(surface, smoothing)[surface.faces].mT @ gradients


def _sum_at_vertices(surface: Surface, values: NDArray) -> NDArray:
    """Sum the (m, d) ``values`` of the faces around each vertex."""
    corners, count = surface.faces.ravel(), len(surface.vertices)
    return np.transpose([np.bincount(corners, column.repeat(3), count) for column in values.T])
