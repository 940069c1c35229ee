"""The case studies of Kolouri et al.: Tables 1 and 2, with one protocol for all methods.

No template is fitted to test images. The full protocol of Table 1 fits one to each training fold,
which embeds the whole set once per fold. The other protocols embed it twice: the groups are split
into two halves, every fold lies inside one half, and it is scored with the other half's template.
"""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.utils import Bunch

from .. import baselines, datasets, stats
from ..image.lot import LOT
from ..stats.cross_validation import compute_rows, convert_to_rows
from ..stats.decomposition import compress_rows
from ..validation import check_choice


@dataclass(frozen=True)
class Protocol:
    """The size of an experiment. ``size`` is the height and width of the images, in pixels.

    A template is fitted to at most ``max_template_samples`` random samples: of each training fold
    with ``template_per_fold``, and otherwise of each half of the groups.
    """

    size: int
    n_splits: int
    n_repeats: int
    n_particles: int
    max_template_samples: int
    leave_one_group_out: bool
    template_per_fold: bool = False


QUICK = Protocol(64, 6, 1, 100, 24, leave_one_group_out=False)
# Each repeat of Table 1 takes about 8 CPU minutes, which limits their number.
FULL = Protocol(128, 10, 2, 300, 100, leave_one_group_out=True, template_per_fold=True)
# Table 2 has a fold for each of 100 groups, so its folds share the templates of the halves.
FULL_NUCLEI = replace(FULL, n_repeats=10, template_per_fold=False)

C_CANDIDATES = (1, 10, 100, 1000)  # for the SVM, on features of unit total variance
METHODS = ("pixels", "tangent distance", "PCA", "particle LOT", "continuous LOT")

# The candidates among which the inner folds choose, as keywords of each set's loader. The first
# is the loader's default, which is the nearest to the paper's.
PREPARATIONS: dict[str, dict[str, dict[str, Any]]] = {
    "faces": {
        "face": {},
        "head": {"crop": "head"},
        "mouth": {"crop": "mouth"},
        "face edges": {"mass": "edges"},
        "mouth edges": {"crop": "mouth", "mass": "edges"},
    },
    "galaxies": {"light": {}, "edges": {"mass": "edges"}},
    "birds": {
        "head": {},
        "whole bird": {"crop": "body"},
        "masked head": {"mask": "outline"},
        "masked, dark": {"mask": "outline", "mass": "darkness"},
    },
    "nuclei": {"whole nucleus": {}, "chromatin": {"mass": "darkness"}},
}
# Each task, and the field of the loader's result that holds its labels.
TASKS = {
    "faces": {"smile": "target", "gender": "gender"},
    "galaxies": {"galaxy type": "target"},
    "birds": {"duck species": "target"},
    "nuclei": {"diagnosis": "target"},
}
# Table 1 as (accuracy, spread) and Table 2 as accuracy, in per cent. Neither has a row of pixels.
PUBLISHED = {
    task: dict(zip(METHODS[1:], column, strict=True))
    for task, column in {
        "smile": [(77.35, 0.74), (69.05, 1.14), (74.27, 1.28), (83.04, 0.8)],
        "gender": [(81.04, 1.43), (79.42, 1.57), (77.7, 1.4), (82.45, 0.8)],
        "galaxy type": [(77.64, 0.51), (78.4, 0.54), (72.5, 0.6), (77.82, 0.35)],
        "duck species": [(77.71, 2.3), (76.59, 1.6), (81.76, 1.74), (85.26, 1.35)],
    }.items()
}
PUBLISHED_VOTES = dict(zip(METHODS[1:], (82.98, 61.7, 100.0, 100.0), strict=True))


