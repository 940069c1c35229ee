"""The cross-validation loop that every evaluation uses, for outer and inner folds alike.

scikit-learn's ``cross_val_predict`` returns one output per fit, rejects repeated or overlapping
test sets, and loses its workers' warnings. With ``GridSearchCV`` inside it, the nested SVM takes
1.5 to 2.5 times as long on a precomputed kernel.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from sklearn.base import clone
from sklearn.utils import Bunch, _safe_indexing

from ..parallel import parallel_map
from .decomposition import compress_rows

SCORE_DECIMALS = 9  # Validation scores are rounded, so that rounding error cannot break a tie.


class Split(NamedTuple):
    """A training and a test set: the samples of ``folds``, (N,), that equal ``fold`` are tested."""

    folds: np.ndarray
    fold: int
    repeat: int = 0

    @property
    def train(self) -> np.ndarray:
        """The indices of the training samples."""
        return np.flatnonzero(self.folds != self.fold)

    @property
    def test(self) -> np.ndarray:
        """The indices of the test samples."""
        return np.flatnonzero(self.folds == self.fold)


type Predict = Callable[[Split], Mapping[str, np.ndarray]]


def predict_out_of_fold(predict: Predict, folds: np.ndarray, n_jobs: int | None = None) -> Bunch:
    """Call ``predict`` on every split, and return its outputs in the order of the samples.

    Parameters
    ----------
    predict : callable
        Fits to ``split.train``, and returns a dict of arrays with a row per sample of
        ``split.test``. It must be picklable. Its warnings are reissued with the fold's index.
    folds : (N,) or (n_repeats, N) int array
        Each sample's fold, from 0. As in ``PredefinedSplit``, -1 marks a sample that is never
        tested; its outputs are 0.
    n_jobs : int, optional
        The number of joblib workers.

    Returns
    -------
    Bunch
        For each key of the dicts, an array whose shape starts with that of ``folds``.
    """
    splits = [
        Split(row, fold, repeat)
        for repeat, row in enumerate(np.atleast_2d(folds))
        for fold in range(row.max() + 1)
    ]
    results: list[Mapping[str, np.ndarray]] = []
    task = partial(_record_warnings, predict)  # holds all samples, so it is sent few times
    for result, caught in parallel_map(task, splits, n_jobs, "folds", max_chunk_size=len(splits)):
        for category, message in caught:
            prefix = f"In fold {len(results)}, with sample indices relative to that fold"
            warnings.warn(f"{prefix}: {message}", category, stacklevel=3)
        results.append(result)

    indices = np.concatenate([split.repeat * folds.shape[-1] + split.test for split in splits])
    outputs = Bunch()
    for key in results[0]:
        rows = np.concatenate([result[key] for result in results])
        outputs[key] = np.zeros(folds.shape + rows.shape[1:], rows.dtype)
        outputs[key].reshape(folds.size, *rows.shape[1:])[indices] = rows
    return outputs


def select_candidate[Candidate](
    candidates: Sequence[Candidate],
    predict: Callable[[Candidate, Split], np.ndarray],
    score: Callable[[np.ndarray], float],
    folds: np.ndarray,
) -> Candidate:
    """Return the first of the ``candidates`` whose out-of-fold predictions score highest.

    ``predict(candidate, split)`` returns a value per test sample, and ``score`` takes the (N,)
    values of all ``folds``. This runs within an outer fold, so it is sequential.
    """

    def predict_all(split: Split) -> dict[str, np.ndarray]:
        return {"predictions": np.column_stack([predict(each, split) for each in candidates])}

    with parallel_config(backend="sequential"):
        predictions = predict_out_of_fold(predict_all, folds, 1).predictions
    scores = np.round([score(column) for column in predictions.T], SCORE_DECIMALS)
    return candidates[int(scores.argmax())]


def embed_split(embedding: Any, X: Any, split: Split) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return a clone of ``embedding`` fitted to the training samples, their rows and the test rows.

    With ``embedding=None``, the rows are the flattened samples.
    """
    if embedding is None:
        rows = convert_to_rows(X)
        return None, rows[split.train], rows[split.test]
    fitted = clone(embedding)
    try:
        train_rows = fitted.fit_transform(_safe_indexing(X, split.train))
        test_rows = fitted.transform(_safe_indexing(X, split.test))
        return fitted, convert_to_rows(train_rows), convert_to_rows(test_rows)
    except ValueError as error:
        fold_error = error
    # fold_error has an index within the fold. If X as a whole fails too, that error has the index
    # within X.
    convert_to_rows(clone(embedding).fit_transform(X))
    raise fold_error


def compute_rows(embedding: Any, X: Any, template_indices: np.ndarray) -> np.ndarray:
    """Fit a clone of ``embedding`` at ``template_indices``, and return the compressed rows of X."""
    fitted = clone(embedding).fit(_safe_indexing(X, template_indices))
    return compress_rows(convert_to_rows(fitted.transform(X)))


def convert_to_rows(X: Any, name: str = "X") -> np.ndarray:
    """Return ``X`` as an (N, D) array of finite floats, with each sample flattened."""
    rows = np.asarray(X).reshape(len(X), -1)
    rows = rows if rows.dtype.kind == "f" else rows.astype(np.float64)
    if not (is_finite := np.isfinite(rows.sum(axis=1, dtype=np.float64))).all():
        raise ValueError(
            f"{name} must be finite, but sample {is_finite.argmin()} contains NaN or infinite "
            "values."
        )
    return rows


def _record_warnings(predict: Predict, split: Split) -> tuple[Mapping[str, np.ndarray], dict]:
    """Return ``predict(split)`` and its distinct warnings, which a worker process would lose."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = predict(split)
    return result, dict.fromkeys((warning.category, str(warning.message)) for warning in caught)
