"""Optimal transport between two signals, images or volumes."""

from dataclasses import replace
from math import isclose
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..runtime import raise_mmap_threshold
from ..validation import check_choice, check_interval, warn_unconverged
from . import fast, haker, volume
from .balance import Balance
from .density import as_density, check_spacing, compute_voxel_side, infer_ndim, normalize_pair
from .plan import Plan
from .result import Transport
from .warp import push_forward

SOLVERS = {"fast": fast.solve, "haker": haker.solve}
SQUARE_TOLERANCE = 1e-6  # relative; file headers store the spacing in float32
DEFAULT_TOL = 0.05
DEFAULT_MAX_ITER = {"fast": 1000, "haker": 20_000}


def transport(
    source: ArrayLike,
    target: ArrayLike,
    method: str = "fast",
    *,
    spacing: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
) -> Transport:
    r"""Compute the optimal transport from one signal, image or volume to another.

    Finds the map :math:`f` that pushes ``source`` :math:`I_0` onto ``target`` :math:`I_1` and
    minimises :math:`\int |f(x) - x|^2 I_0(x)\,dx`, equation (3) of Kolouri et al. (2016). The
    images are scaled to unit mass and otherwise used as given: see :func:`as_density` for
    smoothing.

    Signals are solved exactly by matching quantiles, whatever ``method``, ``tol`` and ``max_iter``.
    Volumes that are not smooth, and images whose pixels are not square, get a slower, entropic
    solver. It blurs jumps of the map over about one voxel, and its distance has an error of about
    0.1 voxel whatever ``tol`` is.

    Parameters
    ----------
    source, target : (L,), (H, W) or (D, H, W) arrays
        Non-negative masses, in any unit, with at most 4096^2 pixels or 256^3 voxels.
    method : {"fast", "haker"}, default "fast"
        The default, which accepts any input, or the paper's flow, which is far slower and
        needs smooth, positive images with square pixels.
    spacing : sequence of floats, optional
        The side of a pixel along each axis, in any one unit; by default 1. Volumes with a side of
        4 or less need it, to tell them from colour images.
        The distance is in its unit, and the map stays in array indices.
    tol : float, optional
        The residual at which to stop, 0.05 by default. For ``"fast"`` it is in pixels, scaled down
        for distances below 1 pixel and, between non-smooth images, up for those over 20. For
        ``"haker"`` it is relative to the distance. With ``spacing``, a pixel is the geometric mean
        of its sides.
    max_iter : int, optional
        The iteration count at which to stop with a ``ConvergenceWarning``. By default it is 1,000
        for ``"fast"`` and 20,000 for ``"haker"``.

    Returns
    -------
    Transport
        With ``map``, ``cost``, ``distance``, ``converged``, ``residual``, ``n_iter``, ``history``.

    Examples
    --------
    >>> import numpy as np
    >>> from lotkit import transport
    >>> source, target = np.zeros((2, 8, 8))
    >>> source[1, 2] = target[4, 6] = 1
    >>> result = transport(source, target)
    >>> round(result.distance, 6), result.map[:, 1, 2].round(6)
    (5.0, array([4., 6.]))
    >>> source, target = np.zeros((2, 6, 8, 8))
    >>> source[1, 2, 2] = target[3, 5, 2] = 1
    >>> round(transport(source, target, spacing=(2, 1, 1)).distance, 3)
    5.0
    """
    source, target, spacing = _check_pair(source, target, spacing)
    for image in (source, target):
        image *= image.size
    result = _run_solver(source, target, spacing, method, tol, max_iter)
    warn_if_unconverged(result, method, "from source to target")
    return result


