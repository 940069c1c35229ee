"""Image transport against other libraries.

*Back-and-forth* is the C++ code of Jacobs and Léger (Math-Jacobs/bfm). Its rows are absent if its
module `w2` cannot be imported. Unless a row names its default step, it gets the best of six initial
step sizes, chosen per input at up to 256 px; the search is not timed. *To 0.1%* stops it at the
first iteration whose dual value is within 0.1% of lotkit's distance, or above it, or else after 20.
That favours it, since it has no such stopping rule of its own. lotkit's default certifies a far
smaller error on sharp images, and *certified to 0.1%* is lotkit with `tol` raised to equal
accuracy.

PyTransKit's CLOT receives images of mean 1 and, for each image, whichever of five rates from 0.001
to 0.1 and two momenta brings its map nearest to lotkit's at a tolerance of 0.0001 px; the search is
not timed. POT solves the linear program between pixel centres exactly, which gives a longer
distance than lotkit's between uniform squares. The L1 error is that of the source pushed forward by
the map, at unit mass.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import ot
from pytranskit.optrans.continuous.clot import CLOT
from scipy.ndimage import zoom

from lotkit import LOT, as_density, datasets, push_forward, transport
from lotkit.image.primal_dual import LONG_DISTANCE

from . import back_and_forth as bfm
from .timing import time_call

SMOOTH_SIZES, BINARY_SIZES = (128, 256, 512), (128, 256, 512, 1024)
MAX_TUNING_SIZE = 256  # larger images reuse its step size, which is relative to the density


def compute_errors(
    source: np.ndarray, target: np.ndarray, reference: np.ndarray, map: np.ndarray
) -> tuple[float, float]:
    """Return the map error from ``reference`` and the L1 error, for images of unit mass."""
    if not np.isfinite(map).all():
        return np.inf, np.inf
    map_error = np.sqrt((source * (map - reference) ** 2).sum())
    return float(map_error), float(np.abs(push_forward(source, map) - target).sum())


def average_rows(case: str, size: int, values: dict[str, list[tuple]]) -> Iterator[dict]:
    """Yield one row per solver, from its seconds and `compute_errors` on each image."""
    for solver, runs in values.items():
        means = zip(["seconds", "map error (px)", "L1 error"], np.mean(runs, 0), strict=True)
        yield {"case": case, "size": size, "solver": solver, **dict(means)}


def time_template_to_images(name: str) -> Iterator[dict]:
    """Time two evenly spaced images of the set, from the template of twelve others."""
    steps = {}
    for size in SMOOTH_SIZES:
        images = getattr(datasets, f"load_{name}")(size).images
        indices = np.linspace(1, len(images) - 2, 12).astype(int)
        source, values = LOT().fit(images[indices + 1]).template_, {}
        for index in indices[3::6]:
            target = as_density(images[index])
            reference = transport(source, target, tol=1e-4)
            result, seconds = time_call(partial(transport, source, target))
            runs = {"lotkit": (seconds, result.map)}
            if bfm.check_available():
                if size <= MAX_TUNING_SIZE:
                    steps[index] = bfm.find_best_step(source, target, reference.distance)
                problem = source, target, steps[index]
                solvers = {
                    "20 iterations": partial(bfm.run_iterations, *problem, 20),
                    "to 0.1%": partial(bfm.run_to_accuracy, *problem, reference.distance),
                }
                for label, solve in solvers.items():
                    iterate, seconds = time_call(solve, 1)
                    runs[f"back-and-forth, {label}"] = seconds, iterate.compute_map()
            for solver, (seconds, map) in runs.items():
                errors = compute_errors(source, target, reference.map, map)
                values.setdefault(solver, []).append((seconds, *errors))
        yield from average_rows(f"template to {name}", size, values)


def draw_disks(size: int, *disks: tuple[float, float, float]) -> np.ndarray:
    """Return the union of ``disks``, each a row, a column and a radius in shares of the side."""
    rows, columns = (np.indices((size, size)) + 0.5) / size
    return np.any([np.hypot(rows - y, columns - x) < radius for y, x, radius in disks], axis=0)


def draw_ring_and_cross(size: int) -> list[np.ndarray]:
    offset = abs((np.arange(size) + 0.5) / size - 0.5)
    bar = np.outer(offset < 0.06, offset < 0.35)
    return [draw_disks(size, (0.5, 0.5, 0.35)) ^ draw_disks(size, (0.5, 0.5, 0.25)), bar | bar.T]


def draw_silhouettes(images: np.ndarray, size: int) -> list[np.ndarray]:
    """Return where each image, resampled to ``size``, exceeds its mean."""
    return [zoom(1.0 * image, size / len(image), order=1) > image.mean() for image in images]


def create_binary_pairs() -> dict[str, Callable[[int], list[np.ndarray]]]:
    corners = [(y, x, 0.1) for y, x in product([0.2, 0.8], repeat=2)]
    ducks = datasets.load_birds(256).images
    return {
        "a disk to four": lambda n: [draw_disks(n, (0.5, 0.5, 0.2)), draw_disks(n, *corners)],
        "two disks to one": lambda n: [
            draw_disks(n, (0.3, 0.3, 0.15), (0.7, 0.6, 0.12)),
            draw_disks(n, (0.35, 0.7, 0.2)),
        ],
        "a ring to a cross": draw_ring_and_cross,
        "two digits": partial(draw_silhouettes, datasets.load_digits(28).images[[-1, -2]]),
        "two ducks": partial(draw_silhouettes, ducks[[40, 100]]),
        "two other ducks": partial(draw_silhouettes, ducks[[27, 74]]),
    }


def time_sharp_pair(
    case: str, make_pair: Callable[[int], list[np.ndarray]], sizes: tuple[int, ...]
) -> Iterator[dict]:
    best_step = bfm.DEFAULT_STEP
    for size in sizes:
        pair, row = [image.astype(float) for image in make_pair(size)], {"case": case, "size": size}
        result, seconds = time_call(partial(transport, *pair))
        distance, runs = result.distance, {"lotkit": (result, seconds)}
        tol = (2 * bfm.ACCURACY) ** 0.5 * np.clip(distance, 1, LONG_DISTANCE)
        if case.startswith("binary"):
            runs["lotkit, certified to 0.1%"] = time_call(partial(transport, *pair, tol=tol))
        if bfm.check_available():
            if size <= MAX_TUNING_SIZE:
                best_step = bfm.find_best_step(*pair, distance)
            for label, step in [("best step", best_step), ("default step", bfm.DEFAULT_STEP)]:
                solve = partial(bfm.run_to_accuracy, *pair, step, distance)
                runs[f"back-and-forth, to 0.1%, {label}"] = time_call(solve)
        for solver, (result, seconds) in runs.items():
            yield row | {"solver": solver, "seconds": seconds, "distance (px)": result.distance}


def run_pytranskit(
    source: np.ndarray, target: np.ndarray, rate: float, momentum: float
) -> np.ndarray:
    solver = CLOT(lr=rate, momentum=momentum)
    solver.forward(source * source.size, target * target.size)
    return solver.transport_map_


def compare_with_pytranskit() -> Iterator[dict]:
    faces = datasets.load_faces(128).images
    lot, values = LOT().fit(faces[::4]), {}
    for face in faces[5::80]:
        source, target = lot.template_, as_density(face)
        find_errors = partial(
            compute_errors, source, target, transport(source, target, tol=1e-4).map
        )
        embedded, seconds = time_call(partial(lot.transform, [face]))
        runs = {"lotkit, LOT.transform": (lot.maps(embedded)[0], seconds)}
        flow, seconds = time_call(partial(transport, source, target, "haker"))
        runs["lotkit, Haker flow"] = flow.map, seconds
        settings = product([0.001, 0.003, 0.01, 0.03, 0.1], [0, 0.9])
        trials = [time_call(partial(run_pytranskit, source, target, *s), 1) for s in settings]
        runs["PyTransKit CLOT"] = trials[np.argmin([find_errors(map)[0] for map, _ in trials])]
        for name, (map, seconds) in runs.items():
            values.setdefault(name, []).append((seconds, *find_errors(map)))
    yield from average_rows("embed a face", 128, values)


def compare_with_pot(size: int) -> Iterator[dict]:
    source, target = map(as_density, datasets.load_galaxies(size).images[[7, 107]])
    points = np.indices(source.shape).reshape(2, -1).T.astype(float)
    solvers = {
        "lotkit": lambda: transport(source, target).distance,
        "POT network simplex": lambda: (
            ot.emd2(source.ravel(), target.ravel(), ot.dist(points), numItermax=10**8) ** 0.5
        ),
    }
    for name, solver in solvers.items():
        distance, seconds = time_call(solver)
        row = {"case": "galaxy to galaxy", "size": size, "solver": name}
        yield row | {"seconds": seconds, "distance (px)": distance}


def load_dotmark_pair(kind: str, size: int) -> list[np.ndarray]:
    return list(datasets.load_dotmark(kind, size).images)


def run() -> Iterator[dict]:
    for name in ["faces", "galaxies", "birds", "nuclei"]:
        yield from time_template_to_images(name)
    for name, make_pair in create_binary_pairs().items():
        yield from time_sharp_pair(f"binary, {name}", make_pair, BINARY_SIZES)
    for kind in ["CauchyDensity", "ClassicImages", "Shapes"]:
        yield from time_sharp_pair(f"DOTmark {kind}", partial(load_dotmark_pair, kind), (256,))
    yield from compare_with_pytranskit()
    for size in (8, 16, 32, 64):
        yield from compare_with_pot(size)
