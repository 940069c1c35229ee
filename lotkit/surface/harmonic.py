"""The holomorphic one-form that flattens a topological disk.

Let g be the Green's function of an interior point: harmonic elsewhere, and zero on the boundary.
Then ``w = -2 pi (dg + i *dg)`` is a holomorphic one-form, and ``exp(integral of w)`` maps the
surface conformally onto the unit disk. Along the boundary dg is 0, and the flux ``*dg`` gives the
angles on the circle. A holomorphic map is harmonic, so those determine the interior.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .mesh import Surface, cotangent_laplacian, planar_sides
from .mesh.delaunay import flip_to_intrinsic_delaunay
from .mesh.factorization import factorize_matrix
from .mesh.operators import (
    build_laplacian,
    compute_corner_angles,
    compute_side_lengths,
)
from .mesh.planar import compute_signed_areas
from .mesh.topology import get_half_edges

MIN_FLUX_FRACTION = 0.05  # of the sum of the absolute values of the terms of a vertex's flux
AREA_TOLERANCE = 1e-15  # times a face's diameter: the rounding error of its area on the disk
# Each attempt to remove flipped faces frees the vertices within this many edges of them.
PATCH_RADII = (0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 6, 8, 12)
# Newton's method for the Mobius transformation. A step is a point of the disk, so it is bounded.
MAX_ITERATIONS, CENTRING_TOLERANCE, MAX_STEP, MIN_DETERMINANT = 100, 1e-13, 1 / 3, 1e-12


class DirichletProblem:
    """The equation ``L u = f`` at the vertices that are not ``fixed``, factorized once."""

    def __init__(self, laplacian: sparse.csr_array, fixed: NDArray) -> None:
        self.fixed, self.free = fixed, np.delete(np.arange(laplacian.shape[0]), fixed)
        rows = laplacian[self.free]
        self.factors, self.coupling = factorize_matrix(rows[:, self.free]), -rows[:, fixed]

    def solve_poisson(self, source: NDArray) -> NDArray:
        """Solve the adjoint equation ``L.T u = source`` with u = 0 at the fixed vertices."""
        u = np.zeros(len(source))
        u[self.free] = self.factors.solve(source[self.free], "T")
        return u

    def compute_harmonic_measure(self, source: NDArray) -> NDArray:
        """Return the flux of ``source`` through each fixed vertex."""
        return source[self.fixed] + self.solve_poisson(source)[self.free] @ self.coupling

    def extend_harmonically(self, values: NDArray) -> NDArray:
        """Solve ``L z = 0`` with the complex ``values`` at the fixed vertices."""
        z, rhs = np.empty(len(self.free) + len(values), complex), self.coupling @ values
        z[self.fixed] = values
        z[self.free] = self.factors.solve(np.column_stack([rhs.real, rhs.imag])) @ [1, 1j]
        return z


def compute_conformal_map(surface: Surface, problem: DirichletProblem, mass: NDArray) -> NDArray:
    """Map the centroid of ``mass`` to 0, and the first boundary vertex to 1."""
    # 1. The Green's function, which is most accurate with its pole far from the boundary.
    pole = problem.solve_poisson(surface.vertex_areas).argmax()
    green = problem.solve_poisson(1.0 * (np.arange(len(mass)) == pole))[problem.free]
    # 2. Its boundary flux, bounded below because obtuse triangles can make it negative.
    min_flux = MIN_FLUX_FRACTION * abs(green) @ abs(problem.coupling)
    flux = np.maximum(green @ problem.coupling, min_flux)
    # 3. The integral of the flux is the angle on the unit circle.
    circle = _integrate_flux(flux, compute_side_lengths(surface.vertices[problem.fixed]))
    # 4. A Mobius transformation normalizes the boundary values, and the interior is harmonic.
    circle = _normalize_boundary(surface, circle, problem.compute_harmonic_measure(mass))
    return problem.extend_harmonically(circle)


def flatten_surface(surface: Surface, boundary: NDArray, centre: int | None) -> NDArray:
    """Return each vertex's position on the disk, as a complex number, with no face flipped.

    ``boundary[0]`` maps to 1. The vertex ``centre`` maps to 0; if None, the area's centroid does.
    """
    faces, indices = surface.faces, np.arange(len(surface.vertices))
    mass = surface.vertex_areas / surface.area if centre is None else 1.0 * (indices == centre)
    sides = planar_sides(surface.vertices, faces)
    laplacian = cotangent_laplacian(faces, sides)
    z = compute_conformal_map(surface, DirichletProblem(laplacian, boundary), mass)
    if not len(_find_flipped_faces(z, faces)):
        return z
    # Slivers make cotangent weights negative. The intrinsic Delaunay triangulation has none.
    laplacian = cotangent_laplacian(*flip_to_intrinsic_delaunay(faces, sides, boundary))
    z = compute_conformal_map(surface, DirichletProblem(laplacian, boundary), mass)

    # Positive weights on the mesh's own edges flip no face (Tutte, Floater), but are not conformal.
    # Use them in a growing patch around the flipped faces, and everywhere only if that fails.
    laplacian = _build_mean_value_laplacian(faces, sides)
    is_fixed = np.isin(indices, boundary) | (indices == centre)
    z = _untangle_locally(z, faces, laplacian, is_fixed)
    if len(_find_flipped_faces(z, faces)):
        problem = DirichletProblem(laplacian, boundary)
        circle = _normalize_boundary(surface, z[boundary], problem.compute_harmonic_measure(mass))
        z = problem.extend_harmonically(circle)
        if flipped_count := len(_find_flipped_faces(z, faces)):
            raise surface.error(
                f"it has a part so long and thin that {flipped_count} triangles have zero area on "
                "the disk; trim that part, or cut along it"
            )
    return z


def _find_flipped_faces(z: NDArray, faces: NDArray) -> NDArray:
    """Return the ``faces`` whose signed area is negative, NaN, or zero within rounding error."""
    tolerances = AREA_TOLERANCE * abs(z[faces] - z[faces[:, :1]]).max(axis=1)
    return faces[~(compute_signed_areas(z, faces) > tolerances)]


def _untangle_locally(
    z: NDArray, faces: NDArray, laplacian: sparse.csr_array, is_fixed: NDArray
) -> NDArray:
    """Make ``z`` harmonic for ``laplacian`` in growing patches, until no face is flipped."""
    in_patch = np.zeros(len(z), bool)
    for radius in PATCH_RADII:
        if not len(flipped := _find_flipped_faces(z, faces)):
            break
        is_near = np.isin(np.arange(len(z)), flipped)
        for _ in range(radius):
            is_near = abs(laplacian) @ is_near > 0
        in_patch |= is_near
        fixed = np.flatnonzero(is_fixed | ~in_patch)
        z = DirichletProblem(laplacian, fixed).extend_harmonically(z[fixed])
    return z


def _integrate_flux(flux: NDArray, lengths: NDArray) -> NDArray:
    """Return points on the unit circle, dividing each vertex's flux among its edges by length."""
    flux_density = flux / (lengths + np.roll(lengths, 1))
    arcs = lengths * (flux_density + np.roll(flux_density, -1))
    return np.exp(2j * np.pi * (arcs.cumsum() - arcs) / arcs.sum())


