"""Pixels as features, whole or truncated to their leading modes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..image.density import as_density, check_images, check_spacing
from ..stats.modes import principal_modes, project

INITIAL_MODE_COUNT = 128  # PixelPCA quadruples this until the modes explain enough variance.


def check_shape(shape: Any, expected: Any) -> None:
    """Raise ValueError unless the image ``shape``, (H, W), equals ``expected``."""
    if tuple(shape) != tuple(expected):
        raise ValueError(
            f"Expected images of shape {tuple(expected)}, but got shape {tuple(shape)}. "
            "Pad or resize the images to one shape."
        )


def compute_densities(
    images: Any, smoothing: float, floor: float, spacing: ArrayLike | None = None
) -> np.ndarray:
    """Return `as_density` of each image, as an (N, H, W) array. Volumes need a ``spacing``."""
    images = check_images(images, ndim=len(check_spacing(spacing)))
    densities = np.empty(images.shape)
    for index, image in enumerate(images):
        densities[index] = as_density(image, smoothing, floor, spacing=spacing)
    return densities


class Pixels(TransformerMixin, BaseEstimator):
    """Each image's density as one row, so that rows are compared in the L2 norm.

    Only the shape is fitted, so ``Pixels().fit_transform(images)`` may be computed once and
    cross-validated with no embedding, which is faster.

    Parameters
    ----------
    smoothing : float, default 1.5
        The standard deviation of the Gaussian blur, in pixels.
    floor : float, default 0.1
        The fraction of the mass that is spread uniformly, in [0, 1).
    """

    def __init__(self, smoothing: float = 1.5, floor: float = 0.1):
        self.smoothing = smoothing
        self.floor = floor

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the shape of the (N, H, W) images ``X``. ``y`` is ignored."""
        self.shape_ = check_images(X).shape[1:]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Convert the (N, H, W) images ``X`` to (N, H * W) rows."""
        check_is_fitted(self)
        densities = compute_densities(X, self.smoothing, self.floor)
        check_shape(densities.shape[1:], self.shape_)
        return densities.reshape(len(densities), -1)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Convert the rows ``X`` to (N, H, W) images without the floor. Values can be negative."""
        check_is_fitted(self)
        images = np.reshape(X, (-1, *self.shape_))
        return (images - self.floor / images[0].size) / (1 - self.floor)


class PixelPCA(TransformerMixin, BaseEstimator):
    """Scores on the leading principal modes of the pixels.

    It uses `principal_modes`: with scikit-learn's ``PCA``, 200 images of 128 px take 3 times as
    long.

    Parameters
    ----------
    variance : float, default 0.9
        The fewest modes that explain this fraction of the variance are kept.
    smoothing : float, default 1.5
        The standard deviation of the Gaussian blur, in pixels.
    floor : float, default 0.1
        The fraction of the mass that is spread uniformly, in [0, 1).
    """

    def __init__(self, variance: float = 0.9, smoothing: float = 1.5, floor: float = 0.1):
        self.variance = variance
        self.smoothing = smoothing
        self.floor = floor

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find ``mean_`` and the modes ``directions_`` of the (N, H, W) images ``X``."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit to the (N, H, W) images ``X``, and return their scores. ``y`` is ignored."""
        if not 0 < self.variance <= 1:
            raise ValueError(f"variance must be a fraction in (0, 1], but got {self.variance}.")
        self.pixels_ = Pixels(self.smoothing, self.floor)
        rows, mode_count = self.pixels_.fit_transform(X), INITIAL_MODE_COUNT
        modes = principal_modes(rows, mode_count)
        while len(modes.std) == mode_count and modes.explained.sum() < self.variance:
            modes = principal_modes(rows, mode_count := 4 * mode_count)
        kept_count = np.searchsorted(modes.explained.cumsum(), self.variance) + 1
        self.mean_, self.directions_ = modes.mean, modes.directions[:kept_count].copy()
        return modes.scores[:, :kept_count]

    def transform(self, X: Any) -> np.ndarray:
        """Return the (N, n_modes) scores of the (N, H, W) images ``X``."""
        check_is_fitted(self)
        return project(self.pixels_.transform(X), self.mean_, self.directions_)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Return the (N, H, W) images that have the (N, n_modes) scores ``X``."""
        check_is_fitted(self)
        return self.pixels_.inverse_transform(self.mean_ + np.asarray(X) @ self.directions_)