class Study:
    """One real data set with its candidate preparations and its folds.

    Images and embeddings are computed when first needed, and cached.

    Parameters
    ----------
    name : {"faces", "galaxies", "birds", "nuclei"}
        The data set.
    full : bool, default False
        Use the full protocol (128 px, 2 repeats of 10 folds, a template per training fold) instead
        of the quick one (64 px, 6 folds, a template per half). For the nuclei, the full protocol
        has 10 repeats and a template per half.
    n_jobs : int, optional
        The number of joblib workers; by default one.
    protocol : Protocol, optional
        Another size of experiment. It overrides ``full``.

    Attributes
    ----------
    protocol : Protocol
        `QUICK`, `FULL` or `FULL_NUCLEI`, unless another was passed.
    data : Bunch
        What the set's loader returns by default, at the protocol's size.
    preparations : list of str
        The names of the candidate preparations.
    tasks : dict of name to (N,) array
        The labels of each classification task.
    half : (N,) array of 0 and 1
        The half that each sample belongs to.
    folds : (n_repeats, N) array
        Each sample's fold.
    """

    def __init__(
        self,
        name: str,
        full: bool = False,
        n_jobs: int | None = None,
        *,
        protocol: Protocol | None = None,
    ):
        check_choice("name", name, TASKS)
        self.name, self.n_jobs = name, n_jobs
        full_protocol = FULL_NUCLEI if name == "nuclei" else FULL
        self.protocol = protocol or (full_protocol if full else QUICK)
        self.data = self._load_data()
        self.preparations = list(PREPARATIONS[name])
        self.tasks = {task: self.data[field] for task, field in TASKS[name].items()}
        strata = np.ravel_multi_index(list(self.tasks.values()), [2] * len(self.tasks))
        self.half, self.folds = create_folds_within_halves(
            strata, self.data.groups, self.protocol.n_splits, self.protocol.n_repeats
        )
        self._images = {self.preparations[0]: self.data.images}
        self._features: dict[tuple[str, str], tuple] = {}

    def _load_data(self, **options: Any) -> Bunch:
        return getattr(datasets, f"load_{self.name}")(self.protocol.size, **options)

    def images(self, preparation: str) -> np.ndarray:
        """Return the (N, size, size) images of one of the ``preparations``."""
        check_choice("preparation", preparation, self.preparations)
        if preparation not in self._images:
            self._images[preparation] = self._load_data(
                **PREPARATIONS[self.name][preparation]
            ).images
        return self._images[preparation]

    def features(self, method: str, images: str | np.ndarray) -> tuple:
        """Return ``(samples, transformer)`` for one of `METHODS`, valid on this study's folds.

        ``images`` names a preparation, or is your own (N, H, W) preparation of the same samples.
        """
        check_choice("method", method, METHODS)
        if isinstance(images, str):
            if (method, images) not in self._features:
                self._features[method, images] = self.features(method, self.images(images))
            return self._features[method, images]
        if method == "continuous LOT":
            return self.embed(LOT(n_jobs=self.n_jobs), images)
        if method == "particle LOT":
            count = self.protocol.n_particles
            particles = baselines.to_particles(images, count, n_jobs=self.n_jobs)
            return self.embed(baselines.ParticleLOT(count, n_jobs=self.n_jobs), particles)
        if method == "tangent distance":
            return baselines.tangent_distances(images), baselines.ClassicalScaling()
        pixels = compress_rows(baselines.Pixels().fit_transform(images))
        return pixels, PCA(0.9, svd_solver="full") if method == "PCA" else None

    def embed(self, model: Any, samples: np.ndarray) -> tuple:
        """Return `features` for any ``model`` with a template, which no test sample reaches."""
        if len(samples) != len(self.half):
            raise ValueError(
                f"Expected the {len(self.half)} samples of {self.name}, but got {len(samples)}."
            )
        indices, max_count = np.arange(len(samples)), self.protocol.max_template_samples
        if self.protocol.template_per_fold:
            return indices, TrainingFoldLookup(clone(model), samples, max_count)
        halves = select_template_indices(self.half, max_count)
        rows = [compute_rows(model, samples, half) for half in halves]
        return indices, OtherHalfLookup(rows, self.half)

    def scores(
        self, method: str, preparations: Iterable[str] | None = None, control: bool = False
    ) -> dict[str, stats.Scores]:
        """Score ``method`` on each task (Table 1), selecting the preparation in inner folds.

        ``preparations`` defaults to all. ``control`` adds a run on shuffled labels.
        """
        names = self.preparations if preparations is None else preparations
        return self.evaluate({name: self.features(method, name) for name in names}, control)

    def evaluate(self, candidates: Any, control: bool = False) -> dict[str, stats.Scores]:
        """Like `scores`, for a pair from `features`, a dict of pairs, or (N, D) feature rows."""
        if isinstance(candidates, np.ndarray):
            candidates = candidates, None
        return stats.cross_validate_tasks(
            self.half,
            self.tasks,
            self.data.groups,
            candidates if isinstance(candidates, dict) else {"": candidates},
            folds=self.folds,
            Cs=C_CANDIDATES,
            control=control,
            n_jobs=self.n_jobs,
        )

    def vote(self, method: str, target: np.ndarray | None = None) -> Bunch:
        """Classify each group by ``method`` (Table 2), on the first preparation.

        ``target`` replaces the labels, for instance by shuffled ones.
        """
        samples, transformer = self.features(method, self.preparations[0])
        return stats.vote_by_group(
            samples,
            self.data.target if target is None else target,
            self.data.groups,
            transformer,
            folds=None if self.protocol.leave_one_group_out else self.folds[0],
            n_jobs=self.n_jobs,
        )


