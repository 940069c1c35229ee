import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch

from lotkit import LOT
from lotkit.analysis.evaluation import (
    cross_validate_classifier,
    cross_validate_target,
    fit_classifier,
)
from lotkit.analysis.templates import FoldEmbedding
from lotkit.datasets import make_shapes

LABELS = np.array([*"abc"] * 30)
# The first and last classes coincide, so their order cannot fix the discriminant's sign.
ROWS = np.random.default_rng(0).normal(size=(90, 4)) + 10 * (LABELS == "b")[:, None]
ALL = np.ones(90, dtype=bool)


@pytest.fixture
def recording_embedding():
    """An identity transformer, whose ``fitted_values`` has the first column of each fit's rows."""

    class RecordingEmbedding(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            self.fitted_values.append(set(X[:, 0]))
            return self

        def transform(self, X):
            return X

    RecordingEmbedding.fitted_values = []
    return RecordingEmbedding()


@pytest.mark.parametrize(
    ("max_count", "expected_blocks"),
    [(500, [[0], [1], [2], [3], [4]]), (50, [[0, 1], [2, 3], [4]]), (20, [[0, 1, 2], [3, 4]])],
)
@pytest.mark.parametrize("target_type", ["classes", "continuous"])
def test_templates_are_fitted_outside_the_folds_that_share_them(
    monkeypatch, recording_embedding, max_count, expected_blocks, target_type
):
    monkeypatch.setattr("lotkit.analysis.templates.MAX_TEMPLATE_SAMPLES", max_count)
    groups = np.arange(90) // 6
    if target_type == "classes":
        result = cross_validate_classifier(ROWS, recording_embedding, LABELS, groups, ALL, 5)
        folds = result.scores.folds[0]
    else:
        data = Bunch(continuous_target=ROWS[:, 1], groups=groups)
        folds = cross_validate_target(ROWS, recording_embedding, data, 5).folds
    assert not np.ptp(folds.reshape(-1, 6), axis=1).any()
    for values, block in zip(recording_embedding.fitted_values, expected_blocks, strict=True):
        outside = set(ROWS[~np.isin(folds, block), 0])
        assert values <= outside
        assert len(values) == min(len(outside), max_count)


def test_positions_of_all_folds_have_the_reference_sign():
    reference = fit_classifier(ROWS, LABELS)
    result = cross_validate_classifier(ROWS, None, LABELS, np.arange(90), ALL, 10, reference)
    assert np.corrcoef(result.positions, reference.transform(ROWS)[:, 0])[0, 1] > 0.99


def test_classifier_has_equal_priors():
    rows = np.r_[np.tile([-1.0, 1.0], 45), np.tile([1.0, 3.0], 5)][:, None]
    lda = fit_classifier(rows, ["common"] * 90 + ["rare"] * 10)
    assert lda.predict([[0.99], [1.01]]).tolist() == ["common", "rare"]


def test_distances_barely_depend_on_template_subsample():
    images, lot = make_shapes(100, 16, kind="rings").images, LOT(template_iter=1)
    indices = np.arange(len(images))
    distances = pdist(FoldEmbedding(lot, images, indices % 2).fit_transform(indices)[:20])
    expected = pdist(lot.fit(images).transform(images[:20]))
    assert 0 < np.abs(distances - expected).mean() < 0.01 * expected.mean()


def test_stateless_transformer_is_applied_once_with_the_same_result():
    rows, calls = np.hstack([ROWS, np.random.default_rng(1).normal(size=(90, 200))]), []
    transformer = FunctionTransformer(lambda X: calls.append(len(X)) or X)
    result, expected = (
        cross_validate_classifier(rows, embedding, LABELS, np.arange(90), ALL, 3)
        for embedding in (transformer, None)
    )
    assert calls == [90]
    np.testing.assert_array_equal(result.scores.predictions, expected.scores.predictions)
    np.testing.assert_allclose(abs(result.positions), abs(expected.positions), atol=1e-8)
