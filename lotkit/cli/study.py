"""``lotkit images`` and ``lotkit surfaces``: load, analyze, render and write."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch
from threadpoolctl import threadpool_limits

import lotkit

from ..analysis.result import Analysis
from ..io.model import Model, load_model
from . import tables
from .conclusion import state_conclusion
from .output import check_output_directory, print_lines, stage_output
from .parser import Config, reject_options
from .report import render_report
from .summary import summarize_analysis, summarize_data

SCORE_FILES = "report.html", "scores.csv", "distances.csv", "embedding.npz"
COMPARED_MASSES = "brightness", "edges", "contrast"
COMPARED_ALIGNMENTS = "none", "translation"
MIN_PARALLEL_PIXELS = 2_000_000
MIN_PARALLEL_VERTICES = 200_000
VERTEX_OVERHEAD = 2000  # the fixed cost of a mesh, in vertices
# With fewer samples, BLAS threads gain little. While they spin they take cores from the workers,
# and on a busy machine they make an eigendecomposition up to 20 times as slow.
MIN_THREADED_SAMPLES = 500


def run_command(config: Config) -> None:
    """Analyze the directory of images or meshes that ``config`` names."""
    [input_directory], directory = config.inputs, config.output_directory or Path()
    model = load_model(config.model_path) if config.model_path else None
    _check_options(config, model)
    lot = _create_embedding(config)
    output_names = SCORE_FILES if model else (*SCORE_FILES, "model.npz")
    check_output_directory(directory, output_names, config.overwrite)

    load = lotkit.load_images if config.command == "images" else lotkit.load_surfaces
    options: dict = config.loading | ({"paired": True} if model and model.paired else {})
    if model and model.regression:
        options = {"target_type": "continuous", "covariates": [*model.covariates]} | options
    preparation = model.preparation if model else None
    data = load(input_directory, preparation=preparation, n_jobs=config.n_jobs, **options)
    for output in filter(Path.exists, (directory / name for name in output_names)):
        if any(path and output.samefile(path) for path in (data.table_path, config.model_path)):
            raise ValueError(f"The results would replace the input {output}. Choose another --out.")
    if config.distances and len(data.names) > tables.MAX_DISTANCE_SAMPLES:
        raise ValueError(f"--distances is limited to {tables.MAX_DISTANCE_SAMPLES:,} samples.")
    preparations = _load_preparations(config, data) if config.compare_preparations else None
    print_lines(summary := summarize_data(data))

    n_jobs = config.n_jobs or (-1 if _is_large(data) else None)
    with threadpool_limits(1 if len(data.names) < MIN_THREADED_SAMPLES else None):
        analysis = lotkit.analyze_samples(
            data, lot, model=model, preparations=preparations, n_jobs=n_jobs, **config.analysis
        )
        _report_analysis(config, analysis, summary, directory, output_names)


def _report_analysis(
    config: Config, analysis: Analysis, summary: list[str], directory: Path, names: Sequence[str]
) -> None:
    """Print the findings, and write the files ``names`` to ``directory``."""
    findings, sample_count = summarize_analysis(analysis), len(analysis.embedding)
    with_distances = config.distances or sample_count <= tables.DEFAULT_DISTANCE_SAMPLES
    if not with_distances:
        findings.append("With over 2,000 samples, distances.csv is written only with --distances.")
    print_lines(findings + state_conclusion(analysis))

    title = f"lotkit report: {config.inputs[0].resolve().name}"
    model_name = config.model_path.name if config.model_path else None
    report = render_report(analysis, title, summary + findings, model_name)
    with stage_output(directory, config.overwrite, names) as stage:
        _write_results(stage, analysis, report, with_distances)
    print_lines([f"The report is {directory / 'report.html'}"])


def _check_options(config: Config, model: Model | None) -> None:
    """Reject the options that would have no effect, before any sample is read."""
    options = [*config.analysis, *config.embedding]
    if model and model.kind != config.command:
        raise ValueError(
            f"{config.model_path} is a model of {model.kind}: use 'lotkit {model.kind}'."
        )
    if model:
        options += config.loading.keys() & {"covariates"}
        options += ["compare_preparations"] if config.compare_preparations else []
        options += config.loading.keys() & {"fill_holes", "" if model.paired else "paired"}
        reject_options(options, "The model fixes these settings")
    elif "paired" in config.loading:
        fixed = [name for name in options if name not in ("n_modes", "controls")]
        reject_options(fixed, "The paired study sets its own splits, size and mirroring")
    else:
        reject_options({"controls"} & set(options), "Only --paired has controls")


def _load_preparations(config: Config, data: Bunch) -> dict[str, np.ndarray]:
    """Return the images by their ``--mass`` and ``--align`` options, with the given ones first."""
    if data.target is None:
        raise ValueError("--compare-preparations requires classes. Omit it, or give --labels.")
    given = data.preparation.mass, data.preparation.align
    alignments = dict.fromkeys([*COMPARED_ALIGNMENTS, given[1]])
    preparations = {}
    for mass, align in dict.fromkeys([given, *product(COMPARED_MASSES, alignments)]):
        name, loaded = f"--mass {mass} --align {align}", data
        try:
            if (mass, align) != given:
                options: dict = config.loading | {"mass": mass, "align": align}
                loaded = lotkit.load_images(config.inputs[0], n_jobs=config.n_jobs, **options)
        except ValueError as error:  # such as an image with no edges
            data.notes.append(f"{name} is not compared. {error}")
        else:
            preparations[name] = loaded.images
    return preparations


def _create_embedding(config: Config) -> lotkit.LOT | lotkit.SurfaceLOT | None:
    if not (options := config.embedding):
        return None
    if config.command == "surfaces":
        return lotkit.SurfaceLOT(size="with_size" in options, reflect="reflect" in options)
    density = {name: value for name, value in options.items() if name != "with_total_mass"}
    lotkit.as_density(np.ones((2, 2)), **density)  # rejects invalid values before loading
    return lotkit.LOT(**density, mass="with_total_mass" in options)


def _is_large(data: Bunch) -> bool:
    """Return whether the solves take longer than starting the workers does."""
    if "images" in data:
        return data.images.size > MIN_PARALLEL_PIXELS
    mesh_count = len(data.names) * (2 if "left" in data else 1)
    return data.vertex_count.sum() + VERTEX_OVERHEAD * mesh_count > MIN_PARALLEL_VERTICES


def _write_results(directory: Path, analysis: Analysis, report: str, with_distances: bool) -> None:
    (directory / "report.html").write_text(report, encoding="utf-8")
    tables.write_scores(directory / "scores.csv", analysis.tabulate_samples())
    tables.write_embedding(directory / "embedding.npz", analysis)
    if with_distances:
        names = analysis.data.names.tolist()
        tables.write_distances(directory / "distances.csv", analysis.embedding, names)
    if analysis.is_new_model:
        analysis.model.save(directory / "model.npz")
