"""The samples to which the templates of a study, and of its folds, are fitted."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from ..image.lot import LOT
from ..stats.cross_validation import compute_rows

# Each sample of a template costs two solves or more, and distances barely depend on the template.
MAX_TEMPLATE_IMAGES, MAX_TEMPLATE_SAMPLES = 50, 500


def select_samples_at_random(sample_count: int, max_count: int) -> np.ndarray:
    """Return a mask that selects at most ``max_count`` samples, the same in every call."""
    selected = np.random.default_rng(0).permutation(sample_count)[:max_count]
    return np.isin(np.arange(sample_count), selected)


def get_template_size(embedding: Any) -> int:
    """Return the number of samples beyond which ``embedding`` is fitted to a random subset."""
    return MAX_TEMPLATE_IMAGES if isinstance(embedding, LOT) else MAX_TEMPLATE_SAMPLES


def merge_folds(folds: np.ndarray, min_count: int) -> np.ndarray:
    """Merge consecutive ``folds`` into the fewest blocks that each leave ``min_count`` samples."""
    fold_count = folds.max() + 1
    for block_count in range(2, fold_count):
        blocks = folds * block_count // fold_count
        if len(folds) - np.bincount(blocks).max() >= min_count:
            return blocks
    return folds


class FoldEmbedding(TransformerMixin, BaseEstimator):
    """Maps indices of ``samples`` to their rows, by a template that no test sample reaches.

    In a large set a template needs only a part of the training samples. Several ``folds`` then
    share one that is fitted outside all of them, and the set is embedded once for those folds.
    Only the distances between the rows are preserved.
    """

    def __init__(self, embedding: Any, samples: Any, folds: np.ndarray) -> None:
        self.embedding, self.samples, self.folds = embedding, samples, folds
        self._cache: dict[bytes, np.ndarray] = {}  # the latest rows, shared by all clones

    def __sklearn_clone__(self) -> Self:
        return copy(self)

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        """Embed all samples by a template of the blocks that lie within the indices ``X``."""
        template_size = get_template_size(self.embedding)
        blocks = merge_folds(self.folds, template_size)
        indices = np.flatnonzero(~np.isin(blocks, np.delete(blocks, X)))
        indices = indices[select_samples_at_random(len(indices), template_size)]
        if (rows := self._cache.get(indices.tobytes())) is None:
            self._cache.clear()
            rows = compute_rows(self.embedding, self.samples, indices)
        self.rows_ = self._cache[indices.tobytes()] = rows
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the rows of the samples with the indices ``X``."""
        return self.rows_[X]