def _normalize_boundary(surface: Surface, circle: NDArray, measure: NDArray) -> NDArray:
    """Apply the Mobius transformation that maps ``measure @ circle`` to 0 and ``circle[0]`` to 1.

    A harmonic map's mean under a mass is its boundary values' mean under that mass's harmonic
    measure. So Newton's method can centre the whole map from the boundary values alone.
    """
    for _ in range(MAX_ITERATIONS):
        mean, second_moment = measure @ circle, measure @ circle**2
        if abs(mean) < CENTRING_TOLERANCE:
            return circle / circle[0]
        determinant = max(1 - abs(second_moment) ** 2, MIN_DETERMINANT)
        step = (mean + second_moment * mean.conjugate()) / determinant
        step /= max(1, abs(step) / MAX_STEP)
        circle = (circle - step) / (1 - step.conjugate() * circle)
        circle /= abs(circle)
    raise surface.error("the centre is too near the boundary; move it inwards or refine the mesh")


def _build_mean_value_laplacian(faces: NDArray, sides: NDArray) -> sparse.csr_array:
    """Return Floater's Laplacian, whose weights are all positive but not symmetric."""
    tangents, lengths = np.tan(compute_corner_angles(sides) / 2), abs(sides)
    forward, backward = (tangents / lengths).ravel(), (tangents[:, [1, 2, 0]] / lengths).ravel()
    return build_laplacian(*get_half_edges(faces), forward, backward, faces.max() + 1)
