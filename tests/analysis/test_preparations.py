import numpy as np
from sklearn.preprocessing import FunctionTransformer

from lotkit.analysis.preparations import _predict_split
from lotkit.analysis.templates import FoldEmbedding
from lotkit.stats.cross_validation import Split

LABELS, GROUPS = np.arange(40) % 2, np.arange(40)


def test_selection_sees_only_training_samples():
    split = Split(GROUPS // 20, fold=1)
    rng, signal = np.random.default_rng(0), np.c_[LABELS, LABELS]
    # The first is perfect on the test samples; the second is better in training, and then inverted.
    is_test = GROUPS[:, None] >= 20
    first = np.where(is_test, 50 * (signal - 0.5), signal + rng.normal(size=(40, 2)))
    second = 10 * np.where(is_test, 1 - signal, signal) + rng.normal(size=(40, 2))
    embeddings = [FoldEmbedding(FunctionTransformer(), X, split.folds) for X in (first, second)]
    result = _predict_split(embeddings, LABELS, GROUPS, split)
    assert (result["predictions"] == LABELS[20:, None]).mean(axis=0).tolist() == [1, 0]
    assert set(result["selected"]) == {1}
