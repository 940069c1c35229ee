"""The experiment of Ma et al.: do a person's left and right sides differ more in disease?"""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch

from ..baselines.asymmetry import (
    area_distortion,
    compute_log_mean,
    compute_volume_asymmetry,
    curvature_difference,
    register_surfaces,
)
from ..baselines.rigid import compute_procrustes_distance
from ..parallel import parallel_map
from ..stats import PenalizedLDA, grouped_folds, mean_roc, principal_modes
from ..stats.cross_validation import Split, select_candidate
from ..stats.roc import compute_mean_rocs
from ..surface.alignment import Shape, align_surfaces
from ..surface.disk import DiskMap
from ..surface.distance import reflect_shape, transport_aligned
from ..surface.lot import MAX_RINGS, SurfaceLOT
from ..surface.sample import Sample, transport_to_rings
from ..validation import check_choice, check_integer, warn_unconverged
from .in_space import compute_alignment_errors

WASSERSTEIN = "Wasserstein distance"
AREA = "area distortion"
CURVATURE = "curvature difference"
AREA_AND_CURVATURE = "area and curvature"
VOLUME = "volume asymmetry"
PROCRUSTES = "Procrustes distance"
LOT = "SurfaceLOT"
LOT_WITH_SIZE = "SurfaceLOT with size"
# The AUCs in Table 2 of Ma et al.
PUBLISHED = {WASSERSTEIN: 0.8834, AREA: 0.6948, CURVATURE: 0.7342, AREA_AND_CURVATURE: 0.7542}

HANDEDNESS_PAIR_COUNT = 15  # the pairs that vote on whether the sides are mirror images
HANDEDNESS_RING_COUNT = 8
MODE_COUNT = 20  # of the left-right differences
INNER_FOLD_COUNT = 3
PENALTIES = (None, 0.1, 0.01, 0.001)
SIZE_WEIGHTS = (1.0, 4.0)

type Pairs = Sequence[tuple[Sample, Sample]]


def measure_pairs(
    left: Sequence[Shape],
    right: Sequence[Shape],
    *,
    mirrored: bool | Literal["auto"] = "auto",
    corresponding: bool = False,
    n_rings: int | None = 12,
    match_cuts: bool = True,
    n_jobs: int | None = None,
) -> Bunch:
    """Measure how each person's two sides differ, by every method. No label is used.

    Parameters
    ----------
    left, right : sequences of Surface or DiskMap
        One of each per person.
    mirrored : bool or "auto", default "auto"
        Whether the right sides are mirror images of the left ones, as they are in the body.
        "auto" decides once for the whole set, by `are_mirrored`.
    corresponding : bool, default False
        Whether vertices of equal index correspond on both sides. If not, the area,
        curvature and Procrustes baselines register the sides by their conformal maps.
    n_rings : int or None, default 12
        As in :class:`lotkit.SurfaceLOT`. None omits that method.
    match_cuts : bool, default True
        As in :func:`lotkit.surface_transport`. SurfaceLOT's samples keep the cuts of their pair, so
        they depend on no other person.
    n_jobs : int, optional
        The number of joblib workers; by default one.

    Returns
    -------
    Bunch
        ``features``, a dict of one (N,) array per method, in which the volume asymmetry is the
        signed ``log(left / right)`` and needs closed surfaces; ``left`` and ``right``, the samples
        prepared for SurfaceLOT, the right ones reflected if ``mirrored``; and for each pair
        ``converged``, ``residual`` and ``repairs``.
    """
    if len(left) != len(right) or not len(left):
        raise ValueError(
            f"left and right must have the same non-zero length, got {len(left)} and {len(right)}."
        )
    check_choice("mirrored", mirrored, (True, False, "auto"))
    if n_rings:
        check_integer("n_rings", n_rings, 2, MAX_RINGS)
    if corresponding and any(isinstance(side, DiskMap) for side in (*left, *right)):
        raise ValueError("corresponding=True requires Surfaces: a DiskMap may renumber vertices.")
    reflect = are_mirrored(left, right) if mirrored == "auto" else bool(mirrored)
    measure_pair = partial(_measure_pair, reflect, corresponding, n_rings, match_cuts)
    pairs = list(parallel_map(measure_pair, list(zip(left, right, strict=True)), n_jobs, "pairs"))
    for k, pair in enumerate(pairs):
        if not pair.converged:
            warn_unconverged(pair.name or f"pair {k}", pair.residual, pair.n_iter)
    names = [name for name in pairs[0].features if all(name in pair.features for pair in pairs)]
    return Bunch(
        features={name: np.array([pair.features[name] for pair in pairs]) for name in names},
        left=[pair.samples[0] for pair in pairs if n_rings],
        right=[pair.samples[1] for pair in pairs if n_rings],
        mirrored=reflect,
        converged=np.array([pair.converged for pair in pairs]),
        residual=np.array([pair.residual for pair in pairs]),
        repairs=[pair.repairs for pair in pairs],
    )


