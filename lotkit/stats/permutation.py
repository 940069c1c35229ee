"""Permutation tests: whether the samples depend on a target at all, and where they do."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from ..validation import check_integer, check_interval
from .cross_validation import convert_to_rows
from .decomposition import RANK_TOLERANCE, CentredMatrix, compute_reduced_svd
from .design import Design
from .folds import Seed

DEFAULT_PERMUTATIONS = 999
# Fractions of the total scatter. A large penalty detects a difference along the leading modes,
# and a small one detects a difference that those modes would hide.
PENALTIES = np.logspace(-4, 0, 5)
TIE_TOLERANCE = 1e-7  # Statistics of order 1 that differ by less are equal but for rounding error.
BATCH_ENTRIES = 2**23  # in the largest array that a batch of permutations allocates


def run_permutation_test(
    Z: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    covariates: Any = None,
    *,
    target_type: str = "auto",
    n_permutations: int = DEFAULT_PERMUTATIONS,
    random_state: Seed = 0,
) -> Bunch:
    """Test on the whole sample whether the rows of ``Z`` depend on ``y``, beyond the covariates.

    The statistic is Pillai's trace with a ridge penalty. It is standardised over the permutations
    for each of five penalties, and the largest is tested, so the p-value accounts for that choice.

    What is permuted follows from ``y`` and ``groups``:

    - "samples", if no group has several.
    - "between groups", if ``y`` varies mainly from group to group, as a diagnosis does. Each group
      is one mean row. Means of few samples vary more, so if group size is related to ``y``, each
      mean takes only as many random samples as the smallest group has.
    - "within groups", if ``y`` varies mainly within them, as in a paired design. Only differences
      within a group count, and its samples must be exchangeable if ``y`` has no effect.

    Covariates are regressed out of ``Z`` and ``y``, and the residual of ``y`` is permuted. The test
    is then approximate, and removes only linear effects: add ``age**2`` for a curved one. Like any
    permutation test, it can also reject when classes of unequal size differ only in their spread.

    Parameters
    ----------
    Z : (N, D) array
        A row per sample, computed without ``y``, such as the output of `lotkit.LOT.transform`.
    y : (N,) array
        The class labels, or a continuous target in any unit.
    groups : (N,) array, optional
        Samples with equal values come from one subject. By default all are independent.
    covariates : (N,) or (N, k) array, dict of (N,) arrays or DataFrame, optional
        The variables to adjust for; by default none. Numbers are quantities, and text categories.
    target_type : {"auto", "classes", "continuous"}, default "auto"
        With "auto", classes are text, booleans, or integers that count from 0 or 1 without a gap
        and take at most N / 2 values. All other numbers are continuous.
    n_permutations : int, default 999
        The number of random permutations. The p-value is at least ``1 / (n_permutations + 1)``.
    random_state : int, Generator or None, default 0
        The seed of the permutations.

    Returns
    -------
    Bunch
        ``pvalue``; ``min_pvalue``, the least that this design allows, which is large with few
        groups; ``statistic``, in standard deviations of the permuted statistics, and their
        ``null_distribution``; ``explained``, the fraction of the units' adjusted variance that
        ``y`` explains; the ``scheme`` and ``target_type``; and the (N,) mask ``is_used``.

    Examples
    --------
    >>> import numpy as np
    >>> from lotkit.stats import run_permutation_test
    >>> subjects, is_treated = np.repeat(np.arange(20), 2), np.tile([False, True], 20)
    >>> Z = np.random.default_rng(0).normal(size=(40, 5)) + 2 * is_treated[:, None]
    >>> result = run_permutation_test(Z, is_treated, groups=subjects)
    >>> result.scheme, result.pvalue
    ('within groups', 0.001)
    """
    check_integer("n_permutations", n_permutations, 1)
    rows = convert_to_rows(Z, "Z")
    design = Design(len(rows), y, groups, covariates, target_type, random_state)
    scores = compute_reduced_svd(CentredMatrix(rows)).compute_scores()
    residuals = design.compute_residuals(scores / np.linalg.norm(scores))
    modes, singular_values, _ = np.linalg.svd(residuals, full_matrices=False)
    scatter = np.where(singular_values**2 > RANK_TOLERANCE, singular_values**2, 0)
    scatter /= scatter.sum() or 1
    weights = scatter[:, None] / (scatter[:, None] + PENALTIES)

    batches = design.generate_bases(n_permutations, BATCH_ENTRIES // design.basis.size)
    explained = np.concatenate([_compute_explained(bases, modes) for bases in batches])
    traces = explained @ weights
    spread = traces.std(axis=0)
    standardised = (traces - traces.mean(axis=0)) / np.where(spread > TIE_TOLERANCE, spread, np.inf)
    statistics = standardised.max(axis=1)
    return Bunch(
        pvalue=float(_compute_pvalues(statistics[0], statistics)),
        min_pvalue=float(np.mean(np.abs(statistics - statistics[0]) <= TIE_TOLERANCE)),
        statistic=float(statistics[0]),
        null_distribution=statistics[1:],
        explained=float(explained[0] @ scatter),
        scheme=design.scheme,
        target_type=design.target_type,
        is_used=design.is_used,
    )


def compute_significance_map(
    values: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    covariates: Any = None,
    *,
    channel_axis: int | None = None,
    alpha: float = 0.05,
    target_type: str = "auto",
    n_permutations: int = DEFAULT_PERMUTATIONS,
    random_state: Seed = 0,
) -> Bunch:
    """Find the pixels, voxels or vertices whose values depend on ``y``, beyond the covariates.

    Each location's statistic is compared with the permutation distribution of the maximum over all
    locations. So the probability of any false positive in the map, the family-wise error rate, is
    ``alpha``. The permutations and their assumptions are those of `run_permutation_test`.

    Parameters
    ----------
    values : ``(N, *shape)`` array
        Each sample's value at each location of the template, such as a log Jacobian determinant.
    y : (N,) array
        The class labels, or a continuous target in any unit.
    groups : (N,) array, optional
        Samples with equal values come from one subject. By default all are independent.
    covariates : (N,) or (N, k) array, dict of (N,) arrays or DataFrame, optional
        The variables to adjust for; by default none. Numbers are quantities, and text categories.
    channel_axis : int, optional
        The axis of ``values`` that holds the components of a vector, which are tested jointly: 1
        for `lotkit.LOT.maps`, and -1 for (N, n_vertices, 3) positions. By default there is none.
    alpha : float, default 0.05
        The family-wise error rate of ``is_significant``.
    target_type : {"auto", "classes", "continuous"}, default "auto"
        How to read ``y``, as in `run_permutation_test`.
    n_permutations : int, default 999
        The number of random permutations. A p-value is at least ``1 / (n_permutations + 1)``.
    random_state : int, Generator or None, default 0
        The seed of the permutations.

    Returns
    -------
    Bunch
        Arrays of the locations' ``shape``: the adjusted ``pvalues``; ``is_significant``; and
        ``statistic``, Pillai's trace, which for scalars is the partial R squared. ``effect`` has
        the shape of ``values``, but its first axis is the slope per unit of a continuous ``y``, or
        each later class minus the first, in sorted order. Also ``scheme``, ``target_type`` and
        ``is_used``, as in `run_permutation_test`.

    Examples
    --------
    >>> import numpy as np
    >>> from lotkit.stats import compute_significance_map
    >>> values, y = np.random.default_rng(0).normal(size=(30, 8, 8)), np.arange(30) % 2
    >>> values[:, 2, 5] += 3 * y
    >>> np.argwhere(compute_significance_map(values, y).is_significant).tolist()
    [[2, 5]]
    """
    check_integer("n_permutations", n_permutations, 1)
    check_interval("alpha", alpha, 0, 1, "()")
    values = np.asarray(values)
    if channel_axis is not None:
        check_integer("channel_axis", channel_axis, 1 - values.ndim, values.ndim - 1)
        if channel_axis == 0:
            raise ValueError("channel_axis must not be 0, which is the axis of the samples.")
    vectors = values[:, None] if channel_axis is None else np.moveaxis(values, channel_axis, 1)
    sample_count, channel_count, *shape = vectors.shape
    design = Design(sample_count, y, groups, covariates, target_type, random_state)
    rows = convert_to_rows(vectors, "values")
    residuals = design.compute_residuals(rows)
    effect = (np.linalg.pinv(design.target) @ residuals).reshape(-1, channel_count, *shape)
    magnitudes = np.abs([rows.min(axis=0), rows.max(axis=0)]).reshape(2 * channel_count, -1)
    residuals = residuals.reshape(len(residuals), channel_count, -1)
    _whiten_locations(residuals, magnitudes.max(axis=0))
    # Where nothing varies, as in an empty background, the statistic is 0 for every permutation.
    is_tested = residuals.any(axis=(0, 1))
    is_tested[0] = True  # keeps the arrays non-empty
    residuals = residuals.compress(is_tested, axis=2).reshape(len(residuals), -1)

    def compute_traces(bases: np.ndarray) -> np.ndarray:
        explained = _compute_explained(bases, residuals)
        return explained.reshape(len(bases), channel_count, -1).sum(axis=1)

    batch_size = BATCH_ENTRIES // (design.basis.shape[1] * max(residuals.shape))
    batches = design.generate_bases(n_permutations, batch_size)
    statistic = np.zeros(shape)
    statistic.reshape(-1)[is_tested] = compute_traces(next(batches))[0]
    maxima = np.hstack([statistic.max(), *(compute_traces(each).max(axis=1) for each in batches)])
    pvalues = _compute_pvalues(statistic, maxima)
    return Bunch(
        pvalues=pvalues,
        is_significant=pvalues <= alpha,
        statistic=statistic,
        effect=effect[:, 0] if channel_axis is None else np.moveaxis(effect, 1, channel_axis),
        scheme=design.scheme,
        target_type=design.target_type,
        is_used=design.is_used,
    )


def _compute_explained(bases: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the squared norm of each of ``columns`` projected onto each of ``bases``."""
    products = (bases.reshape(-1, len(columns)) @ columns).reshape(*bases.shape[:2], -1)
    return np.einsum("brc,brc->bc", products, products)


def _compute_pvalues(observed: np.ndarray, statistics: np.ndarray) -> np.ndarray:
    """Return the fraction of ``statistics``, including the unpermuted one, that are as large."""
    smaller_counts = np.searchsorted(np.sort(statistics), observed - TIE_TOLERANCE)
    return (len(statistics) - smaller_counts) / len(statistics)


def _whiten_locations(residuals: np.ndarray, magnitudes: np.ndarray) -> None:
    """Make each location's channels orthonormal, in place, by Gram-Schmidt.

    ``residuals`` has shape (n_units, n_channels, n_locations). A channel that is only rounding
    error, relative to the (n_locations,) ``magnitudes`` of the input, becomes 0.
    """
    channels = residuals.swapaxes(0, 1)
    for index, channel in enumerate(channels):
        for previous in channels[:index]:
            channel -= previous * np.einsum("ul,ul->l", previous, channel)
        norms = np.sqrt(np.einsum("ul,ul->l", channel, channel))
        channel /= np.where(norms > RANK_TOLERANCE * len(channel) * magnitudes, norms, np.inf)
