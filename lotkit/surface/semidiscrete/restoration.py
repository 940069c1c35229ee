"""Restoration of the cells that a change of heights leaves empty.

A long Newton step usually empties only a few cells, at the boundary of the support. Raising their
heights is cheap, and keeps the number of Newton steps from growing with the number of sites.
"""

import numpy as np

from .integration import Cells, Density
from .linear_solver import WeightedEdges, compute_degrees, solve_locally
from .power_diagram import PowerDiagram

# Restoration is abandoned if more cells are empty than the sum of these two.
MAX_EMPTY_COUNT, MAX_EMPTY_FRACTION = 4, 1 / 30
MAX_RESTORATIONS = 12  # iterations per trial step; after them, a shorter step is cheaper
HIDDEN_MARGIN_FACTOR = 0.7  # below 1, so that a restored cell does not hide its neighbors
MARGIN_GROWTH = 1.5  # per iteration in which a cell stays empty


def restore_empty_cells(
    density: Density,
    diagram: PowerDiagram,
    heights: np.ndarray,
    min_masses: np.ndarray,
    margins: np.ndarray,
    previous: Cells | None = None,
    max_iter: int = MAX_RESTORATIONS,
) -> Cells | None:
    """Return the cells for ``heights``, with those under ``min_masses`` raised by ``margins``.

    Return None if too many cells are that empty. ``previous`` are the cells of ``diagram``.
    """
    cells, increments, was_empty = previous, margins.copy(), np.zeros(len(heights), bool)
    for _ in range(max_iter):
        if not (updated := diagram.update_heights(heights, HIDDEN_MARGIN_FACTOR * margins)):
            break
        cells = Cells(density, updated, cells)
        is_empty = cells.masses < min_masses
        if not is_empty.any():
            return cells
        if is_empty.sum() > MAX_EMPTY_COUNT + MAX_EMPTY_FRACTION * len(heights):
            break
        changes = is_empty * increments
        if previous and was_empty.any():  # the first iteration did not suffice
            changes = _raise_neighbors(previous.hessian_edges, changes, was_empty | is_empty)
        diagram, heights, was_empty = updated, cells.heights + changes, was_empty | is_empty
        increments[is_empty] *= MARGIN_GROWTH
    return None


def _raise_neighbors(edges: WeightedEdges, changes: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Extend the height ``changes`` so that the other cells in and around ``mask`` keep their mass.

    Otherwise adjacent small cells would take it from each other, and be emptied in turn.
    """
    gains = changes * compute_degrees(edges, len(changes))
    return np.maximum(solve_locally(edges, gains, mask, ring_count=1), changes)
