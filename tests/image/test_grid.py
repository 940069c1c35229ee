import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from lotkit import transport
from lotkit.image.grid import accumulate_lines, prolong_field, restrict_field


def test_prolongation_inverts_restriction_on_a_quadratic():
    rows, columns = np.indices((12, 16))
    field = 0.3 * rows**2 - rows * columns + 2.0 * columns
    error = (prolong_field(restrict_field(field) / 4, field.shape) - field)[2:-2, 2:-2]
    assert_allclose(error, 0.3 / 4)  # a block's mean exceeds its central value by this constant


@pytest.mark.parametrize("shape", [(7, 5), (9, 300)])
@pytest.mark.parametrize("axis", [0, 1])
def test_accumulate_lines_equals_cumsum(shape, axis):
    image = np.random.default_rng(0).random(shape)
    assert_array_equal(accumulate_lines(image, axis), image.cumsum(axis))


@pytest.mark.parametrize("floor", [0, 0.2])
def test_block_size_does_not_change_a_transport(monkeypatch, floor):
    images = gaussian_filter(np.random.default_rng(0).normal(size=(2, 45, 38)), 3, axes=(1, 2))
    images = np.maximum(images, 0) + floor * images.max()
    expected = transport(*images, tol=1e-6)
    monkeypatch.setattr("lotkit.image.grid.BLOCK_SIZE", 150)
    result = transport(*images, tol=1e-6)
    assert result.cost == pytest.approx(expected.cost)
    assert_allclose(result.map, expected.map, atol=1e-5)
