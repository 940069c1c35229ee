"""The book's performance page, from the rows of the benchmarks."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from lotkit.notebook import BLUE, GREY, ORANGE, use_style

from .tables import (
    format_comparisons,
    format_speedup,
    format_speedups_by_size,
    format_times,
    pair_with_lotkit,
    select_rows,
)
from .timing import ROOT

PAGE_PATH = ROOT / "book/reference/performance.md"

# The overview. By name: a label, a benchmark, and regular expressions for its cases and its peer.
COMPARISONS = {
    "smooth": ("Smoothed images: back-and-forth, 20 iterations", "images", "templ", ".*20 iter"),
    "smooth_stopped": ("Smoothed images: back-and-forth to 0.1%", "images", "templ", ".*0.1%"),
    "sharp_default": ("Binary images: back-and-forth, default step", "images", "bin", ".*default"),
    "sharp": ("Binary images: back-and-forth, best step", "images", "bin", ".*best"),
    "clot": ("Embedding a face: PyTransKit", "images", "embed", "PyTransKit"),
    "radon": ("Radon-CDT: PyTransKit", "signals", "Radon", "PyTransKit"),
    "pot_small": ("Images of 8 to 64 px: POT, exact", "images", "galaxy", "POT"),
    "volumes": ("Smooth volumes: GeomLoss", "volumes", "(?!.*lesion)", "GeomLoss"),
    "lesions": ("Sharp volumes: GeomLoss", "volumes", ".*lesion", "GeomLoss"),
    "sdot": ("Semi-discrete transport: sdot, tuned", "semidiscrete", "", "sdot, tuned"),
    "harmonic": ("Disk map: libigl's harmonic map", "disk_map", "disk", "libigl harmonic"),
    "reading": ("Reading a mesh: libigl", "disk_map", "read", "libigl"),
}

HEADER_TEMPLATE = """\
# Performance

Every ratio on this page is a **speed-up**: the peer's time over lotkit's, from one run on one
machine. Above 1x lotkit is the faster, and below 1x the slower.

lotkit is at its best on smoothed images, which is what `LOT` transports. Against 20 iterations of
the C++ back-and-forth code its speed-up is {smooth}, with a more accurate map. If that code is
stopped as soon as its distance is within 0.1%, the speed-up is {smooth_stopped}. On binary images,
by that same rule, it is {sharp_default} against the C++ code's default step size, and {sharp}
against its best one. So if you need only a rough distance between sharp shapes, and can tune it,
that code may be the faster. Against GeomLoss the speed-up is {volumes} on smooth volumes, and
{lesions} on sharp ones. lotkit's time grows a little faster than the size on large images, and
much faster from about a million voxels.

Semi-discrete transport, the core of `surface_distance`, has a speed-up of {sdot} over sdot at its
best settings. lotkit is slower than libigl at mapping a surface to the disk ({harmonic}), though it
distorts angles far less, and at reading STL files.

![The speed-up of lotkit over each peer, on a logarithmic axis](performance.png)

*Each dot is one input: blue where lotkit is faster, and orange where it is slower.*

Times are wall times, the minimum of a few calls. Trust the ratios more than the seconds. `python -m
benchmarks` writes this page, and `docs/benchmarks.md` in the repository says how to run it.
{machines}
"""


def format_section_tables(name: str, rows: list[dict]) -> Iterator[str]:
    """Yield the tables of the benchmark ``name``."""

    def select_pairs(case: str = "") -> list[dict]:
        return list(pair_with_lotkit(select_rows(rows, case)))

    match name:
        case "images":
            yield format_speedups_by_size(select_pairs("template"), "L1 error")
            yield format_speedups_by_size(select_pairs("binary|DOTmark"))
            yield "The same binary images, with lotkit *certified to 0.1%*:"
            certified_rows = select_rows(rows, "binary", "lotkit, certified|.*best step")
            yield format_speedups_by_size(list(pair_with_lotkit(certified_rows)))
            yield format_comparisons(select_pairs("embed|galaxy"), "L1 error")
        case "image_sizes":
            yield format_times(select_rows(rows, "", "lotkit"), "megabytes")
            yield format_times(select_rows(rows, "(?!transport)"))
        case "volumes":
            yield format_comparisons(select_pairs(), "distance error", "map error")
            yield format_times([row for row in rows if "megabytes" in row], "megabytes")
        case "signals":
            yield format_comparisons(select_pairs(".*Radon"), "error")
        case "stats":
            yield format_comparisons(select_pairs(), "accuracy")
        case "disk_map":
            yield format_comparisons(select_pairs(), "angle distortion")
        case "semidiscrete":
            yield format_comparisons(select_pairs(), "mass error", "CPU seconds")
        case _:
            yield format_times(rows, "megabytes", "rank correlation")


def collect_speedups(results: dict[str, dict]) -> dict[str, np.ndarray]:
    """Return the speed-ups of each of `COMPARISONS`; none if its peer was not installed."""
    speedups = {}
    for name, (_, benchmark, case, peer) in COMPARISONS.items():
        pairs = select_rows(list(pair_with_lotkit(results[benchmark]["rows"])), case, peer)
        speedups[name] = np.array([pair["speed-up"] for pair in pairs])
    return speedups


def format_range(values: np.ndarray) -> str:
    if not values.size:
        return "not measured"
    return " to ".join(dict.fromkeys(map(format_speedup, (values.min(), values.max()))))


def plot_speedups(speedups: dict[str, np.ndarray]) -> None:
    """Draw each label above its dots, so that the figure stays legible at the width of a phone."""
    use_style()
    measured = {COMPARISONS[name][0]: values for name, values in speedups.items() if values.size}
    figure, ax = plt.subplots(figsize=(5, 0.48 * len(measured) + 0.7))
    ax.axvline(1, color=GREY, linewidth=1)
    background = {"facecolor": "white", "linewidth": 0, "pad": 1}
    for index, (label, values) in enumerate(measured.items()):
        ax.axhline(index, color="0.9", linewidth=1, zorder=0)
        ax.scatter(values, np.full(values.size, index), c=np.where(values < 1, ORANGE, BLUE), s=24)
        ax.text(0, index - 0.25, label, transform=ax.get_yaxis_transform(), bbox=background)
    ax.set(xscale="log", xlabel="speed-up of lotkit", ylim=(len(measured) - 0.6, -0.7), yticks=[])
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.spines.left.set_visible(False)
    figure.savefig(PAGE_PATH.with_suffix(".png"), dpi=130)


def describe_machines(results: dict[str, dict]) -> str:
    """Name the machine of the first benchmark, and of each that was measured on another."""
    default = next(iter(results.values()))["machine"]
    exceptions = [
        f"The benchmark `{name}` used {result['machine']}."
        for name, result in results.items()
        if result["machine"] != default
    ]
    return " ".join([f"Measured on {default}.", *exceptions])


def write_page(results: dict[str, dict]) -> Path:
    speedups = collect_speedups(results)
    ranges = {name: format_range(values) for name, values in speedups.items()}
    parts = [HEADER_TEMPLATE.format(**ranges, machines=describe_machines(results)).strip()]
    for name, result in results.items():
        title, _, method = result["method"].partition("\n")
        parts += [f"## {title.rstrip('.')}", method.strip()]
        parts += filter(None, format_section_tables(name, result["rows"]))
    plot_speedups(speedups)
    PAGE_PATH.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return PAGE_PATH.relative_to(ROOT)
