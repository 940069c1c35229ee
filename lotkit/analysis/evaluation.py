"""Cross-validation of the classifier that a saved model contains, or of a regression."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch, _safe_indexing

from ..stats import (
    PenalizedLDA,
    Scores,
    cross_validate_regression,
    estimate_accuracy_interval,
    grouped_folds,
)
from ..stats.cross_validation import Split, embed_split, predict_out_of_fold
from ..stats.decomposition import compress_rows
from ..stats.discriminant import compute_standard_scores
from .templates import FoldEmbedding


@dataclass(frozen=True)
class CrossValidation:
    """The held-out results of one method.

    Attributes
    ----------
    is_included : (N,) bool array
        The samples that were cross-validated. The next two attributes cover only those.
    scores : lotkit.stats.Scores
        Their labels, predictions and folds, with the accuracies and standard errors.
    positions : array
        Their scores on the first discriminant, in standard deviations of the training samples.
    unconverged_count : int
        The number of solves that missed their tolerance.
    interval : (float, float)
        The 95% interval of the balanced accuracy, from `lotkit.stats.estimate_accuracy_interval`.
    """

    is_included: np.ndarray
    scores: Scores
    positions: np.ndarray
    unconverged_count: int
    interval: tuple[float, float]


def fit_classifier(Z: np.ndarray, labels: ArrayLike) -> PenalizedLDA:
    """Fit a `PenalizedLDA` with equal class priors to the rows ``Z``."""
    lda = PenalizedLDA().fit(Z, labels)
    lda.offsets_ -= np.log(np.unique(labels, return_counts=True)[1])
    return lda


def select_rows(rows: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return ``rows[mask]``, without a copy if ``mask`` selects every row."""
    return rows if mask.all() else rows[mask]


def cross_validate_classifier(
    samples: Any,
    embedding: Any,
    labels: np.ndarray,
    groups: np.ndarray,
    is_included: np.ndarray,
    n_splits: int,
    reference: PenalizedLDA | None = None,
) -> CrossValidation:
    """Score each included sample by an ``embedding`` and a classifier fitted without its fold.

    With ``embedding=None`` the samples are feature rows. The sign of each fold's discriminant is
    matched to the classifier ``reference``, since with over two classes it is arbitrary.
    """
    if not is_included.all():  # Selecting copies the samples.
        samples = _safe_indexing(samples, is_included)
        labels, groups = labels[is_included], groups[is_included]
    folds = grouped_folds(labels, groups, min(n_splits, len(set(groups))))
    predict = partial(
        _predict_split, *_prepare_method(samples, embedding, folds), labels, reference
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        outputs = predict_out_of_fold(predict, folds)
    no_choices = np.empty((1, 0))  # There are no inner folds.
    return CrossValidation(
        is_included,
        Scores(labels[None], outputs.predictions[None], folds[None], no_choices, no_choices),
        outputs.positions,
        count_unconverged(caught),
        estimate_accuracy_interval(labels, outputs.predictions, groups),
    )


def cross_validate_target(samples: Any, embedding: Any, data: Bunch, n_splits: int) -> Bunch:
    """Return `cross_validate_regression` for ``data``, with its ``unconverged_count``."""
    n_splits = min(n_splits, len(set(data.groups)))
    folds = grouped_folds(np.zeros(len(samples)), data.groups, n_splits)  # as the regression's
    samples, embedding = _prepare_method(samples, embedding, folds)
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = cross_validate_regression(
            samples,
            data.continuous_target,
            data.groups,
            embedding,
            covariates=data.get("covariates"),
            n_splits=n_splits,
        )
    return Bunch(**result, unconverged_count=count_unconverged(caught))


def count_unconverged(caught: list[warnings.WarningMessage]) -> int:
    """Return the number of the ``caught`` warnings that report an unconverged solve."""
    return sum(issubclass(warning.category, ConvergenceWarning) for warning in caught)


def _prepare_method(
    samples: Any, embedding: Any, folds: np.ndarray
) -> tuple[Any, FoldEmbedding | None]:
    """Return the samples to split, and the transformer, if any, to fit in each fold.

    A ``FunctionTransformer`` fits nothing, so it is applied once for all folds. The classifier and
    the regression depend only on the distances between rows, which `compress_rows` preserves.
    """
    if isinstance(embedding, FunctionTransformer):
        return compress_rows(embedding.transform(samples)), None
    if embedding is None:
        return samples, None
    return np.arange(len(samples)), FoldEmbedding(embedding, samples, folds)


def _predict_split(
    samples: Any,
    embedding: Any,
    labels: np.ndarray,
    reference: PenalizedLDA | None,
    split: Split,
) -> dict[str, np.ndarray]:
    """Return the predictions and the discriminant positions of the test samples."""
    _, train_rows, test_rows = embed_split(embedding, samples, split)
    lda = fit_classifier(train_rows, labels[split.train])
    positions = compute_standard_scores(lda, test_rows)
    # weights_[0] is proportional to the class means on the first discriminant.
    if (
        reference
        and lda.weights_[0] @ reference.weights_[0, np.isin(reference.classes_, lda.classes_)] < 0
    ):
        positions = -positions
    return {"predictions": lda.predict(test_rows), "positions": positions}
