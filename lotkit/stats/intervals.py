"""95% confidence intervals for held-out scores, with groups as the independent units.

The folds share training samples, so coverage is approximate. It is lowest where there are few
groups and many features, since the score then depends most on the training samples.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from .folds import encode_groups
from .scores import compute_sample_weights

TAIL = 0.025  # the probability beyond each end of an interval
# A sample affects the score as a test sample, and again through the models of the other folds.
# Nadeau and Bengio's (2003) factor for K folds, 1 + K / (K - 1), is about 2.
OVERLAP_VARIANCE_FACTOR = 2
# A predictor that is shrunk to the baseline has almost no jackknife variance, though it was fitted
# to noise. With no effect and N groups, N R^2 of one predictor is chi-squared, with this variance.
NULL_VARIANCE = 2


def estimate_accuracy_interval(
    y: ArrayLike,
    predictions: ArrayLike,
    groups: ArrayLike | None = None,
    metric: str = "balanced_accuracy",
) -> tuple[float, float]:
    """Return a 95% interval for the score of held-out predictions, as fractions from 0 to 1.

    It is the Clopper-Pearson interval at an effective sample size: between the numbers of groups
    and of samples, and halved because the folds share training samples. Unlike a standard error,
    it has a width at a perfect score.

    Parameters
    ----------
    y, predictions : (N,) arrays
        Each sample's class, and the prediction of a model that was fitted without its group.
    groups : (N,) array, optional
        Samples with equal values come from one subject. By default all are independent.
    metric : {"balanced_accuracy", "accuracy"}, default "balanced_accuracy"
        The score.

    Examples
    --------
    >>> from lotkit.stats import estimate_accuracy_interval
    >>> y = ["a", "b"] * 8
    >>> [round(end, 2) for end in estimate_accuracy_interval(y, y)]
    [0.63, 1.0]
    """
    y, predictions = np.asarray(y), np.asarray(predictions)
    if y.shape != predictions.shape or y.ndim != 1:
        raise ValueError(
            f"y and predictions must have shape (N,), but got {y.shape} and {predictions.shape}."
        )
    groups, is_correct = encode_groups(groups, len(y)), predictions == y
    weights = compute_sample_weights(y, metric)
    score = np.average(is_correct, weights=weights)
    weights /= weights.sum()
    size, max_size = 1 / np.sum(np.bincount(groups, weights) ** 2), 1 / np.sum(weights**2)
    deviations = np.bincount(groups, weights * (is_correct - score))
    if (variance := deviations @ deviations) > 0 and size > 1:
        # The variance is itself estimated from few groups, which the ratio of quantiles allows for.
        correction = (stats.norm.isf(TAIL) / stats.t.isf(TAIL, size - 1)) ** 2 * (1 - 1 / size)
        size = np.clip(correction * score * (1 - score) / variance, size, max_size)
    size /= OVERLAP_VARIANCE_FACTOR
    correct, wrong = size * score, size * (1 - score)
    low = stats.beta.ppf(TAIL, correct, wrong + 1) if is_correct.any() else 0
    high = 1 if is_correct.all() else stats.beta.isf(TAIL, correct + 1, wrong)
    return float(low), float(high)


def estimate_r2_interval(
    errors: np.ndarray, baseline_errors: np.ndarray, groups: np.ndarray
) -> tuple[float, float]:
    """Return a 95% interval for ``1 - sum(errors**2) / sum(baseline_errors**2)``.

    It is a t interval for the logarithm of the ratio, with a jackknife over the ``groups`` indices.
    The variance of R squared under no effect is added, which a first-order estimate omits.
    """
    sums = np.array([np.bincount(groups, each**2) for each in (errors, baseline_errors)])
    totals, group_count, tiny = sums.sum(axis=1), sums.shape[1], np.finfo(float).tiny
    log_ratios = np.subtract(*np.log((totals[:, None] - sums).clip(tiny)))
    variance = OVERLAP_VARIANCE_FACTOR * (group_count - 1) * log_ratios.var()
    variance += NULL_VARIANCE / group_count**2
    margin = stats.t.isf(TAIL, group_count - 1) * np.sqrt(variance)
    with np.errstate(over="ignore"):  # With two or three groups, the lower end can be -inf.
        low, high = 1 - np.exp(
            np.subtract(*np.log(totals.clip(tiny))) + np.array([margin, -margin])
        )
    return float(low), float(high)