def are_mirrored(left: Sequence[Shape], right: Sequence[Shape]) -> bool:
    """Return whether most of a sample of the right sides fit the left ones better if reflected."""
    lot, votes = SurfaceLOT(HANDEDNESS_RING_COUNT), []
    for k in np.unique(np.linspace(0, len(left) - 1, HANDEDNESS_PAIR_COUNT).astype(int)):
        a, b = lot.prepare([left[k], right[k]])
        error, reflected_error = compute_alignment_errors(a, [b])[:, 0]
        votes.append(reflected_error < error)
    return bool(np.mean(votes) > 0.5)


def _measure_pair(
    reflect: bool, corresponding: bool, n_rings: int | None, match_cuts: bool, pair: tuple
) -> Bunch:
    a, b = pair[0], reflect_shape(pair[1]) if reflect else pair[1]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the caller warns
        alignment = align_surfaces(a, b, match_cuts=match_cuts)
        result = transport_aligned(alignment)
    samples = [
        transport_to_rings(measure, isinstance(side, DiskMap), n_rings)
        for measure, side in zip((alignment.first, alignment.second), pair, strict=True)
        if n_rings
    ]
    registered: Any = (a, b) if corresponding else register_surfaces(result)
    features = {
        WASSERSTEIN: result.distance,
        AREA: compute_log_mean(area_distortion(*registered), *registered),
        CURVATURE: compute_log_mean(curvature_difference(*registered), *registered),
        PROCRUSTES: compute_procrustes_distance(*(side.vertices for side in registered)),
    }
    if result.source.cut is not None and result.target.cut is not None:
        features[VOLUME] = compute_volume_asymmetry(result.source, result.target)
    solves: list[Any] = [result, *samples]
    names = result.source.surface.name, result.target.surface.name
    return Bunch(
        name=" and ".join(filter(None, names)),
        features=features,
        samples=samples,
        converged=all(solve.converged for solve in solves),
        residual=max(solve.residual for solve in solves),
        n_iter=max(solve.n_iter for solve in solves),
        repairs=[
            f"{side}: {repair}"
            for side, repairs in zip(("left", "right"), result.repairs, strict=True)
            for repair in repairs
        ],
    )


def compare_methods(
    measured: Bunch, y: ArrayLike, groups: ArrayLike | None = None, **options: Any
) -> dict[str, Bunch]:
    """Return the mean ROC curve of each method, all on the same random splits.

    The paper's methods and the Procrustes distance go through its RBF SVM with C = 5. Volume
    asymmetry is thresholded directly, as in clinical use. The standard deviation over splits is not
    a standard error: see :func:`lotkit.stats.estimate_auc`.

    Parameters
    ----------
    measured : Bunch
        The result of `measure_pairs`.
    y : (N,) array
        Two classes, of which the one that sorts first is the controls.
    groups : (N,) array, optional
        Pairs with equal values are held out together.
    **options
        Those of :func:`lotkit.stats.mean_roc`, such as ``n_splits=100``.
    """
    features = measured.features

    def compute_roc(X: NDArray, classifier: Any = None) -> Bunch:
        return mean_roc(X, y, groups, classifier, **options)

    curves = {name: compute_roc(features[name]) for name in (WASSERSTEIN, AREA, CURVATURE)}
    curves[AREA_AND_CURVATURE] = compute_roc(np.column_stack([features[AREA], features[CURVATURE]]))
    curves[PROCRUSTES] = compute_roc(features[PROCRUSTES])
    if VOLUME in features:
        curves[VOLUME] = compute_roc(features[VOLUME], classifier=Deviation())
    if measured.left:
        curves |= compare_embeddings(measured.left, measured.right, y, groups, **options)
    return curves


def compare_embeddings(
    left: list[Sample],
    right: list[Sample],
    y: ArrayLike,
    groups: ArrayLike | None = None,
    **options: Any,
) -> dict[str, Bunch]:
    """Return the curves of `compare_methods` for `LeftRightLOT`, without and with size."""
    pairs = list(zip(left, right, strict=True))
    curves = compute_mean_rocs(pairs, y, groups, _BothVariants(), **options)
    return dict(zip((LOT, LOT_WITH_SIZE), curves, strict=True))


