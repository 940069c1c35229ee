"""The parts of Newton's method: its initialization, the linear solve, and the cells' update."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lotkit import datasets, disk_map, semidiscrete, surface_transport
from lotkit.surface.semidiscrete import newton
from lotkit.surface.semidiscrete.integration import Cells, build_hessian
from lotkit.surface.semidiscrete.linear_solver import LaplacianSolver, solve_locally
from lotkit.surface.semidiscrete.point_location import PaddedMesh
from lotkit.surface.semidiscrete.power_diagram import PowerDiagram
from lotkit.surface.semidiscrete.problem import Source, Target

SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 1, 2], [0, 2, 3]], [1, 1]


def make_density_and_sites(n):
    source = Source(*SQUARE)
    return source.density, Target(np.random.default_rng(n).random((n, 2)), np.ones(n), source).sites


def test_incremental_update_matches_a_new_convex_hull():
    density, y = make_density_and_sites(300)
    voronoi = -(abs(y) ** 2) / 2
    old = Cells(density, PowerDiagram.from_hull(y, voronoi))
    for heights in (voronoi / 5 - 0.4 * y.real**2, voronoi - np.isin(np.arange(300), [5, 150])):
        flipped = Cells(density, old.diagram.update_heights(heights, np.full(300, 1e-6)), old)
        assert len(np.unique(flipped.diagram.faces)) == 304  # hidden sites were raised
        expected = Cells(density, PowerDiagram.from_hull(y, flipped.heights))
        assert_allclose(flipped.masses, expected.masses, atol=1e-12)
    assert old.diagram.update_heights(-voronoi, np.full(300, 1e-6)) is None


@pytest.mark.parametrize("n", [50, 20_000])
def test_laplacian_solver_reaches_its_tolerance(n):
    density, y = make_density_and_sites(n)
    edges = Cells(density, PowerDiagram.from_hull(y, -0.3 * abs(y) ** 2)).hessian_edges
    b = build_hessian(*edges, n) @ y.real
    x = LaplacianSolver().solve(edges, b)
    assert np.linalg.norm(build_hessian(*edges, n) @ x - b) < 2e-3 * np.linalg.norm(b)


@pytest.mark.parametrize("angle", [0, 0.3])
def test_segments_along_edges_and_through_vertices_lie_in_their_faces(angle):
    ticks, first = np.linspace(-0.6, 0.6, 7), np.arange(42).reshape(6, 7)[:, :6].reshape(-1, 1)
    points = (ticks + 1j * ticks[:, None]).ravel() * np.exp(1j * angle)
    mesh = PaddedMesh(points, np.add(first, [0, 1, 8, 0, 8, 7]).reshape(-1, 3))
    start, end = points.repeat(49), np.tile(points, 49)  # all pairs, those of length 0 included
    segment, face, t0, t1 = mesh.trace_segments(start, end, mesh.locate_points(start))
    assert_allclose(np.bincount(segment, t1 - t0), 1)
    corners = mesh.points[mesh.faces[face]]
    sides = np.roll(corners, -1, axis=1) - corners
    for t in (t0, t1):
        offsets = (start[segment] + t * (end - start)[segment])[:, None] - corners
        assert (sides.conj() * offsets).imag.min() > -1e-14


def test_density_peaks_need_no_restart(real_data):
    real_data("mouse_mandibles")
    a, b = map(disk_map, datasets.load_mandibles().surfaces[:2])
    assert a.density.max() > 1e5
    result = semidiscrete(a.uv, a.surface.faces, a.density, b.uv, b.surface.vertex_areas)
    assert result.converged and result.n_iter <= 15
    assert all(step.length > 0 for step in result.history[1:])


def test_crowded_boundary_sites_converge_when_limited_growth_stalls(real_data):
    real_data("teeth")
    teeth = {surface.name: surface for surface in datasets.load_teeth().surfaces}
    result = surface_transport(teeth["P35"], teeth["V09"])
    assert result.converged and result.n_iter <= 15


@pytest.mark.parametrize("radius", [1, 0.5])
def test_update_heights_terminates_on_close_collinear_sites(radius):
    rng = np.random.default_rng(0)
    centers = radius * np.exp(2j * np.pi * rng.random((12, 1)))
    y = np.append(centers * (1 + 1j * np.array([-8e-6, 0, 6e-6])), 0.9 * rng.random(5))
    result = semidiscrete(*SQUARE, np.column_stack([y.real, y.imag]), np.ones(len(y)))
    assert result.converged
    assert_allclose(result.masses, 1 / len(y), rtol=1e-4)


def test_solve_locally_solves_the_dirichlet_problem():
    path = np.arange(9), np.arange(1, 10), np.ones(9)
    is_source = np.arange(10) == 4
    x = solve_locally(path, 2.0 * is_source, is_source, ring_count=2)
    assert_allclose(x, [0, 0, 1, 2, 3, 2, 1, 0, 0, 0], rtol=1e-3)


def test_local_steps_reduce_the_step_count_and_keep_the_cost(monkeypatch):
    a, b = map(disk_map, datasets.make_beans(2, 4000).surfaces)
    problem = a.uv, a.surface.faces, a.density, b.uv, b.surface.vertex_areas
    corrected = semidiscrete(*problem)
    monkeypatch.setattr(newton, "MAX_CORRECTED_STEPS", 0)
    plain = semidiscrete(*problem)
    assert corrected.n_iter < plain.n_iter
    assert corrected.cost == pytest.approx(plain.cost, rel=1e-9)
