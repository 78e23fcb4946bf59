"""The transfer set: the rows on which a panel learns the teacher's probabilities.

The training objects alone are too few to show how the teacher answers between them, so
synthetic rows are added. The idea is that of model compression (Bucila et al., 2006).
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from protolvq.dataset.arrays import Bools, Floats, Ints, sample, softmax
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.encoding import Encoding
from protolvq.measures.markers import NUMBER, Markers, marker_values
from protolvq.prototypes.panel.teacher import Examples, teach
from protolvq.runtime.context import Runtime

_MOST_REAL_ROWS = 3000
# So many for every four classes, and never fewer.
_SYNTHETIC_ROWS = 1500


class TransferSet(NamedTuple):
    """All that is kept of the teacher.

    Attributes
    ----------
    pool : Markers
        The markers that the teacher ranks highest. Every panel is chosen from these.
    importances : ndarray
        How much each of them counted for the teacher.
    positions : ndarray
        Training objects x pool, from 0 to 1.
    confidence : ndarray
        The probability of each training object's own class, by a teacher that had not
        seen its patient.
    rows : ndarray
        Pool x rows positions: first `n_real` training objects, then synthetic ones.
    targets : ndarray
        Classes x rows: the teacher's probabilities times the rows' weights. All
        together add up to 1.
    """

    pool: Markers
    importances: Floats
    positions: Floats
    confidence: Floats
    rows: Floats
    targets: Floats
    n_real: int


class _Crossovers(NamedTuple):
    """Synthetic rows. Each is a real `base` object with some markers of a `donor`."""

    base: Ints
    donor: Ints
    is_swapped: Bools

    def of(self, positions: Floats, markers: Ints | slice = slice(None)) -> Floats:
        """Make the rows, from the real objects' positions on these `markers`."""
        is_swapped = self.is_swapped[:, markers]
        return np.where(is_swapped, positions[self.donor], positions[self.base])


def transfer_set(
    cohort: MeasuredCohort, table: Floats, pool_size: int, runtime: Runtime
) -> TransferSet:
    """Train a teacher on `table`, the cohort's own values, and have it label rows."""
    assert cohort.encoding is not None
    rng = runtime.rng()
    n_objects = len(cohort)

    # A marker is a column's number, or whether it is one category, or a gap.
    columns, codes = cohort.encoding.candidates(table)
    ranks = _mid_ranks(marker_values(table, columns, codes), codes)
    crossovers = _draw_crossovers(cohort, columns, rng)
    _, patients = np.unique(cohort.patients, return_inverse=True)
    examples = Examples(ranks, cohort.masses, patients)
    real_and_synthetic = np.concatenate([ranks, crossovers.of(ranks)])
    teaching = teach(examples, real_and_synthetic, runtime.seed)
    runtime.progress(0.6, "teaching")

    # The panel sees the same rows on the scales that it will store, which are coarser.
    best = _best_markers(teaching.importances, columns, pool_size, cohort.encoding)
    pool = Markers.fit(table, columns[best], codes[best])
    positions = pool.positions(table)
    real = sample(n_objects, _MOST_REAL_ROWS, rng)
    rows = np.concatenate([positions[real], crossovers.of(positions, best)])

    synthetic = n_objects + np.arange(len(crossovers.base))
    probabilities = softmax(teaching.logits[np.append(real, synthetic)])
    object_weights = cohort.masses.sum(axis=1)
    row_weights = np.append(object_weights[real], object_weights[crossovers.base])
    targets = probabilities.T * row_weights
    confidence = (softmax(teaching.held_out) * cohort.masses).sum(axis=1)
    return TransferSet(
        pool=pool,
        importances=teaching.importances[best] + 1e-12,
        positions=positions,
        confidence=confidence,
        rows=np.ascontiguousarray(rows.T, np.float32),
        targets=np.ascontiguousarray(targets / targets.sum(), np.float32),
        n_real=len(real),
    )


def _mid_ranks(values: Floats, codes: Ints) -> Floats:
    """Put objects x markers on a scale from 0 to 1: (rank - 1/2) / count for a number.

    A category stays 0 or 1. A gap gets 1/2 for a number, and a category's frequency.
    """
    is_gap = np.isnan(values)
    is_number = codes == NUMBER
    n_known = np.maximum((~is_gap).sum(axis=0), 1)
    # Gaps rank last, so that they do not move the known values.
    ranks = rankdata(np.where(is_gap, np.inf, values).T, axis=1).T
    ranks = (ranks - 0.5) / n_known
    positions = np.where(is_number, ranks, values)
    frequencies = np.nansum(values, axis=0) / n_known
    fills = np.where(is_number, 0.5, frequencies)
    return np.ascontiguousarray(np.where(is_gap, fills, positions), np.float32)


def _draw_crossovers(
    cohort: MeasuredCohort, columns: Ints, rng: np.random.Generator
) -> _Crossovers:
    """Draw pairs of objects, and up to half of the table's columns to swap in each.

    `columns` gives each marker's column. The markers of one column are swapped
    together, so that no row has two categories at once.
    """
    count = _SYNTHETIC_ROWS * max(1, len(cohort.classes) // 4)
    base, donor = rng.integers(len(cohort), size=(2, count))
    distinct, column_of_marker = np.unique(columns, return_inverse=True)
    swapped_share = rng.random((count, 1), np.float32) / 2
    is_swapped = rng.random((count, len(distinct)), np.float32) < swapped_share
    return _Crossovers(base, donor, is_swapped[:, column_of_marker])


def _best_markers(
    importances: Floats, columns: Ints, count: int, encoding: Encoding
) -> Ints:
    """Pick the most important markers, but no taxon beside its own parent or child."""
    chosen: list[int] = []
    for marker in np.argsort(-importances, kind="stable").tolist():
        if len(chosen) == count:
            break
        column = columns[marker]
        if not any(encoding.are_related(column, columns[other]) for other in chosen):
            chosen.append(marker)
    return np.array(chosen)
