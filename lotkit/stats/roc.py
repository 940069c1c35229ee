"""The mean ROC curve over random splits (the protocol of Ma et al.)."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.metrics import auc, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import Bunch, _safe_indexing

from .cross_validation import Split, convert_to_rows, predict_out_of_fold
from .folds import check_labels, grouped_split

SPLIT_COUNT, TEST_SIZE = 100, 0.25  # as in Ma et al.


def mean_roc(
    X: Any,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    classifier: Any = None,
    *,
    n_splits: int = SPLIT_COUNT,
    test_size: float = TEST_SIZE,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Bunch:
    """Average the ROC curve of a binary classifier over random grouped, stratified splits.

    Parameters
    ----------
    X : N samples
        The input of ``classifier``: feature rows, or a single feature of shape (N,).
    y : (N,) array
        Labels of two classes.
    groups : (N,) array, optional
        Samples with equal values are held out together. By default each sample is its own group.
    classifier : estimator, optional
        It needs ``decision_function`` or ``predict_proba``. The default is that of Ma et al.: an
        RBF SVM with C = 5, on features standardised on the training set.
    n_splits : int, default 100
        The number of random splits.
    test_size : float, default 0.25
        The approximate fraction of each class's groups that a split holds out.
    random_state : int or None, default 0
        The seed of the splits.
    n_jobs : int, optional
        The number of joblib workers; by default one.

    Returns
    -------
    Bunch
        The mean curve ``fpr``, ``tpr`` and its standard deviation ``tpr_std``; ``aucs``, one per
        split, with their mean ``auc`` and standard deviation ``auc_std``; and ``positive``, the
        class that sorts last.
    """
    [curve] = compute_mean_rocs(X, y, groups, classifier, n_splits, test_size, random_state, n_jobs)
    return curve


def compute_mean_rocs(
    X: Any,
    y: ArrayLike,
    groups: ArrayLike | None,
    classifier: Any,
    n_splits: int = SPLIT_COUNT,
    test_size: float = TEST_SIZE,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> list[Bunch]:
    """Return `mean_roc` for each column of the scores, of which one fit may give several."""
    classes, labels, groups = check_labels(len(X), y, groups)
    if len(classes) != 2:
        raise ValueError(
            f"y must contain 2 classes, but got {len(classes)}. For more, use cross_validate."
        )
    if n_splits < 1:
        raise ValueError(f"n_splits must be at least 1, but got {n_splits}.")
    if classifier is None or (np.isscalar(next(iter(X))) and np.ndim(X) == 1):
        X = convert_to_rows(X)
    classifier = make_pipeline(StandardScaler(), SVC(C=5)) if classifier is None else classifier
    rng = np.random.default_rng(random_state)
    is_test = np.array([grouped_split(labels, groups, test_size, rng) for _ in range(n_splits)])
    predict = partial(_predict_split, X, labels, classifier)
    scores = predict_out_of_fold(predict, np.where(is_test, 0, -1), n_jobs).scores
    columns = np.moveaxis(np.atleast_3d(scores), 2, 0)
    return [Bunch(**_average_curves(labels, is_test, c), positive=classes[1]) for c in columns]


def _average_curves(labels: np.ndarray, is_test: np.ndarray, scores: np.ndarray) -> Bunch:
    """Summarize the ROC curves of the (n_splits, N) ``scores`` where ``is_test`` is true."""
    curves = [
        roc_curve(labels[mask], row[mask])[:2] for mask, row in zip(is_test, scores, strict=True)
    ]
    fpr = np.linspace(0, 1, 101)
    tprs = np.array([np.interp(fpr, *curve) for curve in curves])
    aucs = np.array([auc(*curve) for curve in curves])
    return Bunch(
        fpr=fpr,
        tpr=tprs.mean(axis=0),
        tpr_std=tprs.std(axis=0),
        aucs=aucs,
        auc=float(aucs.mean()),
        auc_std=float(aucs.std()),
    )


def _predict_split(X: Any, y: np.ndarray, classifier: Any, split: Split) -> dict[str, np.ndarray]:
    """Return the test samples' scores for the positive class."""
    fitted = clone(classifier).fit(_safe_indexing(X, split.train), y[split.train])
    test_samples = _safe_indexing(X, split.test)
    if hasattr(fitted, "decision_function"):
        return {"scores": fitted.decision_function(test_samples)}
    return {"scores": fitted.predict_proba(test_samples)[:, 1]}
