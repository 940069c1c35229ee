"""A choice among preparations of the same images, scored without bias by nested folds."""

import warnings
from collections.abc import Mapping
from functools import partial

import numpy as np
from sklearn.utils import Bunch

from ..stats import estimate_accuracy_interval, grouped_folds
from ..stats.cross_validation import Split, embed_split, predict_out_of_fold, select_candidate
from ..stats.decomposition import compress_rows
from ..stats.scores import compute_sample_weights
from .evaluation import count_unconverged, fit_classifier, select_rows
from .result import Analysis
from .templates import FoldEmbedding

INNER_SPLIT_COUNT = 5


def compare_preparations(analysis: Analysis, candidates: Mapping[str, np.ndarray]) -> Bunch:
    """Cross-validate each of the ``candidates``, and the one that each fold's inner folds select.

    The candidates are versions of the analysis's images, and get its folds. `Analysis` describes
    the result. A tie selects the earliest candidate.
    """
    held_out = analysis.cross_validation["LOT"]
    mask, labels, folds = held_out.is_included, held_out.scores.target[0], held_out.scores.folds[0]
    groups, lot = analysis.data.groups[mask], analysis.model.lot
    embeddings = [FoldEmbedding(lot, select_rows(x, mask), folds) for x in candidates.values()]
    with warnings.catch_warnings(record=True, action="always") as caught:
        outputs = predict_out_of_fold(partial(_predict_split, embeddings, labels, groups), folds)

    def score_predictions(predictions: np.ndarray) -> Bunch:
        interval = estimate_accuracy_interval(labels, predictions, groups)
        return Bunch(balanced_accuracy=_compute_score(labels, predictions), interval=interval)

    names = list(candidates)
    return Bunch(
        nested=score_predictions(outputs.predictions[np.arange(len(labels)), outputs.selected]),
        candidates=dict(zip(names, map(score_predictions, outputs.predictions.T), strict=True)),
        selected=[names[outputs.selected[folds == fold][0]] for fold in np.unique(folds)],
        unconverged_count=count_unconverged(caught),
    )


def _compute_score(labels: np.ndarray, predictions: np.ndarray) -> float:
    """Return the balanced accuracy."""
    return float(np.average(predictions == labels, weights=compute_sample_weights(labels)))


def _predict_split(
    embeddings: list[FoldEmbedding], labels: np.ndarray, groups: np.ndarray, split: Split
) -> dict[str, np.ndarray]:
    """Return every candidate's test predictions, and the index that the training samples select."""
    train_labels, train_groups = labels[split.train], groups[split.train]
    rows, predictions = [], []
    for embedding in embeddings:
        _, train_rows, test_rows = embed_split(embedding, np.arange(len(labels)), split)
        predictions.append(fit_classifier(train_rows, train_labels).predict(test_rows))
        rows.append(compress_rows(train_rows))

    def predict_inner(index: int, inner: Split) -> np.ndarray:
        lda = fit_classifier(rows[index][inner.train], train_labels[inner.train])
        return lda.predict(rows[index][inner.test])

    inner_count = min(INNER_SPLIT_COUNT, len(set(train_groups)))
    inner_folds = grouped_folds(train_labels, train_groups, inner_count)
    score = partial(_compute_score, train_labels)
    selected = select_candidate(range(len(embeddings)), predict_inner, score, inner_folds)
    return {
        "predictions": np.column_stack(predictions),
        "selected": np.full(len(split.test), selected),
    }
