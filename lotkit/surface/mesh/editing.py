"""Mesh edits that record how each new vertex interpolates the original ones."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .surface import Surface
from .topology import compute_edge_keys, get_half_edges


def split_faces(vertices: NDArray, faces: NDArray, edges: NDArray, inserted: NDArray) -> NDArray:
    """Return ``faces`` with each of the (k, 2) ``edges`` split at its vertex in ``inserted``."""
    keys, edge_indices = np.unique(compute_edge_keys(*edges.T), return_index=True)
    is_candidate = np.isin(faces, edges).sum(axis=1) > 1
    finished, faces = [faces[~is_candidate]], faces[is_candidate]
    while len(faces):
        tails, heads = get_half_edges(faces)
        face_keys = compute_edge_keys(tails, heads)
        matches = np.searchsorted(keys, face_keys) % len(keys)
        needs_split = (keys[matches] == face_keys).reshape(-1, 3)
        # Splitting the longest edge first avoids slivers, and is independent of the vertex order.
        lengths = np.linalg.norm(vertices[heads] - vertices[tails], axis=1).reshape(-1, 3)
        rows = np.flatnonzero(needs_split.any(axis=1))
        longest = np.where(needs_split, lengths, -1)[rows].argmax(axis=1)
        a, b, c = (faces[rows, (longest + shift) % 3] for shift in range(3))
        selected = matches[3 * rows + longest]
        d = inserted[edge_indices[selected]]
        finished.append(np.delete(faces, rows, axis=0))
        faces = np.vstack([np.column_stack([a, d, c]), np.column_stack([d, b, c])])
    return np.vstack(finished)


class EditableMesh:
    """A mutable mesh whose vertices are weighted means of those of a source surface.

    ``weights @ values`` interpolates values from the source's vertices to the current ones.
    """

    def __init__(self, source: Surface) -> None:
        self.vertices, self.faces, self.error = source.vertices, source.faces, source.error
        self.weights = sparse.eye_array(len(source.vertices), format="csr")

    def add_vertices(self, parents: NDArray, weights: ArrayLike) -> NDArray:
        """Append a weighted mean of each row of vertices in ``parents``; return the new indices."""
        (new_count, parent_count), old_count = parents.shape, len(self.vertices)
        if not new_count:  # a common case, in which SciPy's overhead would dominate
            return np.arange(0)
        entries = np.broadcast_to(weights, parents.shape).ravel(), parents.ravel()
        row_offsets = parent_count * np.arange(new_count + 1)
        matrix = sparse.csr_array((*entries, row_offsets), (new_count, old_count), dtype=float)
        self.vertices = np.vstack([self.vertices, matrix @ self.vertices])
        self.weights = sparse.vstack([self.weights, matrix @ self.weights], format="csr")
        return old_count + np.arange(new_count)

    def add_fan(self, loop: NDArray, weights: ArrayLike) -> int:
        """Connect a counterclockwise ``loop`` to its weighted mean; return that new vertex."""
        centre = self.add_vertices(loop[None], weights)
        fan = np.column_stack([loop, np.roll(loop, -1), centre.repeat(len(loop))])
        self.faces = np.vstack([self.faces, fan])
        return centre.item()

    def split_edges(self, edges: NDArray, fractions: NDArray) -> NDArray:
        """Insert a vertex at ``fractions`` of the length of each edge; return the new indices."""
        inserted = self.add_vertices(edges, np.column_stack([1 - fractions, fractions]))
        self.faces = split_faces(self.vertices, self.faces, edges, inserted)
        return inserted
