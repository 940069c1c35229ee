"""``lotkit demo``. Each demo prints its results, and yields its figures with their names."""

import io
from collections.abc import Iterator
from itertools import chain, combinations
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.utils import Bunch
from threadpoolctl import threadpool_limits

from .. import LOT, SurfaceLOT, as_density, datasets, geodesic, plot, stats, transport
from ..baselines import Pixels
from ..experiments.left_right import PUBLISHED, WASSERSTEIN, compare_methods, measure_pairs
from ..surface.distance import SurfaceTransport, surface_distance, surface_transport
from .output import check_output_directory, find_unused_path, print_lines, stage_output
from .parser import Config

DEFAULT_DIRECTORY = Path("lotkit-demo")
N_SPLITS = 5
HIPPOCAMPUS_VERTICES = 1000

type NamedFigures = Iterator[tuple[str, Any]]  # a Figure, or its Axes


def run_command(config: Config) -> None:
    """Run the demo of ``config.dataset``, and write its figures."""
    default = DEFAULT_DIRECTORY if config.overwrite else find_unused_path(DEFAULT_DIRECTORY)
    directory = config.output_directory or default
    check_output_directory(directory, (), config.overwrite)
    demos = {
        None: (run_built_in_demo, run_beans_demo),
        "faces": (run_faces_demo,),
        "hippocampi": (run_hippocampi_demo,),
    }[config.dataset]
    pngs = {}
    # The sets are too small for BLAS threads to help: see `study.MIN_THREADED_SAMPLES`.
    with threadpool_limits(1):
        for name, drawing in chain.from_iterable(demo(config.n_jobs) for demo in demos):
            pngs[name] = io.BytesIO()
            drawing.figure.savefig(pngs[name], format="png", dpi=120)
            plt.close(drawing.figure)
    with stage_output(directory, config.overwrite) as stage:
        for name, png in pngs.items():
            (stage / f"{name}.png").write_bytes(png.getvalue())
    print_lines([f"The figures are in {directory}"])


def run_faces_demo(n_jobs: int | None) -> NamedFigures:
    """Analyze the IMM faces."""
    faces, lot = datasets.load_faces(), LOT(n_jobs=n_jobs)
    print(f"Real data: the IMM faces.\n  Cite: {faces.citation}\n  Terms: {faces.terms}")
    yield from _run_dataset("faces", faces, lot, datasets.load_faces(64).images)
    # Once the eyes are aligned the plain mean is sharp already, so also show faces that keep their
    # positions. Those are still masked by an oval that is placed from the eye landmarks.
    neutral = datasets.load_faces(aligned=False).images[faces.target == 0]
    yield "faces-template-masked", plot.template(lot.fit(neutral))


def run_built_in_demo(n_jobs: int | None) -> NamedFigures:
    """Analyze generated shapes and digits."""
    print("Built-in data: generated shapes and scikit-learn's digits. Nothing is downloaded.")
    print("For real photographs, run: lotkit demo faces")
    lot = LOT(smoothing=1, template_iter=1, n_jobs=n_jobs)
    smileys, digits = datasets.make_shapes(60, 48), datasets.load_digits(digits=(3, 8))
    for field in "images", "target", "groups":
        digits[field] = digits[field][:60]
    yield from _run_dataset("blobs", datasets.make_shapes(60, 32, kind="blobs"), lot)
    yield from _run_dataset("smileys", smileys, lot)
    yield from _run_dataset("digits", digits, lot)
    first, second = (as_density(image, lot.smoothing) for image in smileys.images[:2])
    yield "smileys-geodesic", plot.geodesic(geodesic(first, second, np.linspace(0, 1, 5)))
    yield "smileys-map", plot.deformed_grid(transport(first, second).map, second)


def _run_dataset(
    name: str, data: Bunch, lot: LOT, small_images: np.ndarray | None = None
) -> NamedFigures:
    """Print and draw one set's results. Cross-validation uses ``small_images``, if given."""
    images, labels = data.images, (data.target, data.groups)
    classes = " or ".join(data.target_names)
    print(f"\n{name}: {len(images)} images of {images.shape[1]} px ({classes})", flush=True)

    # The figures share one template, which is fitted without the fifth that is held out.
    held_out = stats.held_out_projection(images, *labels, lot)
    fitted = held_out.embedding
    modes = stats.principal_modes(fitted.transform(images))
    yield f"{name}-template", plot.template(fitted)
    yield f"{name}-modes", plot.modes(modes, fitted)
    yield f"{name}-discriminant", plot.discriminant(held_out, names=data.target_names)
    print(f"  {len(modes.std)} modes explain {modes.explained.sum():.0%} of the variance")
    print(
        f"  discriminant: Kolmogorov-Smirnov p = {held_out.pvalue:.1g} "
        f"on {held_out.test.sum()} held-out images"
    )

    images = images if small_images is None else small_images
    print(f"  linear SVM, {N_SPLITS} grouped folds at {images.shape[1]} px:", flush=True)
    scores = {
        method: stats.cross_validate(images, *labels, embedding, n_splits=N_SPLITS, control=True)
        for method, embedding in {"LOT": lot, "pixels": Pixels(lot.smoothing, lot.floor)}.items()
    }
    for method, result in scores.items():
        print(f"    {method:7}{result}")
    yield f"{name}-accuracy", plot.method_scores(scores)