def geodesic(
    source: ArrayLike, target: ArrayLike, times: ArrayLike, *, spacing: ArrayLike | None = None
) -> np.ndarray:
    """Compute the displacement interpolation, in which all mass moves in straight lines.

    Parameters
    ----------
    source, target : (L,), (H, W) or (D, H, W) arrays
        Non-negative masses, in any unit, with at most 4096^2 pixels or 256^3 voxels.
    times : (T,) array
        Fractions of the path, from 0 (``source``) to 1 (``target``).
    spacing : sequence of floats, optional
        The side of a pixel along each axis, in any one unit; by default 1. Volumes with a side of
        4 or less need it, to tell them from colour images.

    Returns
    -------
    (T, L), (T, H, W) or (T, D, H, W) array
        One image per time, each with a sum of 1. For volumes, and for pixels that are not square,
        it blends the pushforwards from both ends, so it is approximate where a voxel's mass splits.

    Examples
    --------
    >>> import numpy as np
    >>> from lotkit import geodesic
    >>> source, target = np.zeros((2, 8, 8))
    >>> source[1, 2] = target[5, 6] = 1
    >>> print(geodesic(source, target, [0.5])[0, 3, 4].round(2))
    1.0
    """
    times = np.asarray(times, dtype=float)
    if times.ndim != 1 or not ((times >= 0) & (times <= 1)).all():
        raise ValueError(f"times must be a list of numbers from 0 to 1, but got {times}.")
    source, target, spacing = _check_pair(source, target, spacing)
    if source.ndim == 1:
        plan = _plan_signals(source, target)
        return np.array([plan.interpolate_image(time)[0] for time in times])
    forward = transport(source, target, spacing=spacing)
    if (h := forward.potential) is None:
        backward, identity = transport(target, source, spacing=spacing), np.indices(source.shape)
        return np.array(
            [
                (1 - t) * push_forward(source, (1 - t) * identity + t * forward.map)
                + t * push_forward(target, t * identity + (1 - t) * backward.map)
                for t in times
            ]
        )
    plan, _ = Balance(source * source.size, target * target.size).certify(h)
    return np.array([plan.interpolate_image(time) / source.size for time in times])


def transport_template(
    template: np.ndarray,
    image: np.ndarray,
    smoothing: float,
    floor: float,
    spacing: np.ndarray,
    **options: Any,
) -> Transport:
    """Transport ``template`` to the density of ``image``: one task of a ``LOT`` worker.

    It is defined here so that workers need not import scikit-learn, and it drops the potential
    so that they need not serialize it.
    """
    density = as_density(image, smoothing, floor, spacing=spacing)
    result = _run_solver(template * template.size, density * density.size, spacing, **options)
    return replace(result, potential=None)


def warn_if_unconverged(result: Transport, method: str, description: str) -> None:
    """Issue a ``ConvergenceWarning`` for "The transport ``description``" if it is unconverged."""
    if not result.converged:
        remedy = "Raise max_iter or tol."
        if method == "haker":
            remedy = 'The flow misplaces mass on sharp images: smooth them, or use method="fast".'
        warn_unconverged(f"The transport {description}", result.residual, result.n_iter, remedy)


def _check_pair(
    source: ArrayLike, target: ArrayLike, spacing: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return copies of ``source`` and ``target`` with unit mass, and their spacing per axis."""
    is_signal = np.iterable(source) and np.isscalar(next(iter(source), None))
    spacing = check_spacing(spacing, 1 if is_signal else infer_ndim([source], spacing))
    return *normalize_pair(source, target, len(spacing)), spacing


def _plan_signals(source: np.ndarray, target: np.ndarray) -> Plan:
    """Return the exact plan between two signals, as images of two equal rows."""
    source, target = np.tile(source, (2, 1)), np.tile(target, (2, 1))
    return Plan(source, target, guess=target)


def _run_solver(
    source: np.ndarray,
    target: np.ndarray,
    spacing: np.ndarray,
    method: str,
    tol: float | None,
    max_iter: int | None,
) -> Transport:
    """Check the options, and run the solver ``method`` on validated images of mean 1."""
    check_choice("method", method, SOLVERS)
    tol = DEFAULT_TOL if tol is None else tol
    max_iter = DEFAULT_MAX_ITER[method] if max_iter is None else max_iter
    check_interval("tol", tol, 0, np.inf, "()")
    check_interval("max_iter", max_iter, 1, np.inf, "[]")
    raise_mmap_threshold()
    side = compute_voxel_side(spacing)
    if source.ndim == 1:
        plan = _plan_signals(source, target)
        map = plan.compute_mean_map(default=np.indices(plan.source.shape, dtype=float))[1, :1]
        result = Transport(map, plan.cost, converged=True, residual=0.0, n_iter=0, history={})
    elif source.ndim == 2 and isclose(*spacing, rel_tol=SQUARE_TOLERANCE):
        result = SOLVERS[method](source, target, tol, max_iter)
    elif method == "fast":
        result = volume.solve(source, target, spacing / side, tol, max_iter)
    else:
        raise ValueError(
            f"method={method!r} needs images with square pixels, but spacing is "
            f'{tuple(spacing.tolist())}. Use method="fast".'
        )
    return replace(result, cost=result.cost * side**2)
