import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

from lotkit.image.grid import compute_divergence, compute_gradient
from lotkit.image.line_multigrid import create_line_cycle
from lotkit.image.multigrid import solve_poisson


@pytest.mark.parametrize("shape", [(9, 12), (45, 70), (3, 301)])
def test_solve_poisson_recovers_a_planted_solution(shape):
    rng = np.random.default_rng(0)
    expected = gaussian_filter(rng.normal(size=shape), 2)
    weights = rng.uniform(0.2, 5, (2, *shape))
    weights[0, -1] = weights[1, :, -1] = 0
    x = np.zeros(shape)
    for _ in range(3):
        residual = -compute_divergence(weights * compute_gradient(expected - x))
        x += solve_poisson(weights, residual, max_cycles=15)
    assert_allclose(x - x.mean(), expected - expected.mean(), atol=1e-3)


@pytest.mark.parametrize("shape", [(45, 70), (64, 33), (2, 701)])
def test_line_relaxation_solves_with_weights_of_high_contrast(shape):
    rng = np.random.default_rng(0)
    weights = np.ones((2, *shape))
    weights[0, :, 10:25] = weights[1, 20:40, 26:] = 1e-6
    weights[0, -1] = weights[1, :, -1] = 0
    flux = weights * compute_gradient(gaussian_filter(rng.normal(size=shape), 2))
    rhs = residual = -compute_divergence(flux)
    for _ in range(4):
        x = solve_poisson(weights, residual, max_cycles=3, is_smooth=False)
        residual = residual + compute_divergence(weights * compute_gradient(x))
    assert abs(residual).sum() < 1e-3 * abs(rhs).sum()


@pytest.mark.parametrize("shape", [(40, 33), (41, 33), (3, 400), (400, 3)])
def test_line_cycle_is_symmetric_and_positive(shape):
    rng = np.random.default_rng(0)
    weights = 10 ** rng.uniform(-3, 0, (2, *shape))
    weights[0, -1] = weights[1, :, -1] = 0
    a, b = (rhs - rhs.mean() for rhs in rng.normal(size=(2, *shape)))
    apply_cycle = create_line_cycle(*weights)
    assert np.vdot(a, apply_cycle(b)) == pytest.approx(np.vdot(b, apply_cycle(a)), rel=1e-7)
    assert np.vdot(a, apply_cycle(a)) > 0


@pytest.mark.parametrize("size", [128, 1024])
def test_one_jacobi_cycle_removes_most_of_a_broad_error_at_any_size(size):
    wave = np.cos(np.pi * (np.arange(size) + 0.5) / size)
    expected, weights = np.outer(wave, wave), np.ones((2, size, size))
    weights[0, -1] = weights[1, :, -1] = 0
    gradient = compute_gradient(expected)
    x = solve_poisson(weights, -compute_divergence(gradient))
    assert np.linalg.norm(compute_gradient(x) - gradient) < 0.3 * np.linalg.norm(gradient)
