"""Finite differences, grid transfers and interpolation on the pixel grid.

An *edge field* has shape (2, H, W): ``[0, i, j]`` belongs to the edge below pixel (i, j) and
``[1, i, j]`` to the edge on its right. It is zero on the image boundary, which no mass crosses.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

PIXEL_VARIANCE = 1 / 12  # of the uniform distribution on an interval of length 1
MIN_LOOP_WIDTH = 128  # pixels; a row this long outweighs the overhead of a Python loop
BLOCK_SIZE = 2**14  # elements; a few float64 arrays of this size fit in a processor's L2 cache
STENCIL_BLOCK_SIZE = 2**16  # elements; the same, for a loop with fewer and smaller arrays


def split_rows(shape: tuple[int, ...]) -> list[slice]:
    """Return blocks of rows with about `BLOCK_SIZE` elements each.

    Temporary arrays of that size stay in the cache and cause no page faults, so a long expression
    is several times faster block by block than on a whole large image.
    """
    row_count = max(BLOCK_SIZE // shape[1], 1)
    return [slice(start, start + row_count) for start in range(0, shape[0], row_count)]


def find_support(sums: np.ndarray) -> np.ndarray:
    """Return the indices of the positive ``sums``, and of one neighbour if there is only one."""
    indices = np.flatnonzero(sums)
    return indices if len(indices) >= min(len(sums), 2) else indices.clip(1) + np.array([-1, 0])


def select_lines(image: np.ndarray, indices: np.ndarray, axis: int) -> np.ndarray:
    """Return the lines of ``image`` at increasing ``indices``, without a copy if that is all."""
    return image if len(indices) == image.shape[axis] else image.take(indices, axis)


def compute_gradient(field: np.ndarray) -> np.ndarray:
    """Return the forward differences of an (H, W) ``field``, as an edge field."""
    # On flattened arrays every slice is contiguous, which NumPy runs several times faster.
    flat, width = field.ravel(), field.shape[1]
    gradient = np.empty((2, flat.size), field.dtype)
    np.subtract(flat[width:], flat[:-width], out=gradient[0, :-width])
    np.subtract(flat[1:], flat[:-1], out=gradient[1, :-1])
    gradient[0, -width:] = gradient[1, width - 1 :: width] = 0
    return gradient.reshape(2, -1, width)


def compute_divergence(flux: np.ndarray) -> np.ndarray:
    """Return each pixel's net outflow, for an edge field that is positive down and to the right."""
    down, right, width = flux[0].ravel(), flux[1].ravel(), flux.shape[2]
    outflow = down + right
    outflow[width:] -= down[:-width]
    outflow[1:] -= right[:-1]
    return outflow.reshape(-1, width)


def compute_residual(
    faces: Sequence[tuple[int, np.ndarray]], rhs: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """Return ``rhs + div(weights * grad x)``, on a grid with any number of axes.

    ``faces`` has a ``(stride, weights)`` pair per axis, in which ``weights[k]`` joins the flat
    indices ``k`` and ``k + stride``. A weight of 0 separates the ends of lines.
    """
    residual, flat = rhs.flatten(), x.ravel()
    for start in range(0, flat.size, STENCIL_BLOCK_SIZE):
        for stride, weights in faces:
            stop = min(start + STENCIL_BLOCK_SIZE, len(weights))
            first, second = slice(start, stop), slice(start + stride, stop + stride)
            flux = flat[second] - flat[first]
            flux *= weights[first]
            residual[first] += flux
            residual[second] -= flux
    return residual.reshape(rhs.shape)


def sum_products(a: np.ndarray, b: np.ndarray) -> float:
    """Return the sum of ``a * b``. Row by row, BLAS starts no threads, which would gain nothing."""
    return float(np.vecdot(a, b).sum(dtype=float))


def multiply_axes(field: np.ndarray, matrices: Iterable[np.ndarray]) -> np.ndarray:
    """Multiply ``field`` by one (old size, new size) matrix along each axis."""
    for matrix in matrices:
        field = np.tensordot(field, matrix.astype(field.dtype), (0, 0))
    return field


def restrict_field(field: np.ndarray) -> np.ndarray:
    """Sum ``field`` over blocks of 2 by 2 pixels. An odd side ends in blocks one pixel thick."""
    rows = field[::2].copy()
    rows[: len(field) // 2] += field[1::2]
    blocks = rows[:, ::2].copy()
    blocks[:, : field.shape[1] // 2] += rows[:, 1::2]
    return blocks


def prolong_field(field: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Interpolate ``field`` quadratically, from the blocks of `restrict_field` to ``shape``."""
    for axis in (1, 0):
        lines = field.swapaxes(0, axis)
        slope = np.zeros_like(lines, shape=(len(lines) + 1, lines.shape[1]))
        np.subtract(lines[1:], lines[:-1], out=slope[1:-1])
        field = np.empty_like(lines, shape=(shape[axis], lines.shape[1]))
        # The parabola through three block centres, a quarter of a block from the middle one.
        near, far = 5 / 32 * slope, 3 / 32 * slope
        field[::2] = lines - (near[:-1] + far[1:])
        field[1::2] = (lines + (far[:-1] + near[1:]))[: len(field) // 2]
        field = field.swapaxes(0, axis)
    return field


def accumulate_lines(image: np.ndarray, axis: int) -> np.ndarray:
    """Return ``image.cumsum(axis)``, up to ten times as fast down the columns of a wide image."""
    if axis == 1 or image.shape[1] < MIN_LOOP_WIDTH:
        return image.cumsum(axis)
    cdf = image.copy()
    for previous, row in pairwise(cdf):  # NumPy would go column by column, and miss the cache
        row += previous
    return cdf


def accumulate_rows(rows: np.ndarray) -> np.ndarray:
    """Return the mass of each row to the left of each pixel edge: (H, W) to (H, W + 1)."""
    cdf = np.zeros((len(rows), rows.shape[1] + 1))
    np.cumsum(rows, axis=1, out=cdf[:, 1:])
    return cdf


def interpolate_rows(x: np.ndarray, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Apply ``np.interp`` row by row. ``x`` or ``values`` may be one row that all rows share.

    Each row is offset beyond the range of the previous one, so that one call handles all rows.
    The first is offset too, which rounds away knot spacings so small that a slope would overflow.
    """
    first, last = knots[:, :1], knots[:, -1:]
    offset = np.ceil(last.max() - first.min() + 1) * np.arange(1, len(knots) + 1)[:, None]
    x = np.maximum(x, first)
    np.minimum(x, last, out=x)
    x += offset
    return np.interp(x, (knots + offset).ravel(), np.broadcast_to(values, knots.shape).ravel())
