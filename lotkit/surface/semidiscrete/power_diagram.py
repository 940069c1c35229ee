"""Power diagrams and their dual triangulations (Ma et al., section 3.2).

The cell of site ``y_i`` with height ``h_i`` is where ``<x, y_i> + h_i`` is largest (5). Two cells
are adjacent when the lower convex hull of the lifted points ``(y_i, -h_i)`` has an edge between
them, and each face of that hull is dual to a vertex where three cells meet.

Points are complex numbers. Sites lie in the unit disk, and cells are exact for ``|x| < 1.1``.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import ConvexHull

from ..mesh.planar import compute_cross_product, orient_counterclockwise
from ..mesh.topology import find_twins, flip_edges, get_edge_quads, select_independent_edges

# Four extra sites bound every real cell within |x| < 3. They are so far below the highest site
# that their own cells avoid |x| < 1.1, because 5 * 1.1 - 6.75 < -1.1.
BOUNDING_SITES = 5 * np.array([1, 1j, -1, -1j])
BOUNDING_DEPTH = 6.75
MAX_DEPTH = 8  # a deeper site is hidden by the bounding sites; clipping keeps Qhull accurate

# An update of the heights fails if it hides more sites than the sum of these two.
MAX_HIDDEN_COUNT, MAX_HIDDEN_FRACTION = 8, 1 / 16
CONCAVITY_TOLERANCE = 1e-14  # relative rounding error of the lifted determinant
MIN_AREA_FRACTION = 1e-13  # of a quadrilateral, in each face that its flip creates
MAX_SIDE_RATIO = 30  # of ac to bc; beyond it, the origin a would lose three digits of the area bcd
GOLDEN_RATIO = 0.6180339887  # its multiples modulo 1 shuffle the edges deterministically


@dataclass(frozen=True)
class PowerDiagram:
    """A power diagram, stored as its dual triangulation. `BOUNDING_SITES` end ``sites``."""

    sites: np.ndarray
    heights: np.ndarray
    faces: np.ndarray
    twins: np.ndarray

    @classmethod
    def from_hull(cls, sites: np.ndarray, heights: np.ndarray) -> Self:
        """Build the diagram from a convex hull. A *hidden* site has no cell, and is in no face."""
        sites, heights = np.append(sites, BOUNDING_SITES), _append_bounding_heights(heights)
        depths = np.minimum(heights.max() - heights, MAX_DEPTH)
        lifted = np.column_stack([sites.real, sites.imag, depths])
        apex = [0, 0, 2 * MAX_DEPTH]  # a vertex of every face of the upper hull
        faces = ConvexHull(np.vstack([lifted, apex]), qhull_options="Q5 Q7").simplices.astype(
            np.intp
        )
        faces = faces[faces.max(axis=1) < len(sites)]
        faces = orient_counterclockwise(sites, faces[faces.min(axis=1).argsort()])  # cache order
        return cls(sites, heights, faces, find_twins(faces))

    @property
    def site_count(self) -> int:
        """The number of sites, without the bounding sites."""
        return len(self.sites) - len(BOUNDING_SITES)

    def find_changed_faces(self, previous: "PowerDiagram") -> np.ndarray:
        """Return the indices of the faces whose sites or heights differ in ``previous``."""
        is_changed = (self.heights != previous.heights).take(self.faces)
        a, b, c = (is_changed | (self.faces != previous.faces)).T
        return (a | b | c).nonzero()[0]

    def compute_vertices(self, face_indices: np.ndarray) -> np.ndarray:
        """Return the dual vertex of each of these faces, where the planes of its sites meet."""
        corners = self.faces.take(face_indices, axis=0).T.copy()
        y, h = self.sites.take(corners), self.heights.take(corners)
        u, v = y[1] - y[0], y[2] - y[0]
        return 1j * (v * (h[1] - h[0]) - u * (h[2] - h[0])) / compute_cross_product(u, v)

    def find_interior_edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return one half-edge per interior edge, and the cells left and right of its dual.

        The dual edge runs from the dual vertex of the half-edge's face to that of its twin's face.
        """
        edges = np.flatnonzero(self.twins > np.arange(len(self.twins)))
        return edges, self.faces.take(self.twins[edges]), self.faces.take(edges)

    def update_heights(self, heights: np.ndarray, margins: np.ndarray) -> "PowerDiagram | None":
        """Return the diagram for ``heights`` by Lawson's flips, which is faster than a new hull.

        A site that would be hidden is raised to ``margins`` above the height at which its cell
        appears. Return None if there are too many such sites.
        """
        heights = _append_bounding_heights(heights)
        faces, twins = self.faces.copy(), self.twins.copy()
        hidden_budget = MAX_HIDDEN_COUNT + MAX_HIDDEN_FRACTION * len(heights)
        edges = _find_affected_edges(faces, twins, heights != self.heights)
        while True:
            quads = _orient_quads(self.sites, get_edge_quads(faces, twins, edges))
            (concave,) = _is_concave(self.sites[quads], heights[quads]).nonzero()
            if not len(concave):
                return PowerDiagram(self.sites, heights, faces, twins)
            edges, quads = edges[concave], quads.take(concave, axis=1)
            hides_site = ~_is_flippable(self.sites[quads])
            if not hides_site.any():
                edges = _flip_concave_edges(faces, twins, edges)
                continue
            hidden_budget -= hides_site.sum()
            if hidden_budget < 0:
                return None
            raised = _raise_hidden_sites(self.sites, heights, quads[:, hides_site], margins)
            edges = np.concatenate([edges, _find_affected_edges(faces, twins, raised)])
            edges = _deduplicate_edges(twins, edges)


