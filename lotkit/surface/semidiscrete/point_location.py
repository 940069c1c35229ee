"""Point location and segment traversal in a planar mesh, for many queries at once.

Points are complex numbers.
"""

from functools import reduce
from math import isqrt
from typing import NamedTuple

import numpy as np

from ..mesh.operators import TINY
from ..mesh.planar import compute_cross_product
from ..mesh.topology import get_half_edges, get_next_half_edges, get_previous_half_edges
from .padding import pad_mesh, remove_caps

MIN_LENGTH = 1e-30  # gives a segment of length zero a direction
SLAB_SPACING = 32  # between the sort keys of adjacent slabs; over twice the range of y


class Subsegments(NamedTuple):
    """Segments split at the mesh's edges: ``segment`` lies in ``face`` for ``t0 < t < t1``."""

    segment: np.ndarray
    face: np.ndarray
    t0: np.ndarray
    t1: np.ndarray


class SlabIndex:
    """Points in vertical slabs of equal count, sorted by y: faster to query than a k-d tree."""

    def __init__(self, points: np.ndarray) -> None:
        self._bounds = np.sort(points.real)[:: isqrt(len(points))]
        keys = self._compute_keys(points)
        self._order = keys.argsort()
        self._midpoints = (keys[self._order[1:]] + keys[self._order[:-1]]) / 2

    def find_nearby(self, points: np.ndarray) -> np.ndarray:
        """Return, for each of ``points``, the index of the point of its slab with the nearest y."""
        return self._order[self._midpoints.searchsorted(self._compute_keys(points))]

    def _compute_keys(self, points: np.ndarray) -> np.ndarray:
        return SLAB_SPACING * self._bounds[1:].searchsorted(points.real, "right") + points.imag


class PaddedMesh:
    """A mesh in the unit disk, with faces added until it covers ``|x| < 3`` without a gap.

    A segment can then be traced from face to face even where it leaves the original mesh.
    ``parent_faces`` gives the original face that contains each face, or -1 for the padding.
    """

    def __init__(self, points: np.ndarray, faces: np.ndarray) -> None:
        self.points, self.faces, self.parent_faces = pad_mesh(points, faces)
        self.twins = remove_caps(self.points, self.faces, self.parent_faces)
        self._tails, self._heads = (self.points[ends] for ends in get_half_edges(self.faces))
        self._corners = self.points[self.faces.T.copy()]
        self.centroids = self._corners.mean(axis=0)
        self._index = SlabIndex(self.centroids)
        # For each half-edge: the third corner of the adjacent face, and that face's exit half-edge
        # if the corner is right of the segment, then if it is left.
        exits = get_previous_half_edges(self.twins), get_next_half_edges(self.twins)
        self._apexes, self._successors = self._tails[exits[0]], np.column_stack(exits).ravel()

    def locate_points(self, points: np.ndarray, hints: np.ndarray | None = None) -> np.ndarray:
        """Return the face that contains each point, by a straight walk from the faces ``hints``."""
        faces = self._index.find_nearby(points) if hints is None else hints.copy()
        a, b, c = (corners[faces] - points for corners in self._corners)
        areas = map(compute_cross_product, (a, b, c), (b, c, a))
        (outside,) = (reduce(np.minimum, areas) <= 0).nonzero()
        if len(outside):
            start_faces = faces[outside]
            walks = self.trace_segments(self.centroids[start_faces], points[outside], start_faces)
            faces[outside[walks.segment]] = walks.face  # a segment's last face is written last
        return faces

    def trace_segments(self, start: np.ndarray, end: np.ndarray, face: np.ndarray) -> Subsegments:
        """Split each segment ``start + t (end - start)``, whose ``start`` lies in ``face``."""
        # In the coordinate (point - start) * scale, the segment runs from 0 to 1 on the real axis.
        vector = end - start
        vector[vector == 0] = MIN_LENGTH
        scale, segment, t0 = 1 / vector, np.arange(len(face)), np.zeros(len(face))
        edge = self._find_exit_edges(face, start, scale)
        batches: list[tuple[np.ndarray, ...]] = []
        while True:
            # 1. Intersect the segment with the half-edge through which its line leaves the face.
            tail, head = (self._tails[edge] - start) * scale, (self._heads[edge] - start) * scale
            below, above = np.maximum(-tail.imag, TINY), np.maximum(head.imag, 0)
            t1 = tail.real + below / (below + above) * (head.real - tail.real)
            t1 = np.minimum(np.maximum(t1, t0), 1)
            batches.append((segment, edge, t0, t1))
            (active,) = (t1 < 1).nonzero()
            if not len(active):
                break
            # 2. The side of the next face's third corner determines the exit from that face.
            segment, edge, t0 = segment[active], edge[active], t1[active]
            start, scale = start[active], scale[active]
            is_left = ((self._apexes[edge] - start) * scale).imag > 0
            edge = self._successors[2 * edge + is_left]
        segment, edge, t0, t1 = map(np.concatenate, zip(*batches, strict=True))
        return Subsegments(segment, edge // 3, t0, t1)

    def _find_exit_edges(
        self, face: np.ndarray, start: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        """Return the half-edge of each face with its tail right of the line and its head left."""
        a, b, c = (((corners[face] - start) * scale).imag for corners in self._corners)
        # If rounding error makes the line miss the face, it passes through the nearest corner.
        lowest, highest = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        threshold = np.maximum(lowest, 0)
        a, b, c = ((offset > threshold) | (offset == highest) for offset in (a, b, c))
        return 3 * face + (c & ~b) + 2 * (a & ~c)
