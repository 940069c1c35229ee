"""Whether the samples depend on the target, where they do, and which samples are outliers."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..baselines.pixels import compute_densities
from ..stats import (
    PenalizedRegression,
    compute_significance_map,
    encode_covariates,
    run_permutation_test,
)
from ..stats.design import encode_target, standardize_columns
from ..stats.permutation import DEFAULT_PERMUTATIONS
from ..surface.mesh.curvature import compute_vertex_normals
from .evaluation import fit_classifier, select_rows
from .result import SIGNIFICANCE_LEVEL, Analysis
from .templates import select_samples_at_random

MAX_MAP_SAMPLES = 1000  # The maps take several copies of their samples' displacements.
# A map's cost is proportional to the number of classes, so many classes get fewer permutations.
MANY_CLASSES, MANY_CLASS_PERMUTATIONS = 5, 199
MIN_ALPHA_RATIO = 3  # of a map's alpha to the least p-value that its permutations allow
MAX_MEDIAN_SAMPLES = 200
# A pixel belongs to the object if the template exceeds the floor by this fraction of its mean.
# Elsewhere a map only makes room for the object, which says nothing about the samples.
MIN_OBJECT_DENSITY = 0.25
MIN_OUTLIER_SAMPLES = 5  # in a class or in the set; a median of fewer is no reference
OUTLIER_RATIO = 2.5  # of an outlier's distance to the median distance
OUTLIER_FENCE = 3  # Tukey's "far out" fence, in interquartile ranges above the upper quartile


def add_tests(analysis: Analysis, features: dict[str, np.ndarray], mask: np.ndarray) -> None:
    """Test the samples in ``mask`` on each of the (N, D) ``features``, of which LOT is first."""
    arguments = _select_design(analysis, mask)
    for name, rows in features.items():
        try:
            analysis.tests[name] = run_permutation_test(select_rows(rows, mask), **arguments)
        except ValueError as error:  # such as a covariate that determines the target
            analysis.notes.append(f"The permutation test of {name} is omitted. {error}")
            return


def add_effect(analysis: Analysis, mask: np.ndarray) -> None:
    """Fit the effect that the report draws to the samples in ``mask``."""
    design, Z = _select_design(analysis, mask), select_rows(analysis.embedding, mask)
    y, covariates = design["y"], design["covariates"]
    if design["target_type"] == "continuous":
        # The pattern does not depend on the penalty, so none is selected.
        analysis.effect = PenalizedRegression(penalty=1).fit(Z, y, covariates=covariates)
    elif covariates.size:
        nuisance, classes = standardize_columns(covariates), encode_target(y, len(y), "classes")[0]
        inverse = np.linalg.pinv(np.hstack([nuisance, standardize_columns(classes)]))
        analysis.effect = fit_classifier(Z - nuisance @ (inverse[: nuisance.shape[1]] @ Z), y)
    else:
        analysis.effect = analysis.model.lda
    if mask.sum() > MAX_MAP_SAMPLES:
        analysis.notes.append(f"The significance maps use {MAX_MAP_SAMPLES:,} random samples.")


def compute_significance_maps(analysis: Analysis, mask: np.ndarray) -> dict[str, Bunch]:
    """Return `Analysis.significance_maps` for the samples in ``mask``.

    This runs in a thread beside the cross-validation, which records warnings. So it must not change
    ``analysis``, nor call ``warnings.catch_warnings``, as scikit-learn's ``check_array`` does.
    """
    selected = mask.copy()
    selected[mask] = select_samples_at_random(mask.sum(), MAX_MAP_SAMPLES)
    lot, rows = analysis.model.lot, select_rows(analysis.embedding, selected)
    design = _select_design(analysis, selected)
    class_count = 0 if analysis.labels is None else len(set(analysis.labels[mask]))
    has_many_classes = class_count >= MANY_CLASSES
    design["n_permutations"] = MANY_CLASS_PERMUTATIONS if has_many_classes else DEFAULT_PERMUTATIONS
    if analysis.model.kind != "images":
        return _map_surfaces(lot, rows, design)
    channels = np.flatnonzero(analysis.model.preparation.kept_channels or [True])
    return _map_images(lot, select_rows(analysis.data.images, selected), rows, design, channels)


def find_outliers(Z: np.ndarray, target: np.ndarray | None = None) -> dict[int, float]:
    """Return, by index and worst first, each outlier's distance over the median distance.

    A row's distance is from the coordinatewise median of its class in ``target``, or of all rows
    if that class is small or there are no classes.
    """
    if len(Z) < MIN_OUTLIER_SAMPLES:
        return {}
    target = np.zeros(len(Z), int) if target is None else target
    target = np.where(np.bincount(target)[target] < MIN_OUTLIER_SAMPLES, -1, target)
    distances = np.empty(len(Z))
    for label in np.unique(target):
        members = np.flatnonzero(target == label)
        peers = members if label >= 0 else np.arange(len(Z))
        peers = peers[select_samples_at_random(len(peers), MAX_MEDIAN_SAMPLES)]
        median_row = _compute_median_row(Z[peers])
        distances[members] = [np.linalg.norm(Z[index] - median_row) for index in members]
    lower, median, upper = np.quantile(distances, [0.25, 0.5, 0.75])
    limit = max(OUTLIER_RATIO * median, upper + OUTLIER_FENCE * (upper - lower))
    indices = [int(index) for index in distances.argsort()[::-1] if distances[index] > limit]
    return {index: float(distances[index] / median) for index in indices if median > 0}


def compute_channel_densities(lot: Any, images: np.ndarray) -> np.ndarray:
    """Return the (N, C, *shape) densities that ``lot`` transports; C is 1 without channels."""
    shape = images.shape[1 if lot.channel_axis is None else 2 :]
    densities = compute_densities(images.reshape(-1, *shape), lot.smoothing, lot.floor, lot.spacing)
    return densities.reshape(len(images), -1, *shape)


def _compute_median_row(rows: np.ndarray) -> np.ndarray:
    """Return ``np.median(rows, axis=0)`` by a contiguous sort, which is 3 times as fast."""
    columns = rows.T.copy()
    columns.sort()
    return (columns[:, (len(rows) - 1) // 2] + columns[:, len(rows) // 2]) / 2


def _select_design(analysis: Analysis, mask: np.ndarray) -> dict[str, Any]:
    """Return the arguments of a permutation test on the samples in ``mask``."""
    data, is_continuous = analysis.data, analysis.continuous_target is not None
    return {
        "y": np.asarray(data.continuous_target if is_continuous else analysis.labels)[mask],
        "groups": data.groups[mask],
        "covariates": encode_covariates(data.get("covariates"), len(mask))[mask],
        "target_type": "continuous" if is_continuous else "classes",
    }


def _map_images(
    lot: Any, images: np.ndarray, Z: np.ndarray, design: dict, channels: np.ndarray
) -> dict[str, Bunch]:
    """Test each channel's density, local area and displacement, which share the error rate.

    A part that gains mass draws it from the other parts, so the transport changes there too. The
    density, which involves no transport, shows where the mass is gained.
    """
    templates = lot.template_[None] if lot.channel_axis is None else lot.template_
    shape = templates.shape[1:]
    # The fields are computed one at a time, since each is about as large as the embedding.
    fields = {
        "density": partial(compute_channel_densities, lot, images),
        "local area" if len(shape) == 2 else "local volume": partial(lot.compute_log_jacobians, Z),
        "displacement": partial(lot.maps, Z),
    }
    alpha = SIGNIFICANCE_LEVEL / len(fields) / len(templates)
    permutation_count = max(design["n_permutations"], round(MIN_ALPHA_RATIO / alpha) - 1)
    arguments: dict = design | {"alpha": alpha, "n_permutations": permutation_count}

    def map_field(name: str) -> Iterator[Bunch]:
        """Yield each channel's result for the field ``name``."""
        field = fields[name]().reshape(len(Z), len(templates), -1, *shape)
        for values, template in zip(field.swapaxes(0, 1), templates, strict=True):
            mask = template / template.mean() - lot.floor >= MIN_OBJECT_DENSITY * (1 - lot.floor)
            if name == "density":
                values /= template.max()
                mask[:] = True
            tested = values.reshape(*values.shape[:2], -1).compress(mask.ravel(), axis=2)
            result = compute_significance_map(tested, **arguments, channel_axis=1)
            yield Bunch(**result, is_tested=mask, quantity=name, template=template)

    results = {name: list(map_field(name)) for name in fields}
    suffixes = [f" in channel {channel}" for channel in channels] if len(templates) > 1 else [""]
    return {
        name + suffix: results[name][index]
        for index, suffix in enumerate(suffixes)
        for name in fields
    }


def _map_surfaces(lot: Any, Z: np.ndarray, design: dict[str, Any]) -> dict[str, Bunch]:
    """Test each vertex's shift along the mean shape's normal, as a fraction of the root area."""
    mean = lot.mean_surface_
    offsets = np.array([shape.vertices for shape in lot.inverse_transform(Z)]) - mean.vertices
    shifts = np.sum(offsets * compute_vertex_normals(mean), axis=2)[:, None] / np.sqrt(mean.area)
    result = compute_significance_map(shifts, **design, channel_axis=1, alpha=SIGNIFICANCE_LEVEL)
    is_tested, name = np.ones(len(mean.vertices), dtype=bool), "outward shift"
    return {name: Bunch(**result, is_tested=is_tested, quantity=name, template=mean)}