class Deviation(BaseEstimator):
    """Scores a person by the distance from the median of the controls, the first class.

    The last column of ``X`` is the log ratio of the two sides' sizes.

    Parameters
    ----------
    weight : float, default 1
        The factor of the last column in the distance.
    penalty : float, optional
        If given, measure only along the `PenalizedLDA` direction with this penalty. It separates
        the controls from the patients, whose rows are negated so that the smaller side comes first.
    """

    def __init__(self, weight: float = 1.0, penalty: float | None = None) -> None:
        self.weight = weight
        self.penalty = penalty

    def fit(self, X: NDArray, y: NDArray) -> Self:
        """Learn ``centre_`` and ``axes_`` from (N, D) left-minus-right differences and labels."""
        is_patient = y != y.min()
        self.centre_, self.axes_ = np.median(X[~is_patient], axis=0), np.eye(X.shape[1])
        self.axes_[-1, -1] = self.weight
        if self.penalty:
            signs = np.where(is_patient & (X[:, -1] > self.centre_[-1]), -1, 1)
            oriented = signs[:, None] * (X - self.centre_) @ self.axes_
            self.axes_ = self.axes_ @ PenalizedLDA(self.penalty).fit(oriented, y).directions_.T
        return self

    def decision_function(self, X: NDArray) -> NDArray:
        """Return the score of each row, which is larger for patients."""
        return np.linalg.norm((X - self.centre_) @ self.axes_, axis=1)


class LeftRightLOT(BaseEstimator):
    """Scores (left, right) pairs of prepared samples by the `Deviation` of their LOT difference.

    The template, the 20 leading modes of the differences and the selection among `PENALTIES` and
    `SIZE_WEIGHTS`, by three inner folds, all come from the training pairs.

    Parameters
    ----------
    size : bool, default False
        Include the ratio of the sizes in the score. If False, it only determines which side of a
        training patient is the affected one.
    """

    def __init__(self, size: bool = False) -> None:
        self.size = size

    def fit(self, pairs: Pairs, y: NDArray) -> Self:
        """Fit the embedding ``lot_``, the ``modes_`` and the `Deviation` ``best_estimator_``."""
        self.best_estimator_ = _fit_deviation(self._fit_features(pairs), y, self.size)
        return self

    def decision_function(self, pairs: Pairs) -> NDArray:
        """Return the score of each pair, which is larger for patients."""
        return self.best_estimator_.decision_function(self._compute_features(pairs))

    def _fit_features(self, pairs: Pairs) -> NDArray:
        """Fit ``lot_`` and ``modes_``, and return `_compute_features` of ``pairs``."""
        n_rings, curvature = pairs[0][0].settings
        self.lot_ = SurfaceLOT(n_rings, curvature=curvature, size=True)
        self.lot_.fit_template([side for pair in pairs for side in pair])
        differences = self._compute_differences(pairs)
        self.modes_ = principal_modes(differences[:, :-1], MODE_COUNT).directions
        return self._project_differences(differences)

    def _compute_features(self, pairs: Pairs) -> NDArray:
        return self._project_differences(self._compute_differences(pairs))

    def _compute_differences(self, pairs: Pairs) -> NDArray:
        rows = self.lot_.transform([side for pair in pairs for side in pair])
        return rows[::2] - rows[1::2]

    def _project_differences(self, differences: NDArray) -> NDArray:
        return np.column_stack([differences[:, :-1] @ self.modes_.T, differences[:, -1]])


class _BothVariants(LeftRightLOT):
    """`LeftRightLOT` without and with size, which share the template and the modes."""

    def fit(self, pairs: Pairs, y: NDArray) -> Self:
        X = self._fit_features(pairs)
        self.deviations_ = [_fit_deviation(X, y, size) for size in (False, True)]
        return self

    def decision_function(self, pairs: Pairs) -> NDArray:
        X = self._compute_features(pairs)
        return np.column_stack([deviation.decision_function(X) for deviation in self.deviations_])


def _fit_deviation(X: NDArray, y: NDArray, size: bool) -> Deviation:
    """Select a `Deviation`, with or without the ``size``, and fit it to the features ``X``."""
    y = np.unique(y, return_inverse=True)[1]
    settings = product(SIZE_WEIGHTS if size else [0.0], PENALTIES)
    return _select_deviation([Deviation(*setting) for setting in settings], X, y).fit(X, y)


def _select_deviation(candidates: list[Deviation], X: NDArray, y: NDArray) -> Deviation:
    """Return the candidate with the highest AUC over the inner folds, for labels `y` of 0 and 1."""
    fold_count = min(INNER_FOLD_COUNT, int(np.bincount(y).min()))
    if fold_count < 2:
        return candidates[0]
    folds = grouped_folds(y, None, fold_count)
    masks = [(folds == fold) & [y == 0, y == 1] for fold in range(fold_count)]

    def predict_scores(candidate: Deviation, split: Split) -> NDArray:
        return candidate.fit(X[split.train], y[split.train]).decision_function(X[split.test])

    def sum_aucs(scores: NDArray) -> float:
        return sum((scores[patient, None] > scores[control]).mean() for control, patient in masks)

    return select_candidate(candidates, predict_scores, sum_aucs, folds)
