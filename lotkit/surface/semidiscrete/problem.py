"""The source and target of a semi-discrete problem, validated and normalized to the unit disk.

Translating or scaling either measure changes the heights but not the cells, so the solver's
tolerances do not depend on the caller's units.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ...runtime import limit_blas_threads, raise_mmap_threshold
from ..mesh.planar import compute_signed_areas, split_complex
from ..mesh.topology import find_twins, get_half_edges, label_components, label_face_components
from .integration import Density
from .padding import AREA_TOLERANCE, MAX_CAP_HEIGHT
from .point_location import PaddedMesh

MAX_POINTS = 2_000_000
SITE_RESOLUTION = 2e-6  # the heights of closer sites differ only by rounding error
MIN_SITE_MASS = 1e-12  # of the total; a smaller mass counts as zero
MAX_LOST_MASS = 1e-5  # of the total, on the degenerate faces that the padded mesh removes
HIDDEN_DEPTH = 1e-3  # of a point with no mass, below the height at which its cell could appear


class Source:
    """A density on a planar mesh, preprocessed once for any number of targets.

    The parameters are those of `semidiscrete`.
    """

    @limit_blas_threads()
    def __init__(self, vertices: ArrayLike, faces: ArrayLike, density: ArrayLike) -> None:
        raise_mmap_threshold()
        points = _validate_points("vertices", vertices)
        faces = _validate_faces(faces, len(points))
        density = _validate_weights("density", density, len(faces), "face")
        self.center, self.radius = _compute_bounding_disk(points[faces.ravel()])
        points = (points - self.center) / self.radius

        areas = compute_signed_areas(points, faces)
        if areas.sum() < 0:  # degenerate faces have no sign, so they follow the majority
            faces, areas = faces[:, ::-1], -areas
        faces = np.where(areas[:, None] < -AREA_TOLERANCE, faces[:, ::-1], faces)
        areas = abs(areas)
        masses = density * areas
        if not masses.any():
            raise ValueError("density is positive only on faces with zero area. Check vertices.")
        _check_support(faces, masses > 0, areas < AREA_TOLERANCE)

        mesh = PaddedMesh(points, faces)
        values = np.append(density, 0)[mesh.parent_faces]
        lost_mass = 1 - values @ compute_signed_areas(mesh.points, mesh.faces) / masses.sum()
        if lost_mass > MAX_LOST_MASS:
            raise ValueError(
                f"density has {lost_mass:.2g} of its mass on degenerate faces, such as face "
                f"{(density * (areas < MAX_CAP_HEIGHT)).argmax()}. Move it to adjacent faces."
            )
        self.density = Density(mesh, values)


class Target:
    """Weighted points, reduced to distinct ``sites`` with positive ``masses``.

    Point ``i`` receives ``fractions[i]`` of the cell of the site ``site_indices[i]``.
    """

    def __init__(self, points: ArrayLike, masses: ArrayLike, source: Source) -> None:
        self.source, self.points = source, _validate_points("points", points)
        masses = _validate_weights("masses", masses, len(self.points), "point")
        masses = np.where(masses < MIN_SITE_MASS * masses.sum(), 0, masses)
        masses, has_mass = masses / masses.sum(), masses > 0
        center, self.radius = _compute_bounding_disk(self.points[has_mass])
        self._normalized_points = normalized = (self.points - center) / self.radius
        self._height_offsets = (np.conj(source.center) * normalized).real  # translate the source

        self.site_indices = np.empty(len(masses), np.intp)
        self.sites, self.site_indices[has_mass] = _merge_close_points(normalized[has_mass])
        if not has_mass.all():
            tree = KDTree(split_complex(self.sites))
            self.site_indices[~has_mass] = tree.query(split_complex(normalized[~has_mass]))[1]
        self.masses = np.bincount(self.site_indices, masses)
        self.fractions = masses / self.masses[self.site_indices]

    def normalize_heights(self, heights: ArrayLike) -> np.ndarray:
        """Return the heights of the sites that give the same cells as the points' ``heights``."""
        heights = _validate_values("heights", heights, len(self.points), "point")
        heights = (heights / self.radius + self._height_offsets) / self.source.radius
        site_heights, has_mass = np.full(len(self.sites), -np.inf), self.fractions > 0
        np.maximum.at(site_heights, self.site_indices[has_mass], heights[has_mass])
        return site_heights - site_heights.max()

    def denormalize_heights(self, site_heights: np.ndarray) -> np.ndarray:
        """Invert `normalize_heights`. A point with no mass is hidden by its nearest site."""
        depths = 2 * abs(self._normalized_points - self.sites[self.site_indices]) + HIDDEN_DEPTH
        heights = site_heights[self.site_indices] - np.where(self.fractions > 0, 0, depths)
        heights = (heights * self.source.radius - self._height_offsets) * self.radius
        return heights - heights.mean()