def run_beans_demo(n_jobs: int | None) -> NamedFigures:
    """Show the distance and the embedding, on generated shapes in random poses."""
    data = datasets.make_beans(30, 600, posed=True)
    print(f"\nbeans: {len(data.surfaces)} generated surfaces, {' or '.join(data.target_names)}")
    print("  (for real surfaces, run: lotkit demo hippocampi)", flush=True)
    pair = surface_transport(*data.surfaces[:2])
    print(f"  conformal Wasserstein distance between the first two: {pair.distance:.3f}")
    yield "beans-disks", _draw_pair(pair, list(data.target_names))

    lot = SurfaceLOT(n_jobs=n_jobs)
    samples = lot.prepare(data.surfaces)
    Z = lot.fit_transform(samples)
    direct = [surface_distance(a, b) for a, b in combinations(data.surfaces[:5], 2)]
    agreement = spearmanr(direct, pdist(Z[:5])).statistic
    print(f"  SurfaceLOT against it, on {len(direct)} pairs: rank correlation {agreement:.2f}")
    yield "beans-modes", plot.shape_modes(stats.principal_modes(Z, 2), lot)
    difference = plot.class_difference(lot, Z, data.target, names=data.target_names)
    yield "beans-difference", difference
    held_out = stats.held_out_projection(samples, data.target, None, lot)
    yield "beans-discriminant", plot.shape_discriminant(held_out, names=data.target_names)
    scores = stats.cross_validate(samples, data.target, None, lot, n_splits=5, control=True)
    print(f"  linear SVM, 5 folds: {scores}")


def run_hippocampi_demo(n_jobs: int | None) -> NamedFigures:
    """Run the left-right experiment of Ma et al. on both cohorts, with SurfaceLOT beside it."""
    n_jobs = n_jobs or -1  # all cores by default, since this demo runs for minutes on one
    for cohort in ("ideas", "unam"):
        data, stem = datasets.load_hippocampi(cohort, HIPPOCAMPUS_VERTICES), f"hippocampi-{cohort}"
        if cohort == "ideas":
            print(f"Real data: hippocampi.\n  Cite: {data.citation}\n  Terms: {data.terms}")
        controls, patients = np.bincount(data.target)
        print(f"\n{cohort.upper()}: {controls} controls and {patients} patients with epilepsy")
        print(f"  measuring both sides, at {HIPPOCAMPUS_VERTICES:,} vertices each", flush=True)
        measured = measure_pairs(
            data.left, data.right, mirrored=False, corresponding=True, n_jobs=n_jobs
        )
        curves = compare_methods(measured, data.target, n_jobs=n_jobs)
        print(f"  {'AUC over 100 random splits':28}{'here':14}Ma et al., on other people")
        for name, roc in curves.items():
            published = f"{PUBLISHED[name]:.3f}" if name in PUBLISHED else "-"
            print(f"  {name:28}{roc.auc:.2f} ± {roc.auc_std:.2f}   {published}")
        yield f"{stem}-roc", plot.roc_curves(curves)
        distances = measured.features[WASSERSTEIN]
        ax = plot.histograms(distances, data.target, data.target_names, f"left-right {WASSERSTEIN}")
        yield f"{stem}-distances", ax

        # Each patient's affected side against the other one, so that left and right weigh equally.
        patient = data.affected_side != "none"
        samples = [measured[side][k] for side in ("left", "right") for k in np.flatnonzero(patient)]
        affected = np.concatenate([data.affected_side[patient] == s for s in ("left", "right")])
        lot = SurfaceLOT()
        Z, names = lot.fit_transform(samples), {False: "other side", True: "affected side"}
        yield f"{stem}-modes", plot.shape_modes(stats.principal_modes(Z, 3), lot)
        yield f"{stem}-difference", plot.class_difference(lot, Z, affected, names=names)
    pair = surface_transport(data.left[0], data.right[0])
    yield "hippocampi-disks", _draw_pair(pair, ["left", "right"])


def _draw_pair(pair: SurfaceTransport, names: list[str]) -> Figure:
    """Draw both surfaces with their cuts and a checkerboard, and their measures on the disk."""
    figure, rows = plt.subplots(2, 2, figsize=(6.5, 6), layout="constrained")
    for (shape, disk), disk_map, name in zip(rows, (pair.source, pair.target), names, strict=True):
        plot.texture(disk_map, ax=shape).set_title(name)
        plot.disk_measure(disk_map, disk)
    figure.suptitle(f"conformal Wasserstein distance {pair.distance:.3f}")
    return figure
