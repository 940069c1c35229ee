import threading
import warnings
from dataclasses import replace

import numpy as np
import pytest
from sklearn.utils import Bunch

from lotkit import LOT, Preparation, analyze_samples
from lotkit.datasets import make_shapes

IMAGES = make_shapes(5, 12, kind="rings").images


def make_data(labels, images=IMAGES):
    """Return what load_images does, for one sample per label. Spaces stand for no classes."""
    names = np.array([f"{index}.png" for index in range(len(labels))])
    target_names, target = np.unique([*labels], return_inverse=True)
    return Bunch(
        images=images[: len(labels)],
        names=names,
        groups=names,
        target=target if labels.strip() else None,
        target_names=target_names,
        total_intensity=np.ones(len(labels)),
        preparation=Preparation(12, invert=False, background="keep"),
        remarks=[[] for _ in labels],
    )


@pytest.mark.parametrize(
    "labels, scored_count, note",
    [
        ("  ", 0, "no classes"),
        ("aaa", 0, "needs two or more classes"),
        ("aab", 0, "excludes b"),
        ("ababc", 4, "excludes c"),
    ],
)
def test_small_classes_get_modes_but_no_score(labels, scored_count, note):
    analysis = analyze_samples(make_data(labels), n_modes=1)
    columns = analysis.tabulate_samples()
    assert note in str(analysis.notes)
    assert len(columns["mode_1"]) == len(labels)
    assert sum(map(bool, columns.get("held_out_prediction", []))) == scored_count


def test_significance_maps_do_not_change_warning_filters_from_their_thread(monkeypatch):
    threads, enter = set(), warnings.catch_warnings.__enter__

    def record_thread(context):
        threads.add(threading.current_thread())
        return enter(context)

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", record_thread)
    shapes = make_shapes(12, 12, kind="blobs")
    analysis = analyze_samples(
        make_data("".join(map(str, shapes.target)), shapes.images), n_splits=2
    )
    assert list(analysis.significance_maps) == ["density", "local area", "displacement"]
    assert threads == {threading.current_thread()}


def test_one_sample_is_rejected():
    with pytest.raises(ValueError, match="one sample"):
        analyze_samples(make_data("a"))


def test_identical_samples_have_no_modes():
    analysis = analyze_samples(make_data("abab", IMAGES[[0] * 4]))
    assert analysis.modes is None and analysis.model.lda is None
    assert "identical" in str(analysis.notes)


def test_arguments_are_not_modified():
    data, lot = make_data("ab"), LOT()
    model = analyze_samples(data, lot, n_jobs=1).model
    assert vars(lot) == vars(LOT()) and data.remarks == [[], []]
    model.lot.n_jobs = None
    analyze_samples(data, model=model, n_jobs=1)
    assert model.lot.n_jobs is None


def test_model_must_match_the_data():
    data = make_data("ab")
    model = analyze_samples(data).model
    with pytest.raises(ValueError, match="model of single images"):
        analyze_samples(Bunch(surfaces=[]), model=model)
    data.preparation = replace(data.preparation, invert=True)
    with pytest.raises(ValueError, match=r"preparation=model\.preparation"):
        analyze_samples(data, model=model)
