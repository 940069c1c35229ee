import csv

import numpy as np
import ot
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.exceptions import ConvergenceWarning

import lotkit
from lotkit import geodesic, transport


def compute_weighted_rms(source, error):
    return np.sqrt((source * error**2).sum() / source.sum())


def make_noise_image(rng, shape):
    """Return noise of a random contrast, with a random fraction of exact zeros."""
    image = np.exp(rng.uniform(0, 3) * rng.normal(size=shape))
    image[rng.random(shape) < rng.choice([0, 0.5, 0.95])] = 0
    image[rng.integers(shape[0]), rng.integers(shape[1])] += 1
    return image


@pytest.mark.parametrize("contrast", [0.5, 1.5])
@pytest.mark.parametrize(
    "shape", [(8, 8), (13, 31), (64, 64), (97, 53), (9, 251), (200, 8), (129, 255), (256, 256)]
)
def test_transport_recovers_planted_maps(make_planted_problem, shape, contrast):
    source, target, map = make_planted_problem(shape, sum(shape), contrast)
    result = transport(source, target)
    assert result.converged
    assert compute_weighted_rms(source, result.map - map) < 0.1
    assert result.distance == pytest.approx(
        compute_weighted_rms(source, map - np.indices(shape)), abs=0.1
    )


def test_cost_matches_the_exact_dotmark_costs(real_data):
    with real_data("../reference/dotmark_costs.tsv").open() as table:
        pairs = list(csv.DictReader(table, delimiter="\t"))
    assert pairs
    for pair in pairs:
        grids = [
            np.loadtxt(real_data("dotmark") / pair[k], delimiter=",") for k in ("source", "target")
        ]
        result, exact = transport(*grids), float(pair["cost"])
        assert result.converged
        assert abs(result.cost - exact) <= 0.02 * exact + 0.35, pair


@pytest.mark.parametrize("seed", range(12))
def test_distance_matches_a_linear_program_on_noise(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(4, 11, 2))
    images = [make_noise_image(rng, shape) for _ in range(2)]
    # Splitting pixels 3 by 3 puts each point measure within 0.14 px of its uniform squares, and
    # the two errors mostly cancel.
    a, b = (np.kron(image / image.sum(), np.ones((3, 3)) / 9).ravel() for image in images)
    points = np.indices(3 * np.array(shape)).reshape(2, -1).T / 3
    exact = ot.emd2(a, b, ot.dist(points), numItermax=10**7) ** 0.5
    assert transport(*images).distance == pytest.approx(exact, abs=0.07)


@pytest.mark.parametrize("seed", range(8))
def test_distance_is_a_metric_and_respects_symmetries(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(8, 40, 2))
    a, b, c = (make_noise_image(rng, shape) for _ in range(3))
    if seed % 2:
        a, b, c = map(lotkit.as_density, (a, b, c))
    result = transport(a, b)
    for equivalent_pair in [(b, a), (a.T, b.T), (a[::-1], b[::-1]), (1e-200 * a, 1e200 * b)]:
        assert transport(*equivalent_pair).distance == pytest.approx(result.distance, abs=0.06)
    assert result.distance <= transport(a, c).distance + transport(c, b).distance + 0.06
    assert compute_weighted_rms(a, result.map - np.indices(shape)) <= result.distance + 1e-9
    centre = np.tensordot(np.indices(shape), b / b.sum())
    assert_allclose(np.tensordot(result.map, a / a.sum()), centre, atol=0.05)


def test_cost_along_one_axis_matches_the_quantile_formula():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 37)) ** 4
    levels = (np.arange(200_000) + 0.5) / 200_000
    x, y = (np.interp(levels, np.append(0, p.cumsum() / p.sum()), range(38)) for p in (a, b))
    result = transport(np.tile(a, (5, 1)), np.tile(b, (5, 1)))
    assert result.cost == pytest.approx(np.mean((x - y) ** 2), rel=1e-3)


def test_identical_images_are_at_distance_zero():
    rng = np.random.default_rng(1)
    for image in [rng.random((17, 20)) + 1, make_noise_image(rng, (40, 33)), np.eye(9)]:
        result = transport(image, image)
        assert result.distance == 0
        assert_array_equal(result.map, np.indices(image.shape))
        assert transport(image, 3 * image).distance < 1e-4


@pytest.mark.parametrize("seed", range(6))
def test_nearly_identical_sparse_images_converge(seed):
    rng = np.random.default_rng(seed)
    image = rng.random((40, 19)) * (rng.random((40, 19)) < 0.2)
    other = image * (1 + 10.0 ** -(seed + 1) * rng.random(image.shape))
    total_variation = np.abs(image / image.sum() - other / other.sum()).sum() / 2
    result = transport(image, other)
    assert result.converged
    assert 0 < result.cost <= total_variation * (40**2 + 19**2) + 0.05**2


@pytest.mark.parametrize("shift", [(0, 7), (-9, 12), (0.3, 0.4)])
def test_map_of_a_translation_equals_the_shift(make_blob, shift):
    source, target = (
        make_blob((61, 70), (33, 25), 4),
        make_blob((61, 70), np.add((33, 25), shift), 4),
    )
    result = transport(source, target)
    assert result.distance == pytest.approx(np.hypot(*shift), abs=0.01)
    assert (
        compute_weighted_rms(
            source, result.map - np.indices((61, 70)) - np.reshape(shift, (2, 1, 1))
        )
        < 0.05
    )


