"""Laguerre cells in every row or every column of an image: one half of :mod:`.balance`."""

from functools import cached_property

import numpy as np
from scipy.fft import next_fast_len

from .grid import accumulate_lines, interpolate_rows, split_rows, sum_products


class Cells:
    """The intervals of each line of ``image``, along ``axis``, that the indices ``sites`` collect.

    The *cut* between two adjacent sites is where ``(s - site)^2 / 2 + h`` is equal for both along
    a row, and the same with ``-h`` along a column. Arrays have one item per line and site, for the
    cut after that site. The last cut is the image boundary. The others are measured from their
    *origin*, the end of the site's own pixel, with the sign of the slope of ``h``.
    """

    def __init__(self, image: np.ndarray, sites: np.ndarray, axis: int) -> None:
        self.image, self.sites, self.axis = image, sites, axis
        self.cdf, self._length = accumulate_lines(image, axis), image.shape[axis]
        self._sign = 1.0 if axis == 1 else -1.0
        # In these coordinates pixel j is the interval from j - 1 to j.
        self._origin, spacing = sites.copy(), np.ones(len(sites))
        self._origin[-1], spacing[:-1] = self._length - 1, sites[1:] - sites[:-1]
        # The mass before each origin, and between consecutive ones.
        self.origin_cdf, self.origin_mass = self.cdf, image
        if len(sites) < self._length:
            self.origin_cdf = self.cdf.take(self._origin, axis)
            self.origin_mass = np.diff(self.origin_cdf, axis=axis, prepend=0)

        # A cut is at midpoint + slope * rate, and its flat index is line_start + pixel * stride.
        along, across = (
            (np.s_[None], np.s_[:, None]) if axis == 1 else (np.s_[:, None], np.s_[None])
        )
        self._midpoint = (self._origin + (spacing - 1) / 2)[along]
        self._rate = (self._sign / spacing)[along]
        self._stride: int = 1 if axis == 1 else image.shape[1]
        line_stride = image.shape[1] if axis == 1 else 1
        self._line_start = (np.arange(float(image.shape[1 - axis])) * line_stride)[across]

    def compute_flux(
        self, slope: np.ndarray, rows: slice, flux: np.ndarray, weight: np.ndarray
    ) -> None:
        """Write the mass from each origin to its cut to ``flux``, and its derivative to ``weight``.

        ``slope`` holds the forward differences of ``h`` along the axis. All three are for ``rows``.
        """
        pixel, remainder = self._locate_cuts(slope, rows)
        density, mass = self.image.take(pixel), self.cdf.take(pixel)
        remainder *= density
        mass -= self.origin_cdf[rows]
        mass -= remainder
        np.multiply(mass, self._sign, out=flux)
        density *= abs(_get_rows(self._rate, rows))
        weight[:] = density

    def sample_blurred_density(self, slope: np.ndarray, weight: np.ndarray) -> None:
        """Write the ``weight`` of `compute_flux` for the image blurred along its lines."""
        for rows in split_rows(slope.shape):
            pixel, _ = self._locate_cuts(slope[rows], rows)
            weight[rows] = self._blurred.take(pixel) * abs(_get_rows(self._rate, rows))

    def integrate_flux(self, slope: np.ndarray) -> float:
        """Return the sum over the cuts of the flux's integral in ``slope``, from the origin."""
        total, (cdf_integral, offset) = 0.0, self._integrals
        for rows in split_rows(slope.shape):
            pixel, remainder = self._locate_cuts(slope[rows], rows)
            mean_cdf = self.cdf.take(pixel) - self.image.take(pixel) * remainder / 2
            integral = cdf_integral.take(pixel) - offset[rows] - mean_cdf * remainder
            integral /= _get_rows(self._rate, rows)
            integral -= slope[rows] * self.origin_cdf[rows]
            total += self._sign * float(integral.sum())
        return total

    def find_cuts(self, masses: np.ndarray, slope: np.ndarray, flux: np.ndarray) -> None:
        """Write the ``slope`` and the ``flux`` of the cuts that give the sites their ``masses``."""
        cdf = accumulate_lines(masses, self.axis)
        cdf_lines, cut_lines = cdf.swapaxes(1, self.axis), slope.swapaxes(1, self.axis)
        edges = np.arange(-1.0, self._length)
        for lines in split_rows(self._knots.shape):
            cut_lines[lines] = interpolate_rows(cdf_lines[lines], self._knots[lines], edges)
        cut_lines[:, -1] = edges[-1]
        slope -= self._midpoint
        slope /= self._rate
        np.subtract(cdf, self.origin_cdf, out=flux)
        flux *= self._sign

    @cached_property
    def origin_cost(self) -> float:
        """The sum of mass times squared distance, from pixel centres to sites, at zero flux."""
        pixels = np.arange(self._length)
        destinations = self.sites[np.searchsorted(self._origin, pixels)]
        return sum_products(self.image.sum(1 - self.axis), (destinations - pixels) ** 2.0)

    def _locate_cuts(self, slope: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return the flat index of the pixel that contains each cut, and its length past the cut.

        The outermost pixels extend to infinity, so the surplus restores a cut outside the image.
        """
        cut = slope * _get_rows(self._rate, rows)
        cut += _get_rows(self._midpoint, rows)
        pixel = np.ceil(cut)
        pixel.clip(0, self._length - 1, out=pixel)
        remainder = np.subtract(pixel, cut, out=cut)
        pixel *= self._stride
        pixel += _get_rows(self._line_start, rows)
        return pixel.astype(np.intp), remainder

    @cached_property
    def _blurred(self) -> np.ndarray:
        """The image, convolved along its lines with the heavy-tailed kernel ``1 / (1 + x^2)``."""
        size = next_fast_len(self._length, real=True)
        spectrum = np.fft.rfft(self.image.swapaxes(1, self.axis).astype(np.float32), size)
        spectrum *= np.exp(-2 * np.pi / size * np.arange(spectrum.shape[1], dtype=np.float32))
        return np.fft.irfft(spectrum, size)[:, : self._length].swapaxes(1, self.axis).copy()

    @cached_property
    def _knots(self) -> np.ndarray:
        """The mass before each pixel edge, with one row per line."""
        lines = self.cdf.swapaxes(1, self.axis)
        knots = np.zeros((len(lines), self._length + 1))
        knots[:, 1:] = lines
        return knots

    @cached_property
    def _integrals(self) -> tuple[np.ndarray, np.ndarray]:
        """The integral of ``cdf`` to the end of each pixel, and its tangent at each midpoint."""
        integral = accumulate_lines(self.cdf - self.image / 2, self.axis)
        shift = self._midpoint - self._origin.reshape(self._midpoint.shape)
        return integral, integral.take(self._origin, self.axis) + shift * self.origin_cdf


def _get_rows(array: np.ndarray, rows: slice) -> np.ndarray:
    """Return ``rows`` of an array that may be one row, to be broadcast."""
    return array if len(array) == 1 else array[rows]