def _append_bounding_heights(heights: np.ndarray) -> np.ndarray:
    return np.append(heights, np.full(len(BOUNDING_SITES), heights.max() - BOUNDING_DEPTH))


def _find_affected_edges(faces: np.ndarray, twins: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """Return one half-edge per interior edge of the faces with a site in the mask ``changed``."""
    a, b, c = changed.take(faces).T
    return find_face_edges(twins, (a | b | c).nonzero()[0])


def find_face_edges(twins: np.ndarray, face_indices: np.ndarray) -> np.ndarray:
    """Return one half-edge per interior edge of these faces."""
    return _deduplicate_edges(twins, (3 * face_indices + [[0], [1], [2]]).ravel())


def _deduplicate_edges(twins: np.ndarray, half_edges: np.ndarray) -> np.ndarray:
    """Return the first half-edge of each distinct interior edge among ``half_edges``, sorted."""
    is_present = np.zeros(len(twins) + 1, bool)  # the last entry is for the twin -1
    is_present[np.minimum(half_edges, twins[half_edges])] = True
    return is_present[:-1].nonzero()[0]


def _orient_quads(y: np.ndarray, quads: np.ndarray) -> np.ndarray:
    """Swap the ends a and b of each of ``quads`` in place, where a is much farther from c.

    The tests subtract a. If it were far from three close sites, rounding error would decide them,
    and their edges could be flipped forever.
    """
    a, b, c = y[quads[:3]]
    (swapped,) = (abs(a - c) > MAX_SIDE_RATIO * abs(b - c)).nonzero()
    quads[:, swapped] = quads[[[1], [0], [3], [2]], swapped]
    return quads


def _is_concave(y: np.ndarray, h: np.ndarray) -> np.ndarray:
    """Return whether each lifted edge ab is concave, for quadrilaterals (a, b, c, d)."""
    (b, c, d), (hb, hc, hd) = y[1:] - y[0], h[1:] - h[0]
    abc, bad, adc = map(compute_cross_product, (b, d, d), (c, b, c))
    terms = abc * hd, bad * hc, adc * hb
    tolerance = CONCAVITY_TOLERANCE * (abs(terms[0]) + abs(terms[1]) + abs(terms[2]))
    return terms[0] + terms[1] - terms[2] > tolerance


def _is_flippable(y: np.ndarray) -> np.ndarray:
    """Return whether each quadrilateral (a, b, c, d) around an edge ab is strictly convex."""
    b, c, d = y[1:] - y[0]
    area, adc = compute_cross_product(b, c - d), compute_cross_product(d, c)
    return np.minimum(adc, area - adc) > MIN_AREA_FRACTION * area


def _raise_hidden_sites(
    y: np.ndarray, h: np.ndarray, quads: np.ndarray, margins: np.ndarray
) -> np.ndarray:
    """Raise the reflex vertex of each of ``quads`` in place, and return a mask of raised sites.

    That vertex is an end of the edge ab, and lies inside the triangle of the other three sites.
    Its new height is their interpolated height plus its entry of ``margins``.
    """
    a, b, c, d = y[quads]
    is_b_reflex = compute_cross_product(d - a, c - a) > compute_cross_product(c - b, d - b)
    quads[:2, is_b_reflex] = quads[1::-1, is_b_reflex]
    b, c, d = y[quads[1:]] - y[quads[0]]
    weights = compute_cross_product(np.array([c, d, b]), np.array([d, b, c]))  # barycentric
    interpolated = (weights * h[quads[1:]]).sum(axis=0) / weights.sum(axis=0)
    previous_h = h.copy()
    np.maximum.at(h, quads[0], interpolated + margins.take(quads[0], mode="clip"))
    return h > previous_h


def _flip_concave_edges(faces: np.ndarray, twins: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Flip an independent subset of ``edges`` in place, and return the edges to test again."""
    edges = edges[np.argsort(edges * GOLDEN_RATIO % 1)]  # in index order, few are independent
    is_selected = select_independent_edges(twins, edges)
    flipped = flip_edges(faces, twins, edges[is_selected]).ravel()
    # A deferred edge is either unchanged or an outer edge of a flipped pair of faces.
    edges = np.concatenate([3 * flipped, 3 * flipped + 2, edges[~is_selected]])
    return _deduplicate_edges(twins, edges)