@pytest.mark.parametrize("seed", range(5))
def test_cost_between_single_pixels_is_their_squared_distance(seed):
    start, end = np.random.default_rng(seed).integers(0, 47, (2, 2))
    source, target = np.zeros((2, 47, 64))
    source[*start] = target[*end] = 1
    result = transport(source, target)
    assert result.cost == pytest.approx(((start - end) ** 2).sum(), rel=1e-3)
    assert_allclose(result.map[:, *start], end, atol=0.01)


def test_cost_from_a_pixel_to_a_uniform_image_matches_the_closed_form():
    source = np.zeros((21, 31))
    source[10, 15] = 1
    assert transport(source, np.ones((21, 31))).cost == pytest.approx(
        (20**2 + 30**2) / 12, rel=1e-3
    )


def test_small_distance_keeps_its_relative_accuracy():
    wave = np.cos(np.pi * (np.arange(64) + 0.5) / 64) * np.ones((48, 1))
    result = transport(np.ones((48, 64)), 1 + 1e-4 * wave)
    assert result.distance == pytest.approx(1e-4 * 64 / np.pi / 2**0.5, rel=0.02)


@pytest.mark.parametrize(
    "convert",
    [
        *(np.dtype(kind).type for kind in (np.uint8, np.uint16, bool, np.float32)),
        np.asfortranarray,
        np.ndarray.tolist,
        lambda image: np.broadcast_to(image, image.shape),
    ],
)
def test_array_type_gives_exactly_the_float64_map(convert):
    source, target = np.random.default_rng(2).integers(0, 2, (2, 9, 14)).astype(float)
    converted = convert(source.copy())
    result = transport(converted, convert(target))
    assert result.map.dtype == np.float64
    assert_array_equal(result.map, transport(source, target).map)
    assert_array_equal(converted, source)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (np.full((8, 8), np.nan), "target contains NaN"),
        (-np.eye(8), "target has negative"),
        (np.zeros((8, 8)), "target is zero"),
        (np.ones((8, 9)), r"target has shape \(8, 9\)"),
        (np.ones((8, 8, 3)), "target must have shape.*greyscale"),
        (np.broadcast_to(1, (50_000, 50_000)), "target has .* over the limit"),
    ],
)
def test_transport_rejects_an_invalid_image_by_name(target, message):
    with pytest.raises(ValueError, match=message):
        transport(np.ones((8, 8)), target)


@pytest.mark.parametrize("options", [{"method": "slow"}, {"tol": 0}, {"max_iter": 0}])
def test_transport_rejects_invalid_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        transport(np.eye(8), np.eye(8), **options)


@pytest.mark.parametrize(("method", "floor"), [("fast", 0), ("fast", 0.1), ("haker", 0.1)])
def test_transport_warns_at_the_iteration_limit(make_blob, method, floor):
    source, target = (make_blob((40, 40), centre, 5) + floor for centre in [(12, 10), (25, 28)])
    with pytest.warns(ConvergenceWarning, match="source to target"):
        result = transport(source, target, method, max_iter=2)
    assert not result.converged
    assert result.n_iter == 2
    assert np.isfinite(result.map).all()


def test_geodesic_translates_a_block():
    images = np.zeros((3, 20, 30))
    for k, image in enumerate(images):
        image[2 + 4 * k : 7 + 4 * k, 3 + 9 * k : 8 + 9 * k] = 1 / 25
    assert_allclose(geodesic(images[0], images[2], [0, 0.5, 1]), images, atol=1e-3)


def test_geodesic_conserves_mass_and_has_constant_speed(make_planted_problem):
    source, target, _ = make_planted_problem((48, 60), 3)
    frames = geodesic(source, target, [0, 0.25, 1])
    assert_allclose(frames.sum(axis=(1, 2)), 1)
    assert_allclose(frames[[0, 2]], [source / source.sum(), target / target.sum()], atol=1e-9)
    total_distance = transport(source, target).distance
    assert transport(source, frames[1]).distance == pytest.approx(total_distance / 4, rel=0.02)
    with pytest.raises(ValueError, match="from 0 to 1"):
        geodesic(source, target, [1.5])


def test_push_forward_of_a_translated_block_keeps_its_edges():
    source, target = np.zeros((2, 40, 50))
    source[3:15, 4:20] = target[22:34, 30:46] = 1
    pushed = lotkit.push_forward(source, transport(source, target).map)
    assert abs(pushed - target).sum() < 0.03 * target.sum()


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("floor", [0, 0.3])
def test_cost_of_a_long_strip_matches_the_signal_solver(floor, transposed):
    rng = np.random.default_rng(0)
    signals = rng.random((2, 4000)) * (rng.random((2, 4000)) < 0.9) + floor
    images = np.stack([signals, signals], axis=2 if transposed else 1)
    result = transport(*images)
    assert result.converged
    assert result.distance == pytest.approx(transport(*signals).distance, abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_sharp_images_that_differ_by_rounding_error_have_no_distance(seed):
    rng = np.random.default_rng(seed)
    source = np.maximum(gaussian_filter(rng.normal(size=(31, 36)), 3), 0)
    result = transport(source, source * (1 + 1e-15 * rng.normal(size=source.shape)))
    assert result.converged
    assert result.distance < 1e-4


def test_points_reach_a_distant_gaussian_within_few_iterations():
    rng = np.random.default_rng(0)
    source = (rng.random((5, 60)) > 0.95) * 10 ** rng.uniform(-9, 0, (5, 60))
    target = np.exp(-(np.hypot(*np.indices((5, 60))) ** 2) / 4.5)  # subnormal at the far end
    result = transport(source, target, max_iter=60)
    assert result.converged
    assert np.isfinite(result.history["residual"]).all()
