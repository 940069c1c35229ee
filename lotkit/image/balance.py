"""The Monge-Ampere equation as a mass balance, which needs neither division nor smoothness.

Let ``h`` be a Kantorovich potential on the pivot of :mod:`.plan`. Pivot pixel (i, j) receives an
interval of row i of the source, and sends its mass to an interval of column j of the target. These
are one-dimensional Laguerre cells, and their endpoints are the *cuts*::

    X = j + 1/2 + (h[i, j + 1] - h[i, j])      the end of its interval in the source's row
    Y = i + 1/2 - (h[i + 1, j] - h[i, j])      the end of its interval in the target's column

The *surplus* is the mass received less the mass sent, and the plan is optimal where it vanishes. It
is the gradient of Kantorovich's dual, which is concave in ``h``, and the Hessian is a Laplacian
weighted by the densities at the cuts. In the limit of small pixels ``h`` is Brenier's potential
after a Legendre transform along the rows, and the balance is ``I0(i, X) dX/dj = I1(Y, j) dY/di``.

The pivot is zero where the source's row or the target's column is empty. So the unknowns are only
on the other rows and columns, the *support grid*, whose spacing divides the differences above.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .cells import Cells
from .grid import (
    PIXEL_VARIANCE,
    compute_divergence,
    compute_gradient,
    find_support,
    interpolate_rows,
    select_lines,
    split_rows,
    sum_products,
)
from .plan import Plan, fit_marginals


class Cuts(NamedTuple):
    """The positions of the cuts, as the first two fields of `State`."""

    slope: np.ndarray
    flux: np.ndarray


class State(NamedTuple):
    """The terms of the balance at one potential. The first three are edge fields."""

    slope: np.ndarray  # the gradient of h
    flux: np.ndarray  # the mass between each cut and its origin, with the slope's sign
    density: np.ndarray  # at each cut, over the grid spacing: the flux's derivative in the slope
    surplus: np.ndarray


class Balance:
    """The mass balance between two images, as a function of the potential.

    Parameters
    ----------
    source, target : (H, W) arrays
        Non-negative images with equal sums.

    Attributes
    ----------
    grid : pair of arrays
        The ``rows`` and ``columns`` of the support grid: all of them, if none is empty. Only
        `certify` takes a potential on all pixels; the other methods take one on this grid.
    mass : float
        The sum of either image.

    Examples
    --------
    >>> import numpy as np
    >>> from lotkit import transport
    >>> from lotkit.image.balance import Balance
    >>> source, target = np.zeros((2, 8, 8))
    >>> source[1, 2] = target[4, 6] = 1
    >>> plan, gap = Balance(source, target).certify(transport(source, target).potential)
    >>> print(round(plan.cost, 1), gap < 0.01)
    25.0 True
    """

    def __init__(self, source: np.ndarray, target: np.ndarray) -> None:
        self.source, self.target = source, target
        self._row_sums, self._column_sums = source.sum(axis=1), target.sum(axis=0)
        self.rows, self.columns = find_support(self._row_sums), find_support(self._column_sums)
        self.grid = self.rows, self.columns
        self.mass = float(self._row_sums.sum())
        # Index 0 is for the cuts Y and index 1 for the cuts X, as in an edge field.
        self._cells = (
            Cells(select_lines(target, self.columns, axis=1), self.rows, axis=0),
            Cells(select_lines(source, self.rows, axis=0), self.columns, axis=1),
        )

    def compute_state(self, h: np.ndarray, dtype: DTypeLike = np.float64) -> State:
        """Return the surplus at the potential ``h``, and the terms of its derivative.

        The arithmetic is in float64. ``dtype`` is that of the result, apart from its density.
        """
        slope, flux = np.empty((2, *h.shape), dtype), np.empty((2, *h.shape), dtype)
        density, surplus = np.empty((2, *h.shape), np.float32), np.empty(h.shape, dtype)
        flux_from_above: np.ndarray | float = 0.0
        for rows in split_rows(h.shape):
            block_slope = compute_gradient(h[rows.start : rows.stop + 1])[:, : len(h[rows])]
            block_flux = np.empty(block_slope.shape)
            for axis, cells in enumerate(self._cells):
                cells.compute_flux(block_slope[axis], rows, block_flux[axis], density[axis, rows])
            block_surplus = compute_divergence(block_flux)
            block_surplus[0] -= flux_from_above
            block_surplus += self._compute_initial_surplus(rows)
            slope[:, rows], flux[:, rows], surplus[rows] = block_slope, block_flux, block_surplus
            flux_from_above = block_flux[0, -1]
        density[0, -1] = density[1, :, -1] = 0
        return State(slope, flux, density, surplus)

    def sample_blurred_density(self, state: State) -> np.ndarray:
        """Return the ``density`` of ``state`` for blurred images: high for a cut near mass."""
        density = np.empty_like(state.density)
        for axis, cells in enumerate(self._cells):
            cells.sample_blurred_density(state.slope[axis], density[axis])
        return density

    def compute_dual(self, h: np.ndarray) -> float:
        """Return the dual objective, whose gradient is the surplus.

        With each pivot pixel collapsed to its centre, no plan costs less than twice the dual per
        unit mass, plus one `PIXEL_VARIANCE` for each axis.
        """
        slope = compute_gradient(h)
        integral = sum(c.integrate_flux(slope[c.axis]) - c.origin_cost / 2 for c in self._cells)
        return sum_products(h, self._compute_initial_surplus(slice(None))) - integral

    def fit_pivot(self, flux: np.ndarray) -> np.ndarray:
        """Return a feasible pivot on the support grid, for the ``flux`` along the rows."""
        cdf = self._cells[1].origin_cdf + flux
        return fit_marginals(cdf, self._row_sums[self.rows], self._column_sums[self.columns])

    def find_cuts(self, pivot: np.ndarray) -> Cuts:
        """Return the cuts between which each pixel of a feasible ``pivot`` finds its mass."""
        cuts = Cuts(np.empty((2, *pivot.shape)), np.empty((2, *pivot.shape)))
        for axis, cells in enumerate(self._cells):
            cells.find_cuts(pivot, cuts.slope[axis], cuts.flux[axis])
        return cuts

    def bound_gap(self, state: State, cuts: Cuts) -> float:
        """Bound the duality gap between a potential's ``state`` and a feasible pivot's ``cuts``.

        Each cut adds the integral of the missing flux over the slope, from one position to the
        other. The flux is monotone, so that is at most the product of the two differences.
        """
        products = (cuts.slope - state.slope) * (cuts.flux - state.flux)
        return 2 * float(abs(products).sum()) / self.mass

    def create_plan(self, pivot: np.ndarray) -> Plan:
        """Return the plan through a ``pivot`` on the support grid."""
        guess = np.zeros(self.source.shape)
        guess[np.ix_(*self.grid)] = pivot
        return Plan(self.source, self.target, guess)

    def extend_potential(self, h: np.ndarray) -> np.ndarray:
        """Return ``h`` on all pixels, such that those off the support grid have empty cells."""
        h, grid, (height, width) = np.pad(h, 1, "edge"), [], self.source.shape
        # One more site beyond each side of the image, whose cut is that side.
        for lines, sites, size, sign in [(h, self.rows, height, -1), (h.T, self.columns, width, 1)]:
            margins = np.array([[sites[0]], [size - 1 - sites[-1]]])
            lines[[0, -1]] += sign * margins * (margins + 1) / 2
            grid.append(np.concatenate([[-1], sites, [size]]))
        return interpolate_potential(h, grid, [np.arange(height), np.arange(width)])

    def certify(self, h: np.ndarray) -> tuple[Plan, float]:
        """Return a feasible plan near that of the (H, W) potential ``h``, and its duality gap.

        The gap, in square pixels, bounds what a better pivot could save.
        """
        state = self.compute_state(h[np.ix_(*self.grid)])
        pivot = self.fit_pivot(state.flux[1])
        return self.create_plan(pivot), self.bound_gap(state, self.find_cuts(pivot))

    def _compute_initial_surplus(self, rows: slice) -> np.ndarray:
        """Return the surplus in ``rows`` if every cut is at its origin."""
        return self._cells[1].origin_mass[rows] - self._cells[0].origin_mass[rows]


def interpolate_potential(
    h: np.ndarray, grid: Sequence[np.ndarray], new_grid: Sequence[np.ndarray]
) -> np.ndarray:
    """Interpolate ``h`` from the rows and columns at the positions ``grid`` to ``new_grid``.

    The cuts are the slopes of ``h + (column^2 - row^2) / 2``. Bilinear interpolation of that
    function keeps them in order, even across a tear, where a higher order would overshoot.
    """
    for axis, sign in enumerate([-1, 1]):
        knots, x = grid[axis], new_grid[axis]
        if len(knots) == 1:  # a coarse level of a thin image
            h = h.repeat(len(x), axis)
            continue
        index = knots[1:-1].searchsorted(x)
        along = np.s_[:, None] if axis == 0 else np.s_[None]
        before, after = (x - knots[index])[along], (knots[index + 1] - x)[along]
        h, difference = h.take(index, axis), np.diff(h, axis=axis).take(index, axis)
        difference *= before / (before + after)
        h += difference
        h += sign / 2 * before * after  # the chord of the parabola
    return h


def interpolate_map(source: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Return the map of the potential ``h``, its cost and its spread, for a ``source`` of mean 1.

    The spread is the mean variance of a pixel's displacement, in square pixels. The map
    interpolates linearly between the cuts, which is accurate as long as the spread is small.
    """
    height, width = h.shape
    map, cost, spread = np.empty((2, height, width)), 0.0, 0.0
    edges, columns = np.arange(width + 1) - 0.5, np.arange(width, dtype=np.float32)
    for block in split_rows(h.shape):
        rows = np.arange(height)[block]
        # The first and last rows repeat, since no mass crosses the boundary.
        padded = h.take(np.arange(rows[0] - 1, rows[-1] + 2), axis=0, mode="clip")

        # Along the rows: invert the cuts X, to find how far each pixel edge of the source moves.
        cuts = np.tile(edges, (len(rows), 1))
        cuts[:, 1:-1] += np.diff(h[block])
        if (cuts[:, 1:] < cuts[:, :-1]).any():
            cuts = np.maximum.accumulate(cuts.clip(edges[0], edges[-1]), axis=1)
        edge_shift = (interpolate_rows(edges, cuts, edges) - edges).astype(np.float32)
        edge_shift[:, 0] = edge_shift[:, -1] = 0
        right_shift, stretch = (edge_shift[:, 1:] + edge_shift[:, :-1]) / 2, np.diff(edge_shift)

        # Along the columns: interpolate the shifts of the cuts Y in the column of arrival.
        new_columns = columns + right_shift
        left = np.floor(new_columns).clip(0, width - 2)
        fraction = (new_columns - left).clip(0, 1)
        index = left.astype(np.intp) + np.arange(0, left.size, width)[:, None]
        cut_shift = np.diff(padded, axis=0).ravel().astype(np.float32)  # of each top edge, upwards
        change = np.diff(cut_shift)
        top, bottom = (
            cut_shift[k:].take(index) + fraction * change[k:].take(index) for k in (0, width)
        )
        up_shift = (top + bottom) / 2

        np.subtract(rows[:, None], up_shift, out=map[0, block])
        np.add(columns, right_shift, out=map[1, block], dtype=float)
        cost += sum_products(source[block], right_shift**2 + up_shift**2)
        spread += sum_products(source[block], stretch**2 + (top - bottom) ** 2)
    return map, cost / h.size, spread / h.size * PIXEL_VARIANCE
