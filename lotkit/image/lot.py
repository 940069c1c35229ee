"""Continuous linear optimal transport: a Euclidean embedding of a set of images or volumes."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import binary_erosion, map_coordinates
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted

from ..embedding import BaseEmbedding
from ..parallel import parallel_map
from ..validation import check_finite, check_integer, get_sample_names
from .channels import Channel, compute_log_masses, split_channels
from .density import NEGLIGIBLE_DENSITY, as_density, check_spacing
from .grid import PIXEL_VARIANCE
from .result import Transport
from .transport import transport_template, warn_if_unconverged
from .warp import compute_valid_range, jacobian, push_forward

MIN_JACOBIAN = 1e-3  # keeps the logarithm finite where a map folds or collapses
CHUNK_PIXELS = 2**17  # sent to a worker at a time, which outweighs the cost of a message


class LOT(BaseEmbedding):
    r"""Embed images or volumes by the optimal maps from a common template (Kolouri et al. 2016).

    An image with map :math:`f` from the template :math:`I_0` becomes the row
    :math:`(f - x)\sqrt{I_0}`, of length 2HW, or 3DHW for a volume. The Euclidean distance between
    two rows is their LOT distance (5), in pixels or in the unit of ``spacing``. The paper's
    :math:`u` is :math:`x - f`, of the opposite sign. Below, ``shape`` is (H, W) or (D, H, W).

    Parameters
    ----------
    smoothing : float, default 1.5
        The standard deviation of the Gaussian filter applied to each image, in pixels. With
        ``spacing``, a pixel is the geometric mean of its sides, here and in ``tol``.
    floor : float, default 0.1
        The fraction of each image's mass, in [0, 1), that is spread uniformly.
    spacing : sequence of 2 or 3 floats, optional
        The side of a pixel along each spatial axis, in any one unit; by default 1. Volumes with a
        side of 4 or less need it, to tell them from images with channels.
    channel_axis : int, optional
        The axis of ``X`` that holds C channels, such as -1 for (N, H, W, 3); by default none. Each
        channel has its own template and unit mass, so all count equally. Their rows are
        concatenated.
    mass : bool, default False
        Append to each row the logarithm of each channel's total mass, relative to ``masses_``. It
        is scaled to the distance that the template would move in growing by that factor.
    template_iter : int, default 2
        How many times the template, initially the pixelwise mean, is pushed forward by the mean
        map (section 4). Each iteration costs as much as transforming the training set.
    method : {"fast", "haker"}, default "fast"
        The solver: the default, or the paper's flow. See :func:`transport`.
    tol : float, optional
        The residual at which each solve stops, 0.05 by default: in pixels for ``"fast"``, and
        relative to the distance for ``"haker"``.
    max_iter : int, optional
        The iteration limit of each solve: by default 1,000 for ``"fast"``, 20,000 for ``"haker"``.
    n_jobs : int, optional
        The number of joblib workers, by default 1; -1 uses all cores. It does not change results.

    Attributes
    ----------
    template_ : array of ``shape``, or ``(C, *shape)`` with channels
        The density that is transported onto every image.
    mean_ : array like ``template_``
        The pixelwise mean of the training densities.
    masses_ : (C,) array
        The geometric mean of each channel's training sums; only with ``channel_axis`` or ``mass``.

    Examples
    --------
    >>> import numpy as np
    >>> from lotkit import LOT
    >>> images = np.zeros((2, 24, 24))
    >>> images[0, 8, 8] = images[1, 14, 16] = 1
    >>> rows = LOT(floor=0).fit_transform(images)
    >>> print(np.linalg.norm(rows[0] - rows[1]).round(1))
    10.0
    >>> volumes = np.zeros((2, 20, 20, 20))
    >>> volumes[0, 8, 8, 8] = volumes[1, 10, 11, 8] = 1
    >>> rows = LOT(floor=0, spacing=(2, 1, 1)).fit_transform(volumes)
    >>> print(np.linalg.norm(rows[0] - rows[1]).round(1))
    5.0
    """

    def __init__(
        self,
        smoothing: float = 1.5,
        floor: float = 0.1,
        *,
        spacing: ArrayLike | None = None,
        channel_axis: int | None = None,
        mass: bool = False,
        template_iter: int = 2,
        method: str = "fast",
        tol: float | None = None,
        max_iter: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.smoothing = smoothing
        self.floor = floor
        self.spacing = spacing
        self.channel_axis = channel_axis
        self.mass = mass
        self.template_iter = template_iter
        self.method = method
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, names: Sequence[str] | None = None) -> Self:
        """Compute the template of non-negative samples ``X``: ``(N, *shape)``, plus any channels.

        ``y`` is ignored. ``names`` gives the name of each image in messages; by default its index.
        """
        check_integer("template_iter", self.template_iter, 0)
        channels = split_channels(X, self.channel_axis, self.spacing, names)
        means, templates = np.stack([self._fit_template(*channel) for channel in channels], axis=1)
        if self.channel_axis is None:
            means, templates = means[0], templates[0]
        self.mean_, self.template_ = means, templates
        if self.mass or self.channel_axis is not None:
            self.masses_ = np.exp(compute_log_masses(channels).mean(axis=0))
        return self

    def embed(self, X: Any, names: Sequence[str] | None = None) -> Bunch:
        """Embed the images ``X``, with diagnostics. ``X`` and ``names`` are as in `fit`.

        Returns the ``embedding`` with one row per image, and each image's ``converged``,
        ``residual`` in pixels and ``n_iter``. With channels, these are those of the worst one.
        """
        channels = self._check_samples(X, names)
        sample_count, identity = len(channels[0].images), np.indices(self._templates.shape[1:])
        embedding = np.empty((sample_count, self._n_features_out))
        diagnostics = np.empty((3, sample_count, len(channels)))
        for c, weights in enumerate(self._compute_weights()):
            results = self._compute_transports(self._templates[c], *channels[c], "Embedding")
            columns = slice(c * identity.size, (c + 1) * identity.size)
            for index, result in enumerate(results):
                embedding[index, columns] = ((result.map - identity) * weights).ravel()
                diagnostics[:, index, c] = not result.converged, result.residual, result.n_iter
        if self.mass:
            log_ratios = compute_log_masses(channels) - np.log(self.masses_)
            embedding[:, -len(channels) :] = log_ratios * self._compute_mass_scales()
        failed, residual, n_iter = diagnostics.max(axis=2)
        return Bunch(
            embedding=embedding, converged=failed == 0, residual=residual, n_iter=n_iter.astype(int)
        )

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Return the images of the embedding rows ``X``, with axes as in `fit`.

        They are smoothed and do not include the floor. With ``mass`` they have their own total
        mass. Otherwise they have unit mass, which channels share in the proportions of ``masses_``.
        """
        rows, templates = self._check_rows(X), self._templates
        images = np.empty((len(rows), *templates.shape))
        task = partial(_reconstruct_image, templates, self._compute_divisors(), self.floor)
        for index, image in enumerate(parallel_map(task, rows, self.n_jobs, "Reconstruction")):
            for c, channel in enumerate(image):
                images[index, c] = channel
        if self.mass:
            log_ratios = rows[:, -len(templates) :] / self._compute_mass_scales()
            images.T[:] *= (self.masses_ * np.exp(log_ratios)).T
        elif self.channel_axis is not None:
            images.T[:] *= (self.masses_ / self.masses_.sum())[:, None]
        return self._restore_channel_axis(images)

    def maps(self, X: ArrayLike) -> np.ndarray:
        """Return the maps of the embedding rows ``X``, as array indices such as (row, column).

        They have shape ``(N, ndim, *shape)``, or ``(N, C, ndim, *shape)`` with channels.
        """
        maps = _compute_maps(self._compute_divisors(), self._check_rows(X))
        return maps[:, 0] if self.channel_axis is None else maps

    def pull_back(
        self, X: Any, fields: ArrayLike | None = None, *, rows: ArrayLike | None = None
    ) -> np.ndarray:
        """Register images to the template: resample each at its own map, by linear interpolation.

        Values are moved, not masses, so there is no factor of the Jacobian.

        Parameters
        ----------
        X : ``(N, *shape)`` array, plus any channel axis
            Non-negative images, as in `fit`. They are resampled as given, without smoothing.
        fields : ``(N, C, *shape)`` array, optional
            C real fields per image, in any unit, to resample in place of ``X``. With
            ``channel_axis`` there is one per channel, and each follows its channel's map.
        rows : (N, n_features) array, optional
            ``transform(X)``, if it is at hand; by default it is computed.

        Returns
        -------
        array
            With the shape and unit of ``fields``, or else of ``X``, in template coordinates.

        Examples
        --------
        >>> import numpy as np
        >>> from lotkit import LOT
        >>> images = np.zeros((2, 24, 24))
        >>> images[0, 4:9, 4:9] = images[1, 14:19, 12:17] = 1
        >>> LOT(floor=0).fit(images).pull_back(images)[:, 11, 10].round(2)
        array([1., 1.])
        """
        channels = self._check_samples(X)
        sample_count, *shape = channels[0].images.shape
        if fields is None:
            values = np.stack([channel.images for channel in channels], axis=1)
        else:
            values = np.asarray(fields)
            field_count = "C" if self.channel_axis is None else len(channels)
            if (
                values.dtype.kind not in "buif"
                or values.shape[:1] + values.shape[2:] != (sample_count, *shape)
                or field_count not in ("C", values.shape[1])
            ):
                raise ValueError(
                    f"fields must be real, with shape ({sample_count}, {field_count}, "
                    f"*{tuple(shape)}), but has dtype {values.dtype} and shape {values.shape}."
                )
            check_finite("fields", values)
        rows = self.transform(X) if rows is None else self._check_rows(rows)
        if len(rows) != sample_count:
            raise ValueError(f"rows must have {sample_count} rows, as X has, but has {len(rows)}.")
        pulled, divisors = np.empty(values.shape), self._compute_divisors()
        for row, inputs, outputs in zip(rows, values, pulled, strict=True):
            for field, output, map in zip(inputs, outputs, cycle(_compute_maps(divisors, row))):
                map_coordinates(field.astype(float), map, output, order=1, mode="nearest")
        return self._restore_channel_axis(pulled) if fields is None else pulled

    def compute_log_jacobians(self, X: ArrayLike) -> np.ndarray:
        """Compute the local change of area or volume from the template, on a log scale.

        Parameters
        ----------
        X : (N, n_features) array
            Rows of the embedding.

        Returns
        -------
        ``(N, *shape)`` array, or ``(N, C, *shape)`` with channels
            The natural logarithm of each map's Jacobian determinant, at the template's pixels:
            positive where the sample is larger. A determinant below 0.001, as at a fold, counts as
            0.001.

        Examples
        --------
        >>> import numpy as np
        >>> from lotkit import LOT
        >>> squared_radii = ((np.indices((41, 41)) - 20) ** 2).sum(axis=0)
        >>> small, large = np.exp(-squared_radii / 16), np.exp(-squared_radii / 32)
        >>> lot = LOT(smoothing=0, floor=0).fit([small])
        >>> print(np.exp(lot.compute_log_jacobians(lot.transform([large]))[0, 20, 20]).round(1))
        2.0
        """
        rows, divisors = self._check_rows(X), self._compute_divisors()
        logarithms = np.empty((len(rows), *self._templates.shape))
        for index, row in enumerate(rows):
            determinants = [jacobian(map) for map in _compute_maps(divisors, row)]
            logarithms[index] = np.log(np.maximum(determinants, MIN_JACOBIAN))
        return logarithms.reshape(len(rows), *self.template_.shape)

    def valid_range(self, origin: ArrayLike, direction: ArrayLike) -> tuple[float, float]:
        """Return the interval of beta in which the row ``origin + beta * direction`` is an image.

        ``origin`` and ``direction`` are embedding rows. Past either end of the interval a map
        folds; the paper's beta* (section 4.1) is the end nearer to 0. Folds in the empty background
        of a template with no ``floor`` do not count.
        """
        rows = self._check_rows([origin, direction])
        maps, changes = _compute_displacements(self._compute_divisors(), rows)
        maps += np.indices(maps.shape[2:])
        # A row stores no map where the template is 0, so the differences beside it mean nothing.
        supports = [
            (template > NEGLIGIBLE_DENSITY * template.mean())
            & binary_erosion(template > 0, border_value=1)
            for template in self._templates
        ]
        lows, highs = zip(*map(compute_valid_range, maps, changes, supports), strict=True)
        return max(lows), min(highs)

    def _check_samples(self, X: Any, names: Sequence[str] | None = None) -> list[Channel]:
        """Return the channels of the samples ``X``, if they match the template."""
        check_is_fitted(self)
        channels = split_channels(X, self.channel_axis, self.spacing, names)
        shape = channels[0].images.shape[1:]
        if self.channel_axis is not None:
            shape = (len(channels), *shape)
        if shape != self.template_.shape:
            raise ValueError(
                f"{get_sample_names(len(X), names)[0]} has shape {shape}, but the "
                f"template has {self.template_.shape}. Prepare new images as the training images."
            )
        return channels

    def _fit_template(self, images: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        """Return the pixelwise mean and the template of one channel's ``images``."""
        spacing = check_spacing(self.spacing, images.ndim - 1)
        densities = (as_density(x, self.smoothing, self.floor, spacing=spacing) for x in images)
        template = mean = np.asarray(sum(densities)) / len(images)
        for _ in range(self.template_iter):
            results = self._compute_transports(template, images, names, "Template")
            template = push_forward(template, sum(result.map for result in results) / len(images))
        return [mean, template]

    def _compute_transports(
        self, template: np.ndarray, images: np.ndarray, names: Sequence[str], label: str
    ) -> Iterator[Transport]:
        """Yield the transport from ``template`` to each image, under the progress bar ``label``."""
        task = partial(
            transport_template,
            template,
            smoothing=self.smoothing,
            floor=self.floor,
            spacing=check_spacing(self.spacing, template.ndim),
            method=self.method,
            tol=self.tol,
            max_iter=self.max_iter,
        )
        chunk_size = max(CHUNK_PIXELS // template.size, 1)
        results = parallel_map(task, images, self.n_jobs, label, chunk_size)
        for name, result in zip(names, results, strict=True):
            warn_if_unconverged(result, self.method, f"to {name}")
            yield result

    def _compute_weights(self) -> np.ndarray:
        """Return the (C, ndim, *shape) factors from displacements in array indices to a row."""
        spacing = check_spacing(self.spacing, self._templates.ndim - 1)
        return np.multiply.outer(spacing, np.sqrt(self._templates)).swapaxes(0, 1)

    def _compute_divisors(self) -> np.ndarray:
        """Return the weights, infinite where there is no mass: such a pixel has no displacement."""
        weights = self._compute_weights()
        return np.where(weights > 0, weights, np.inf)

    def _compute_mass_scales(self) -> np.ndarray:
        """Return each template's radius of gyration over ndim: its distance per unit log volume."""
        shape = self._templates.shape[1:]
        spacing = check_spacing(self.spacing, len(shape))
        points = np.indices(shape).reshape(len(shape), -1).T * spacing
        variances = [np.cov(points.T, aweights=t.ravel(), ddof=0).trace() for t in self._templates]
        return np.sqrt(np.array(variances) + PIXEL_VARIANCE * spacing @ spacing) / len(shape)

    def _restore_channel_axis(self, samples: np.ndarray) -> np.ndarray:
        """Return (N, C, *shape) ``samples`` with the axes that `fit` takes."""
        axis = self.channel_axis
        return samples[:, 0] if axis is None else np.moveaxis(samples, 1, axis)

    @property
    def _templates(self) -> np.ndarray:
        """The (C, *shape) templates; C is 1 without ``channel_axis``."""
        check_is_fitted(self)
        return self.template_[None] if self.channel_axis is None else self.template_

    @property
    def _n_features_out(self) -> int:
        templates = self._templates
        return (templates.ndim - 1) * templates.size + bool(self.mass) * len(templates)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.positive_only = True
        return tags


def _compute_displacements(divisors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the (..., C, ndim, *shape) displacements of a row or rows, in array indices."""
    return rows[..., : divisors.size].reshape(*rows.shape[:-1], *divisors.shape) / divisors


def _compute_maps(divisors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    maps = _compute_displacements(divisors, rows)
    maps += np.indices(divisors.shape[2:])
    return maps


def _reconstruct_image(
    templates: np.ndarray, divisors: np.ndarray, floor: float, row: np.ndarray
) -> list[np.ndarray]:
    """Return the channels of one ``row``, each with unit mass."""
    pushed = map(push_forward, templates, _compute_maps(divisors, row))
    images = [np.maximum(image - floor / image.size, 0) for image in pushed]
    return [image / image.sum() for image in images]
