import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

from lotkit import transport
from lotkit.image.balance import Balance
from lotkit.image.grid import compute_divergence, compute_gradient
from lotkit.image.newton import IterationLog
from lotkit.image.primal_dual import run_primal_dual


@pytest.fixture
def problem():
    """A balance between two noise images, and a smooth random potential."""
    rng = np.random.default_rng(0)
    source, target = (image / image.mean() for image in rng.random((2, 11, 14)) ** 3)
    return Balance(source, target), 10 * gaussian_filter(rng.normal(size=(11, 14)), 1)


def test_surplus_is_the_gradient_of_the_dual(problem):
    balance, h = problem
    change = 1e-6 * np.random.default_rng(1).normal(size=h.shape)
    difference = (balance.compute_dual(h + change) - balance.compute_dual(h - change)) / 2
    assert difference == pytest.approx(np.vdot(balance.compute_state(h).surplus, change), rel=1e-5)


def test_hessian_is_a_weighted_laplacian(problem):
    balance, h = problem
    change = 1e-7 * np.random.default_rng(1).normal(size=h.shape)
    before, after = balance.compute_state(h), balance.compute_state(h + change)
    expected = compute_divergence(before.density * compute_gradient(change))
    assert_allclose(after.surplus - before.surplus, expected, atol=1e-11)


def test_certify_returns_a_feasible_plan_and_a_gap_that_bounds_its_excess_cost(problem):
    balance, h = problem
    plan, gap = balance.certify(h)
    assert_allclose(plan.interpolate_image(0), balance.source, atol=1e-9)
    assert_allclose(plan.interpolate_image(1), balance.target, atol=1e-9)
    optimal_h = transport(balance.source, balance.target, tol=1e-5).potential
    optimal_plan, optimal_gap = balance.certify(optimal_h)
    assert optimal_gap < 1e-5
    assert 0 < plan.centred_cost - optimal_plan.centred_cost <= gap


@pytest.fixture
def sparse_balance():
    """A balance between images that have empty rows and columns, inside and at the boundary."""
    source, target = np.random.default_rng(2).random((2, 12, 15))
    source[[0, 4, 5, 11]] = source[:, 7] = target[:, [0, 1, 6, 9, 10, 14]] = target[3] = 0
    return Balance(source / source.mean(), target / target.mean())


def test_surplus_is_the_gradient_of_the_dual_on_the_support_grid(sparse_balance):
    h, change = np.random.default_rng(1).normal(size=(2, 8, 9))
    duals = [sparse_balance.compute_dual(h + length * change) for length in (1e-6, -1e-6)]
    expected = np.vdot(sparse_balance.compute_state(h).surplus, change)
    assert (duals[0] - duals[1]) / 2e-6 == pytest.approx(expected, rel=1e-5)


def test_dual_meets_the_primal_cost_on_the_support_grid(sparse_balance):
    result = transport(sparse_balance.source, sparse_balance.target, tol=1e-5)
    plan, gap = sparse_balance.certify(result.potential)
    dual = sparse_balance.compute_dual(result.potential[np.ix_(*sparse_balance.grid)])
    assert gap < 1e-8
    assert 2 * dual / sparse_balance.mass + 2 / 12 == pytest.approx(plan.centred_cost, abs=1e-7)


@pytest.mark.parametrize("max_iter", [1, 2, 3])
def test_residual_bounds_the_excess_cost_of_an_unfinished_solve(sparse_balance, max_iter):
    optimal_h = transport(sparse_balance.source, sparse_balance.target, tol=1e-5).potential
    optimal_plan, _ = sparse_balance.certify(optimal_h)
    _, pivot, gap, converged = run_primal_dual(
        sparse_balance, np.zeros((8, 9)), 1e-5, IterationLog(max_iter)
    )
    assert not converged
    assert 0 < sparse_balance.create_plan(pivot).centred_cost - optimal_plan.centred_cost <= gap


def test_potential_balances_the_mass_on_all_pixels(sparse_balance):
    source, target = sparse_balance.source, sparse_balance.target
    h = transport(source, target, tol=1e-5).potential
    surplus = Balance(source + 1e-12, target + 1e-12).compute_state(h).surplus
    assert_allclose(surplus, 0, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_surplus_of_many_row_blocks_is_inflow_minus_outflow(dtype):
    rng = np.random.default_rng(0)
    source, target = (image / image.mean() for image in rng.random((2, 301, 140)))
    h = gaussian_filter(rng.normal(size=source.shape), 1)

    def integrate_cells(image, h):
        edges = np.arange(image.shape[1] + 1)
        cuts = edges + np.pad(np.diff(h), [(0, 0), (1, 1)])
        cdfs = np.pad(image.cumsum(axis=1), [(0, 0), (1, 0)])
        return np.diff([np.interp(c, edges, cdf) for c, cdf in zip(cuts, cdfs, strict=True)])

    expected = integrate_cells(source, h) - integrate_cells(target.T, -h.T).T
    assert_allclose(Balance(source, target).compute_state(h, dtype).surplus, expected, atol=1e-6)


def test_blurred_density_falls_with_the_squared_distance_from_mass():
    source, target = np.zeros((2, 2, 200))
    source[:, 100], target[:] = 200, 1
    balance = Balance(source, target)
    blurred = balance.sample_blurred_density(balance.compute_state(np.zeros((2, 200))))
    offsets = np.arange(-8, 9)
    assert_allclose(blurred[1, 0, 100 + offsets], 200 / np.pi / (1 + offsets**2), rtol=0.06)
