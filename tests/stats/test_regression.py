import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import Ridge

from lotkit.stats import PenalizedRegression, cross_validate_regression, estimate_accuracy_interval


@pytest.mark.parametrize("feature_count", [5, 80])
def test_predictions_match_ridge_with_unpenalized_covariates(feature_count):
    rng = np.random.default_rng(0)
    Z, covariates = rng.normal(size=(40, feature_count)), rng.normal(size=(40, 2))
    y = Z[:, 0] + covariates[:, 0] + rng.normal(size=40)
    model = PenalizedRegression(0.05).fit(Z[:30], y[:30], covariates=covariates[:30])
    features = np.hstack([Z, 1e5 * covariates])  # This scale makes their penalty negligible.
    ridge = Ridge(0.05 * 30 * Z[:30].var(axis=0).sum(), solver="svd").fit(features[:30], y[:30])
    assert model.predict(Z[30:], covariates[30:]) == pytest.approx(ridge.predict(features[30:]))
    slopes = np.linalg.lstsq(np.c_[y, covariates, np.ones(40)][:30], Z[:30])[0]
    assert model.pattern_ == pytest.approx(slopes[0])


def test_confounded_covariate_explains_the_prediction():
    rng = np.random.default_rng(0)
    site = rng.choice(["north", "south"], 80)
    y = 3 * (site == "north") + rng.normal(size=80)
    Z = 3 * (site == "north")[:, None] + rng.normal(size=(80, 10))
    assert cross_validate_regression(Z, y, n_splits=4).r2_interval[0] > 0.3
    assert cross_validate_regression(Z, y, covariates=site, n_splits=4).r2_interval[0] < 0


@pytest.mark.parametrize("population_r2", [0, 0.5])
def test_r2_interval_covers_expected_score(population_r2):
    rng, slopes = np.random.default_rng(0), np.sqrt([population_r2, 0, 0])
    intervals, squared_errors = [], []
    for _ in range(50):
        Z = rng.normal(size=(30, 3))
        y = Z @ slopes + np.sqrt(1 - population_r2) * rng.normal(size=30)
        intervals.append(cross_validate_regression(Z, y, n_splits=3).r2_interval)
        # The expected squared errors on new samples have closed forms, since Z is standard normal.
        model = PenalizedRegression().fit(Z[:20], y[:20])
        excess = np.sum((model.coef_ - slopes) ** 2) + model.predict(np.zeros((1, 3)))[0] ** 2
        squared_errors.append([1 - population_r2 + excess, 1 + y[:20].mean() ** 2])
    expected = 1 - np.divide(*np.mean(squared_errors, axis=0))
    low, high = np.transpose(intervals)
    assert np.mean((low <= expected) & (expected <= high)) >= 0.92
    assert np.median(high - low) < 1


def test_subjects_are_not_memorized():
    rng, groups = np.random.default_rng(0), np.arange(80) // 4
    Z, y = rng.normal(size=(20, 50))[groups], rng.normal(size=20)[groups]
    assert cross_validate_regression(Z, y, n_splits=4).r2 > 0.9
    assert cross_validate_regression(Z, y, groups, n_splits=4).r2 < 0.2


def test_predict_requires_the_training_covariates():
    Z = np.random.default_rng(0).normal(size=(10, 3))
    model = PenalizedRegression().fit(Z, Z[:, 0], covariates=Z[:, 1])
    with pytest.raises(ValueError, match="must have 1 columns"):
        model.predict(Z)
    with pytest.raises(ValueError, match="encode_covariates"):
        model.predict(Z, [*"ab"] * 5)


@pytest.mark.parametrize("correct_count", [0, 10, 16])
@pytest.mark.parametrize("copy_count", [1, 5])
def test_accuracy_interval_is_clopper_pearson_on_half_the_groups(correct_count, copy_count):
    groups = np.repeat(np.arange(16), copy_count)
    y = groups % 2
    interval = estimate_accuracy_interval(y, np.where(groups < correct_count, y, 1 - y), groups)
    assert interval == pytest.approx(binomtest(correct_count // 2, 8).proportion_ci())
