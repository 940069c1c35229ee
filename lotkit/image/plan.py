"""Transport plans that move mass along the rows first, and then along the columns.

The intermediate image, the *pivot*, has the source's row sums and the target's column sums. Since
the squared distance is a sum over the two axes and transport on a line is sorting, a pivot
determines a whole plan, and the best pivot gives the optimal one.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from .grid import (
    PIXEL_VARIANCE,
    accumulate_rows,
    find_support,
    split_rows,
)

EPSILON = 1e-12  # a mass or length below this is rounding error, and no divisor


class RowPlan(NamedTuple):
    """The monotone transport within each row between an image and the pivot, in segments.

    A segment is uniform on an interval inside one pixel of the image, and on another inside one
    pixel of the pivot. Arrays have one item per segment; positions run from 0 to W.
    """

    mass: np.ndarray
    pixel: np.ndarray  # in the image: flat index of the pixel, midpoint and length of the interval
    midpoint: np.ndarray
    length: np.ndarray
    pivot_pixel: np.ndarray  # the same in the pivot
    pivot_midpoint: np.ndarray
    pivot_length: np.ndarray

    @property
    def cost(self) -> float:
        """The exact integral of mass times squared distance."""
        shift, stretch = self.midpoint - self.pivot_midpoint, self.length - self.pivot_length
        return float((self.mass * (shift**2 + PIXEL_VARIANCE * stretch**2)).sum())

    @property
    def centred_cost(self) -> float:
        """The cost if each pivot pixel were a point mass at its centre."""
        shift = self.midpoint - (np.floor(self.pivot_midpoint) + 0.5)
        return float((self.mass * (shift**2 + PIXEL_VARIANCE * self.length**2)).sum())


class Plan:
    """The transport plan between two images through a given pivot.

    Pixels are uniform squares. The marginals are exact, so the cost is never below the optimum.

    Parameters
    ----------
    source, target : (H, W) arrays
        Non-negative images with equal sums.
    guess : (H, W) array
        An approximate pivot with the row sums of ``source``.

    Attributes
    ----------
    pivot : (H, W) array
        ``guess``, corrected to be non-negative and to have the column sums of ``target``.
    cost : float
        The mean squared distance that the mass moves, in square pixels.
    centred_cost : float
        The same, if each pivot pixel were a point mass at its centre.

    Examples
    --------
    >>> import numpy as np
    >>> from lotkit.image.plan import Plan
    >>> source, target = np.zeros((2, 8, 8))
    >>> source[1, 2] = target[4, 6] = 1
    >>> pivot = np.outer(source.sum(axis=1), target.sum(axis=0))
    >>> print(Plan(source, target, pivot).cost)
    25.0
    """

    def __init__(self, source: np.ndarray, target: np.ndarray, guess: np.ndarray) -> None:
        self.source, self.target = source, target
        row_sums, column_sums = source.sum(axis=1), target.sum(axis=0)
        rows, columns = find_support(row_sums), find_support(column_sums)
        self.pivot, support = np.zeros(source.shape), np.ix_(rows, columns)
        cdf = guess[support].cumsum(axis=1)
        self.pivot[support] = fit_marginals(cdf, row_sums[rows], column_sums[columns])
        self.horizontal = horizontal = _match_quantiles(source, self.pivot)
        self.vertical = vertical = _match_quantiles(target.T, self.pivot.T)
        self.cost = (horizontal.cost + vertical.cost) / source.sum()

    @property
    def centred_cost(self) -> float:
        return (self.horizontal.centred_cost + self.vertical.centred_cost) / self.source.sum()

    def compute_mean_map(self, default: np.ndarray) -> np.ndarray:
        """Return the (2, H, W) barycentric projection; ``default`` where the source is zero."""
        horizontal, vertical, (height, width) = self.horizontal, self.vertical, self.source.shape
        row, map = np.tile(np.arange(height, dtype=float), width), np.empty((2, height, width))
        _average_by_pixel([vertical.midpoint - 0.5], vertical.pivot_pixel, vertical.mass, [row])
        row = row.reshape(width, height).T.take(horizontal.pivot_pixel)
        map[0], map[1] = default
        destinations = [row, horizontal.pivot_midpoint - 0.5]
        _average_by_pixel(destinations, horizontal.pixel, horizontal.mass, map.reshape(2, -1))
        return map

    def interpolate_image(self, time: float) -> np.ndarray:
        """Return the displacement interpolation at ``time``, from 0 (source) to 1 (target)."""
        height, width = self.source.shape
        pivot_index = np.arange(self.source.size).reshape(height, width)
        columns = _rasterize_segments(self.horizontal, 1 - time, pivot_index.ravel(), width)
        rows = _rasterize_segments(self.vertical, time, pivot_index.T.ravel(), height)
        # Given the pivot pixel, row and column are independent, hence a sum of outer products.
        return (rows.T @ (columns / np.maximum(self.pivot, EPSILON).reshape(-1, 1))).toarray()


def fit_marginals(cdf: np.ndarray, row_sums: np.ndarray, column_sums: np.ndarray) -> np.ndarray:
    """Return a non-negative image with both marginals, whose ``cumsum(axis=1)`` is near ``cdf``.

    Each row of ``cdf`` must end in its item of ``row_sums``.
    """
    height, width = cdf.shape
    knots = np.zeros((height, width + 1))
    np.minimum(np.maximum(cdf, 0), row_sums[:, None], out=knots[:, 1:])
    knots.sort(axis=1, kind="stable")
    # Shift the column edges, equally in all rows, until each column has its sum.
    column_cdf = accumulate_rows(column_sums[None])[0]
    edges = np.interp(column_cdf, knots.sum(axis=0), np.arange(width + 1))
    edges[[0, -1]] = 0, width
    left = np.minimum(edges.astype(int), width - 1)
    new_knots, change = knots.take(left, axis=1), knots.take(left + 1, axis=1)
    change -= new_knots
    change *= edges - left
    new_knots += change
    return np.maximum(new_knots[:, 1:] - new_knots[:, :-1], 0)


def _match_quantiles(image: np.ndarray, pivot: np.ndarray) -> RowPlan:
    """Match equal quantiles in each row of two images that have the same row sums."""
    rows = np.flatnonzero(image.any(axis=1))
    columns = [np.flatnonzero(array.any(axis=0)) for array in (image, pivot)]
    blocks = split_rows((len(rows), sum(map(len, columns))))
    plans = [_match_block((image, pivot), rows[block], columns) for block in blocks]
    return RowPlan(*map(np.concatenate, zip(*plans, strict=True)))


def _match_block(
    images: tuple[np.ndarray, np.ndarray], rows: np.ndarray, columns: list[np.ndarray]
) -> RowPlan:
    """Return the segments in ``rows``, given the non-empty ``columns`` of each of ``images``."""
    cdfs = [accumulate_rows(images[k][rows].take(columns[k], axis=1)) for k in (0, 1)]
    ends: np.ndarray = np.hstack([cdfs[0][:, 1:], cdfs[1][:, 1:]])
    order = np.argsort(ends, axis=1, kind="stable")
    row_starts = np.arange(0, ends.size, ends.shape[1])[:, None]
    row_sums = np.minimum(cdfs[0][:, -1:], cdfs[1][:, -1:])
    ends = ends.take(order + row_starts)
    ends = np.minimum(ends, row_sums)
    mass: np.ndarray = np.diff(ends, axis=1, prepend=0)
    segment = np.flatnonzero(mass > 0)
    row = segment // ends.shape[1]
    rank = segment - row * ends.shape[1]
    mass, ends, order = mass.take(segment), ends.take(segment), order.take(segment)
    # A segment's index in either image is the count of that image's edges that precede it.
    image_width = len(columns[0])
    image_index = np.where(order < image_width, order, rank - order + image_width)
    indices: list[np.ndarray] = [image_index, rank - image_index]
    intervals: list[np.ndarray] = []
    for cdf, nonempty, index in zip(cdfs, columns, indices, strict=True):
        column, edge = nonempty[index], row * cdf.shape[1] + index
        start = cdf.take(edge)
        pixel_mass = cdf.take(edge + 1) - start
        preceding_mass: np.ndarray = ends - start
        preceding_mass -= mass / 2
        midpoint: np.ndarray = preceding_mass / pixel_mass
        midpoint += column
        pixel: np.ndarray = rows[row] * images[0].shape[1]
        pixel += column
        length: np.ndarray = mass / pixel_mass
        intervals.extend((pixel, midpoint, length))
    return RowPlan(mass, *intervals)


def _average_by_pixel(
    fields: Iterable[np.ndarray], pixel: np.ndarray, mass: np.ndarray, outputs: Iterable[np.ndarray]
) -> None:
    """Write each field's mean by ``mass`` per flat index ``pixel``; skip pixels without mass."""
    total = np.bincount(pixel, mass)
    has_mass = np.flatnonzero(total > EPSILON)
    for values, output in zip(fields, outputs, strict=True):
        output[has_mass] = np.bincount(pixel, mass * values)[has_mass] / total[has_mass]


def _rasterize_segments(
    plan: RowPlan, fraction: float, pivot_index: np.ndarray, size: int
) -> coo_array:
    """Return each pivot pixel's mass in ``size`` bins, a ``fraction`` of the way to the image."""
    midpoint = (fraction * plan.midpoint + (1 - fraction) * plan.pivot_midpoint).ravel()
    length = (fraction * plan.length + (1 - fraction) * plan.pivot_length).ravel()
    first_bin = np.clip(midpoint - length / 2, 0, size - 2).astype(int)  # of at most two
    overlap = np.clip((midpoint + length / 2 - first_bin - 1) / np.maximum(length, EPSILON), 0, 1)
    mass = plan.mass.ravel() * np.stack([1 - overlap, overlap])
    rows = np.tile(pivot_index[plan.pivot_pixel.ravel()], 2)
    columns = np.concatenate([first_bin, first_bin + 1])
    return coo_array((mass.ravel(), (rows, columns)), shape=(pivot_index.size, size))
