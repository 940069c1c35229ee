"""Lengths, areas, angles and Laplacians of triangle meshes."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .topology import get_half_edges

MIN_HEIGHT = 1e-7  # relative to a triangle's length; keeps its cotangents finite
TINY = 1e-300  # keeps a divisor, or the argument of a logarithm, nonzero


def compute_side_lengths(polygon: NDArray) -> NDArray:
    """Return the distance from each corner of a closed polygon to the next."""
    return np.linalg.norm(np.roll(polygon, -1, axis=0) - polygon, axis=1)


def normalize_rows(vectors: NDArray) -> NDArray:
    """Scale each row of ``vectors`` to unit length. Zero rows stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), TINY)


def compute_vector_areas(vertices: NDArray, faces: NDArray) -> NDArray:
    """Return the unit normal of each face times its area, shape (m, 3)."""
    a, b, c = vertices.take(faces.T, axis=0)
    (ux, uy, uz), (vx, vy, vz) = (b - a).T, (c - a).T  # np.cross is slower
    return np.column_stack([uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx]) / 2


def compute_norms(vectors: NDArray) -> NDArray:
    """Return the lengths along the last axis, several times faster than ``np.linalg.norm``."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def compute_face_areas(vertices: NDArray, faces: NDArray) -> NDArray:
    """Return the area of each face, shape (m,)."""
    return compute_norms(compute_vector_areas(vertices, faces))


def compute_signed_volume(vertices: NDArray, faces: NDArray, apex: NDArray | None = None) -> float:
    """Return the volume of the cones from ``apex`` to the faces, negative for inward normals."""
    first_corners = faces[:, 0]
    if apex is None:
        apex = vertices[faces.item(0)]
    centred = vertices - apex
    offsets, vector_areas = centred[first_corners], compute_vector_areas(centred, faces)
    return float(np.vdot(offsets, vector_areas)) / 3


def planar_sides(vertices: NDArray, faces: NDArray) -> NDArray:
    """Return the half-edges of each face as complex numbers in its own plane, shape (m, 3).

    Parameters
    ----------
    vertices : array of shape (n, 3)
        Positions, in any unit. The result has the same unit.
    faces : integer array of shape (m, 3)
        The vertex indices of each triangle. Its first half-edge lies on the positive real axis.
    """
    a, b, c = vertices.take(faces.T, axis=0)
    base = compute_norms(b - a)
    projection = np.einsum("ij,ij->i", b - a, c - a) / base
    height = 2 * compute_face_areas(vertices, faces) / base
    apex = projection + 1j * np.maximum(height, MIN_HEIGHT * np.maximum(base, abs(projection)))
    return np.column_stack([base, apex - base, -apex])


def compute_corner_angles(sides: NDArray) -> NDArray:
    """Return the angle at each corner of triangles with complex ``sides``, shape (m, 3)."""
    return np.angle(-sides[:, [2, 0, 1]] * sides.conj())


def cotangent_laplacian(faces: NDArray, sides: NDArray) -> sparse.csr_array:
    """Return the positive semidefinite cotangent Laplacian, shape (n, n).

    Each half-edge adds half the cotangent of its opposite angle to the weight of its edge.

    Parameters
    ----------
    faces : integer array of shape (m, 3)
        The vertex indices of each triangle.
    sides : complex array of shape (m, 3)
        The result of :func:`planar_sides`.
    """
    products = -sides[:, [1, 2, 0]] * sides[:, [2, 0, 1]].conj()  # dot + i cross
    weights = (products.real / products.imag / 2).ravel()
    return build_laplacian(*get_half_edges(faces), weights, weights, faces.max() + 1)


def build_laplacian(
    i: NDArray, j: NDArray, forward: NDArray, backward: NDArray, size: int
) -> sparse.csr_array:
    """Return ``(L u)_i = sum_j w_ij (u_i - u_j)``, for w_ij ``forward`` and w_ji ``backward``."""
    diagonal, nodes = (
        np.bincount(i, forward, size) + np.bincount(j, backward, size),
        np.arange(size),
    )
    indices = [np.concatenate(parts, dtype=np.int32) for parts in ([i, nodes, j], [j, nodes, i])]
    return sparse.csr_array(
        (np.concatenate([-forward, diagonal, -backward]), indices), (size, size)
    )