def percent(scores: stats.Scores, metric: str = "balanced_accuracy") -> str:
    """Format the ``metric`` of ``scores`` and its standard error, in whole per cent."""
    return f"{100 * getattr(scores, metric):.0f} ± {100 * scores.standard_error(metric):.0f}"


def create_folds_within_halves(
    y: np.ndarray, groups: np.ndarray, n_splits: int, n_repeats: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's half, (N,), and (n_repeats, N) grouped folds, each within a half."""
    rng, fold_count = np.random.default_rng(0), n_splits // 2
    half, folds = stats.grouped_folds(y, groups, 2, rng), np.empty((n_repeats, len(y)), dtype=int)
    for repeat, k in np.ndindex(n_repeats, 2):
        half_folds = stats.grouped_folds(y[half == k], groups[half == k], fold_count, rng)
        folds[repeat, half == k] = k * fold_count + half_folds
    return half, folds


def select_template_indices(half: np.ndarray, max_count: int) -> list[np.ndarray]:
    """Return the indices of at most ``max_count`` random samples of each half."""
    rng = np.random.default_rng(0)
    return [rng.permutation(np.flatnonzero(half == k))[:max_count] for k in (0, 1)]


class TrainingFoldLookup(TransformerMixin, BaseEstimator):
    """Looks samples up by index in an embedding whose template is fitted to the training fold.

    Clones share a cache with one entry per training fold, so that scoring other labels on the same
    folds solves no transport problem again.
    """

    def __init__(self, model: Any, samples: np.ndarray, max_template_samples: int):
        self.model = model
        self.samples = samples
        self.max_template_samples = max_template_samples
        self._rows_by_fold: dict[tuple[int, ...], np.ndarray] = {}

    def __sklearn_clone__(self) -> Self:
        return copy(self)

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        """Fit the template to at most ``max_template_samples`` of the indices ``X``."""
        key = tuple(X)
        if key not in self._rows_by_fold:
            indices = np.random.default_rng(0).permutation(X)[: self.max_template_samples]
            self._rows_by_fold[key] = compute_rows(self.model, self.samples, indices)
        self.rows_ = self._rows_by_fold[key]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the rows of the samples with the indices ``X``."""
        return self.rows_[X]


class OtherHalfLookup(TransformerMixin, BaseEstimator):
    """Looks samples up by index in ``rows[k]``, where all of half ``k`` is in the training set."""

    def __init__(self, rows: list[np.ndarray], half: np.ndarray):
        self.rows = rows
        self.half = half

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        """Select the template that was fitted only to samples among the indices ``X``."""
        test_halves = np.delete(self.half, X)
        if len(set(test_halves)) > 1:
            raise ValueError(
                "The test samples span both halves, so neither template is independent of them. "
                "Use Study.folds."
            )
        self.rows_ = self.rows[0 if test_halves.all() else 1]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the rows of the samples with the indices ``X``."""
        return self.rows_[X]


def create_lookups(
    generate_features: Callable[[np.ndarray], Iterable[tuple[str, np.ndarray]]],
    half: np.ndarray,
    max_template_samples: int,
) -> dict[str, OtherHalfLookup]:
    """Return a lookup for each of several features that share a template.

    ``generate_features(indices)`` fits to the samples at ``indices``, and yields each name with the
    features of all N samples.
    """
    rows: dict[str, list[np.ndarray]] = {}
    for indices in select_template_indices(half, max_template_samples):
        for name, features in generate_features(indices):
            rows.setdefault(name, []).append(compress_rows(convert_to_rows(features)))
    return {name: OtherHalfLookup(pair, half) for name, pair in rows.items()}