def _merge_close_points(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one site per cluster of points within `SITE_RESOLUTION`, and each point's site index.

    The sites are in the order of a k-d tree, so consecutive sites are close in the plane.
    """
    _, first_indices, bins = np.unique(np.rint(points / SITE_RESOLUTION), True, True)
    points = points[first_indices]
    tree = KDTree(split_complex(points), leafsize=4)
    i, j = tree.query_pairs(SITE_RESOLUTION / 2, output_type="ndarray").T  # in adjacent bins
    ranks = tree.indices.argsort()
    clusters = label_components(ranks[i], ranks[j], len(points))
    return points[tree.indices[np.unique(clusters, return_index=True)[1]]], clusters[ranks[bins]]


def _compute_bounding_disk(points: np.ndarray) -> tuple[complex, float]:
    """Return the center and the radius of a disk that contains ``points``."""
    x, y = points.real, points.imag
    center = complex(x.min() + x.max(), y.min() + y.max()) / 2
    return center, float(abs(points - center).max()) or 1.0


def _validate_points(name: str, points: ArrayLike) -> np.ndarray:
    """Return an (n, 2) array of finite ``points`` as complex numbers."""
    points = np.asarray(points)
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise ValueError(f"{name} must have shape (n, 2) with n > 0, but got {points.shape}.")
    _check_length(name, points, MAX_POINTS)
    points = np.ascontiguousarray(points, dtype=float)
    _reject_entries(name, ~np.isfinite(points).all(axis=1), "is not finite")
    return points.view(complex)[:, 0]


def _validate_values(name: str, values: ArrayLike, count: int, element: str) -> np.ndarray:
    values = np.asarray(values, dtype=float)
    if values.shape != (count,):
        raise ValueError(
            f"{name} must have one value per {element}, shape ({count},), but got {values.shape}."
        )
    _reject_entries(name, ~np.isfinite(values), "is not finite")
    return values


def _validate_weights(name: str, values: ArrayLike, count: int, element: str) -> np.ndarray:
    values = _validate_values(name, values, count, element)
    _reject_entries(name, values < 0, "is negative")
    if not values.any():
        raise ValueError(f"{name} is zero everywhere, but must be positive for some {element}.")
    return values / values.max()


def _validate_faces(faces: ArrayLike, vertex_count: int) -> np.ndarray:
    faces = np.asarray(faces)
    if faces.ndim != 2 or faces.shape[1] != 3 or faces.dtype.kind not in "iu" or not len(faces):
        raise ValueError(
            f"faces must be integers of shape (m, 3), but got {faces.dtype} {faces.shape}."
        )
    _check_length("faces", faces, 2 * MAX_POINTS)
    is_out_of_range = ((faces < 0) | (faces >= vertex_count)).any(axis=1)
    _reject_entries("faces", is_out_of_range, f"has an index outside 0 to {vertex_count - 1}")
    _reject_entries("faces", (faces == faces[:, [1, 2, 0]]).any(axis=1), "repeats a vertex")
    return faces.astype(np.intp)


def _check_length(name: str, array: np.ndarray, limit: int) -> None:
    if len(array) > limit:
        raise ValueError(f"{len(array):,} {name} exceed the limit of {limit:,}. Use fewer.")


def _reject_entries(name: str, is_invalid: ArrayLike, reason: str) -> None:
    """Raise a ``ValueError`` that gives the first invalid index, if there is one."""
    if len(indices := np.flatnonzero(is_invalid)):
        raise ValueError(
            f"{name}[{indices[0]}] {reason} ({len(indices)} of {np.size(is_invalid)} entries). "
            "Correct or remove these entries."
        )


def _check_support(faces: np.ndarray, has_mass: np.ndarray, is_degenerate: np.ndarray) -> None:
    """Reject overlaps, and a disconnected support, across which Newton steps cannot move mass."""
    twins, (tails, heads) = find_twins(faces), get_half_edges(faces)
    is_folded = (twins >= 0) & ((tails[twins] != heads) | (twins[twins] != np.arange(len(twins))))
    if is_folded.any():
        raise ValueError(
            f"The mesh overlaps itself along {(is_folded.sum() + 1) // 2} edges, first at face "
            f"{is_folded.argmax() // 3}. Remove inverted and duplicate faces."
        )
    is_crossable = has_mass | is_degenerate
    labels = label_face_components(twins, np.repeat(is_crossable, 3) & is_crossable[twins // 3])
    sizes = np.sort(np.unique_counts(labels[has_mass]).counts)[::-1]
    if len(sizes) > 1:
        raise ValueError(
            f"The support of density has {len(sizes)} components that share no edge (the largest "
            f"have {sizes[:5].tolist()} faces). Connect them by faces of small positive density."
        )
