"""The one pipeline for images, surfaces and pairs: embed, find modes, classify and evaluate.

Each kind of sample has an ``embed_*`` function, which fits ``lot`` unless a model is given. It
returns the result of ``lot.embed`` with ``measurements``, ``notes`` and ``methods``: by name, the
samples to cross-validate and their transformer, or None if they are feature rows.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch

from .. import LOT, Model, Surface, SurfaceLOT, principal_modes
from ..io.files import format_truncated_list
from ..io.surfaces import get_mesh, get_table_sides
from ..stats import PenalizedRegression
from ..stats.design import encode_covariates, standardize_columns
from .evaluation import (
    cross_validate_classifier,
    cross_validate_target,
    fit_classifier,
    select_rows,
)
from .inference import (
    add_effect,
    add_tests,
    compute_channel_densities,
    compute_significance_maps,
    find_outliers,
)
from .pairs import compute_deviation, embed_pairs, evaluate_pairs, select_controls
from .preparations import compare_preparations
from .result import Analysis
from .templates import get_template_size, select_samples_at_random

MIN_VARIATION = 1e-9  # of any embedding coordinate; below it the samples are identical
MIN_BASELINE_VARIATION = 1e-6  # of a logarithm, whose argument may have single precision
MIN_GROUP_COUNT = 2  # per class: one to train on and one to test on
MIN_PAIRED_GROUP_COUNT = 4  # per class, so that a random quarter can be held out
DIAGNOSTICS = "converged", "residual", "n_iter"


def analyze_samples(
    data: Bunch,
    lot: LOT | SurfaceLOT | None = None,
    *,
    model: Model | None = None,
    controls: str | None = None,
    preparations: Mapping[str, np.ndarray] | None = None,
    n_modes: int = 4,
    n_splits: int = 5,
    n_jobs: int | None = None,
) -> Analysis:
    """Do what ``lotkit images`` and ``lotkit surfaces`` do between loading and writing.

    Fits the template and the modes, finds outliers, and tests by permutation whether the samples
    depend on their classes or continuous target, beyond any covariates. A classifier or regression
    is cross-validated on LOT and on baselines: the pixels, area and total intensity, or the area
    and extents. Each fold consists of whole groups, and is scored by a template and a predictor
    that were fitted without it. Pairs go through the left-right study of Ma et al. instead, which
    compares each class with the controls.

    Parameters
    ----------
    data : Bunch
        The result of `load_images` or `load_surfaces`.
    lot : LOT or SurfaceLOT, optional
        The embedding's settings, by default those of its class. A copy is fitted. A table with both
        sides turns on ``reflect``, and one with markers that fix the rotation turns off ``rotate``.
        ``spacing`` and ``channel_axis`` come from ``data``. Not for pairs.
    model : Model, optional
        Fit nothing, and score the samples with this model. Load them with its ``preparation``.
    controls : str, optional
        For pairs, the healthy class. The default is the one named control, healthy, normal or HC.
    preparations : dict of str to (N, H, W) array, optional
        Versions of ``data.images`` to compare in nested folds, for classes; by default none. Each
        costs one more cross-validation. All other results are still those of ``data``.
    n_modes : int, default 4
        The number of principal modes.
    n_splits : int, default 5
        The number of folds, or of groups if that is smaller. Pairs use 100 random splits instead.
    n_jobs : int, optional
        The number of joblib workers; by default that of the embedding.

    Examples
    --------
    >>> import tempfile, lotkit
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     for k in range(8):
    ...         side, row = (3, 8)[k % 2], 2 + k // 2
    ...         image = Image.new("L", (16, 16))
    ...         image.paste(255, (4, row, 4 + side, row + side))
    ...         image.save(f"{directory}/{k}_{('small', 'large')[k % 2]}.png")
    ...     data = lotkit.load_images(directory, label_pattern="*_{label}")
    >>> analysis = lotkit.analyze_samples(data, n_splits=4)
    >>> analysis.cross_validation["LOT"].scores.balanced_accuracy
    1.0
    """
    has_images, is_paired, is_new_model = "images" in data, "left" in data, model is None
    if lot is not None and (model or is_paired):
        raise ValueError("lot cannot be given with a model, or for pairs.")
    if controls and (model or not is_paired):
        raise ValueError("controls applies only when fitting to pairs.")
    if preparations:
        _check_preparations(preparations, data, model)
    if model:
        _check_model(model, data)
    elif len(data.names) < 2 and not is_paired:
        raise ValueError("There is one sample. Give two or more, or a --model (model=).")
    lot = copy(model.lot) if model else clone(lot or (LOT() if has_images else SurfaceLOT()))
    lot.n_jobs = n_jobs or lot.n_jobs

    is_included = np.zeros(len(data.names), dtype=bool)
    notes: list[str] = []
    if is_new_model:
        min_group_count = MIN_PAIRED_GROUP_COUNT if is_paired else MIN_GROUP_COUNT
        is_included, notes = _select_classifiable_samples(data, min_group_count)
    if is_paired:
        controls = select_controls(data, is_included, controls)
        embedded = embed_pairs(data, lot, model, is_included)
        preparation = data.preparation | {"mirrored": embedded.mirrored, "controls": controls}
    else:
        embedded = (embed_images if has_images else embed_surfaces)(data, lot, model)
        preparation = data.preparation

    Z, modes = embedded.embedding, None
    if is_new_model and np.ptp(Z, axis=0).max() > MIN_VARIATION:
        modes = principal_modes(Z, n_modes)
    elif is_new_model:
        notes.append("The embedded samples are identical, so there are no modes.")
    analysis = Analysis(
        data=data,
        model=model
        or Model(lot, preparation, Z.mean(axis=0), modes.directions if modes else Z[:0]),
        embedding=Z,
        diagnostics={key: embedded[key] for key in DIAGNOSTICS if key in embedded},
        measurements=embedded.measurements,
        remarks=[[*a, *b] for a, b in zip(data.remarks, embedded.repairs, strict=True)],
        notes=notes + embedded.notes,
        is_new_model=is_new_model,
        modes=modes,
    )
    if not is_paired:  # A pair that is far from the others is the finding of that study.
        analysis.outliers = find_outliers(Z, data.target)
    if modes and is_included.any():
        if is_paired:
            evaluate_pairs(analysis, embedded, is_included)
            distances = embedded.measurements["wasserstein_distance"]
            add_tests(analysis, {"Wasserstein distance": distances}, is_included)
        else:
            _evaluate_methods(analysis, embedded.methods, is_included, n_splits)
    if preparations and analysis.cross_validation:
        try:
            analysis.preparations = compare_preparations(analysis, preparations)
        except ValueError as error:  # such as an inner training fold with one class
            analysis.notes.append(f"The preparations could not be compared. {error}")
    if analysis.model.deviation is not None:
        analysis.measurements["deviation"] = compute_deviation(embedded, analysis.model.deviation)
    return analysis


def embed_images(data: Bunch, lot: LOT, model: Model | None) -> Bunch:
    """Embed ``data.images``. The baselines are their smoothed pixels, area and total intensity."""
    images = data.images
    np.empty((2, *images.shape))  # raises MemoryError now if the embedding cannot fit
    if model is None:
        lot.set_params(**{key: data[key] for key in ("spacing", "channel_axis") if data.get(key)})
        is_selected = select_samples_at_random(len(images), get_template_size(lot))
        lot.fit(images[is_selected], names=data.names[is_selected].tolist())
    # The area of a uniform object with the same sum and sum of squares, which needs no threshold.
    areas = np.array([image.sum(dtype=float) ** 2 / np.vdot(image, image) for image in images])
    pixels = FunctionTransformer(_compute_pixel_rows, kw_args={"lot": lot})
    return Bunch(
        **lot.embed(images, data.names.tolist()),
        repairs=[[]] * len(images),
        measurements={"total_intensity": data.total_intensity},
        notes=[],
        methods={
            "LOT": (images, lot),
            "pixels": (images, pixels),
            "volume" if data.get("spacing") else "area": (np.log(areas)[:, None], None),
            "total intensity": (np.log(data.total_intensity)[:, None], None),
        },
    )


def _compute_pixel_rows(images: np.ndarray, lot: LOT) -> np.ndarray:
    return compute_channel_densities(lot, images).reshape(len(images), -1)


def embed_surfaces(data: Bunch, lot: SurfaceLOT, model: Model | None) -> Bunch:
    """Embed ``data.surfaces``. The baseline is their area and extents."""
    notes = []
    if model is None:
        if {"marker", "end1"} & set(data.preparation["markers"]):
            lot.set_params(rotate=False)
        if {"left", "right"} <= set(get_table_sides(data)):
            lot.set_params(reflect=True)
            notes.append("The table has left and right sides, so mirror images are matched.")
        if not lot.size:
            notes.append("LOT compares shape only, unlike the baseline; --with-size adds size.")
    samples = lot.prepare(data.surfaces)
    embedded = (lot if model else lot.fit(samples)).embed(samples)
    for index in np.flatnonzero(embedded.reflected):
        embedded.repairs[index] = [*embedded.repairs[index], "mirrored"]
    extents = np.array([_measure_extents(get_mesh(surface)) for surface in data.surfaces])
    return Bunch(
        **embedded,
        measurements={"vertex_count": data.vertex_count},
        notes=notes,
        methods={"LOT": (samples, lot), "area and extents": (extents, None)},
    )


def _measure_extents(surface: Surface) -> np.ndarray:
    """Return the logarithms of the root of the area and of the three principal deviations."""
    centers, areas = surface.vertices[surface.faces].mean(axis=1), surface.face_areas
    variances = np.linalg.eigvalsh(np.cov(centers.T, aweights=areas, bias=True))
    return np.log([areas.sum(), *variances.clip(1e-12 * areas.sum())]) / 2


def _check_model(model: Model, data: Bunch) -> None:
    if (model.kind == "images", model.paired) != ("images" in data, "left" in data):
        kind = "pairs of surfaces" if model.paired else f"single {model.kind}"
        raise ValueError(f"model is a model of {kind}, but data holds another kind of sample.")
    model.encode_covariates(data.get("covariates"), len(data.names))  # raises before the solves
    if model.kind == "images":
        overridable: dict = dict.fromkeys(
            ["keep_scale", "scale", "clip_negative", "stack_axis", "voxel_size"]
        )
        if model.preparation.label_values is None:
            overridable["label_values"] = None
        if replace(data.preparation, **overridable) != replace(model.preparation, **overridable):
            raise ValueError("The images must be loaded with preparation=model.preparation.")


def _check_preparations(preparations: Mapping, data: Bunch, model: Model | None) -> None:
    if model or "images" not in data or data.target is None:
        raise ValueError("Preparations can be compared only for images with classes, and no model.")
    for name, images in preparations.items():
        if len(images) != len(data.names):
            raise ValueError(
                f"preparations[{name!r}] must have {len(data.names)} images, but has {len(images)}."
            )


def _select_classifiable_samples(data: Bunch, min_group_count: int) -> tuple[np.ndarray, list[str]]:
    """Return a mask of the samples whose class has enough groups, and notes on the others."""
    if data.get("continuous_target") is not None:
        return np.ones(len(data.names), bool), []
    if data.target is None:
        return np.zeros(len(data.names), bool), ["There are no classes, so there is no classifier."]
    class_groups = set(zip(data.target.tolist(), data.groups.tolist(), strict=True))
    has_enough = np.bincount([label for label, _ in class_groups]) >= min_group_count
    notes = []
    if excluded := data.target_names[~has_enough].tolist():
        notes.append(
            f"To be trained on and tested, a class needs {min_group_count} samples from different "
            f"groups. That excludes {format_truncated_list(excluded)}."
        )
    if has_enough.sum() < 2:
        notes.append("There is no classifier: it needs two or more classes.")
    return has_enough[data.target] & (has_enough.sum() > 1), notes


def _evaluate_methods(analysis: Analysis, methods: dict, mask: np.ndarray, n_splits: int) -> None:
    """Test and cross-validate the ``methods`` on the samples in ``mask``, and fit any effect."""
    methods = {
        name: (samples, embedding)
        for name, (samples, embedding) in methods.items()
        if embedding is not None or np.ptp(samples[mask], axis=0).max() > MIN_BASELINE_VARIATION
    }
    features = {"LOT": analysis.embedding}
    features |= {name: rows for name, (rows, embedding) in methods.items() if embedding is None}
    add_tests(analysis, features, mask)
    # The maps need no cross-validation, so they use the cores that are idle between its steps.
    executor, maps = ThreadPoolExecutor(max_workers=1), None
    if analysis.has_evidence:
        maps = executor.submit(compute_significance_maps, analysis, mask)
    executor.shutdown(wait=False)
    if analysis.continuous_target is None:
        _add_classifier(analysis, methods, mask, n_splits)
    else:
        _add_regression(analysis, methods, n_splits)
    if maps and (analysis.cross_validation or analysis.regression):
        add_effect(analysis, mask)
        analysis.significance_maps = maps.result()


def _add_classifier(analysis: Analysis, methods: dict, mask: np.ndarray, n_splits: int) -> None:
    """Fit a classifier to the samples in ``mask``, and cross-validate each of the ``methods``."""
    data, Z = analysis.data, analysis.embedding
    labels = data.target_names[data.target]
    lda = fit_classifier(select_rows(Z, mask), labels[mask])
    if covariates := data.get("covariates"):
        rows = standardize_columns(encode_covariates(covariates, len(Z)))
        methods = methods | {"covariates": (rows, None)}
    for name, (samples, embedding) in methods.items():
        try:
            analysis.cross_validation[name] = cross_validate_classifier(
                samples, embedding, labels, data.groups, mask, n_splits, lda
            )
        except ValueError as error:  # such as a training fold with one class
            analysis.notes.append(f"{name} could not be cross-validated, and is omitted. {error}")
            if name == "LOT":
                return
    analysis.model.lda = lda


def _add_regression(analysis: Analysis, methods: dict, n_splits: int) -> None:
    """Cross-validate each of the ``methods`` on the continuous target, and fit a regression."""
    for name, (samples, embedding) in methods.items():
        try:
            result = cross_validate_target(samples, embedding, analysis.data, n_splits)
        except ValueError as error:  # such as a training fold with one value
            analysis.notes.append(f"{name} could not be cross-validated, and is omitted. {error}")
            if name == "LOT":
                return
        else:
            analysis.regression[name] = result
    data, model = analysis.data, analysis.model
    covariates = {name: np.asarray(cells) for name, cells in data.get("covariates", {}).items()}
    model.target_name = analysis.target_name
    model.covariates = {
        name: None if cells.dtype.kind in "iuf" else np.unique(cells).tolist()
        for name, cells in covariates.items()
    }
    nuisance = model.encode_covariates(covariates, len(data.names))
    model.regression = PenalizedRegression().fit(
        analysis.embedding, data.continuous_target, data.groups, nuisance
    )
