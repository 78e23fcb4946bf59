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
from protolvq.prototypes.panel.teacher import Examples, Teaching, teach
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
    importances : ndarray of shape (n_pool,)
        How much each of them counted for the teacher.
    positions : ndarray of shape (n_objects, n_pool)
        Of all training objects, from which the cases are chosen.
    confidence : ndarray of shape (n_objects,)
        The probability of each one's own class, by a teacher that had not seen its
        patient, times the object's weight.
    rows : ndarray of shape (n_pool, n_rows)
        The positions to fit on: `n_real` training objects, and then the synthetic rows.
        It has one marker in each line, since the fit runs along those.
    targets : ndarray of shape (n_classes, n_rows)
        The teacher's probabilities for those rows, times the rows' weights. All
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
    columns, codes = cohort.encoding.candidate_markers(table)
    crossovers = _draw_crossovers(cohort, columns, rng)

    # The teacher reads every candidate marker, as exact ranks.
    ranks = _rank_positions(marker_values(table, columns, codes), codes)
    teaching = _teaching(cohort, ranks, crossovers, runtime.seed)
    runtime.progress(0.6, "teaching")

    # A panel reads only the pool, on the coarser scales that it will store.
    best = _best_markers(teaching.importances, columns, pool_size, cohort.encoding)
    pool = Markers.fit(table, columns[best], codes[best])
    positions = pool.positions(table)

    real = sample(len(cohort), _MOST_REAL_ROWS, rng)
    rows = np.concatenate([positions[real], crossovers.of(positions, best)])
    confidence = (softmax(teaching.held_out) * cohort.masses).sum(axis=1)
    return TransferSet(
        pool=pool,
        importances=teaching.importances[best] + 1e-12,
        positions=positions,
        confidence=confidence,
        rows=np.ascontiguousarray(rows.T, np.float32),
        targets=_targets(cohort, teaching, real, crossovers),
        n_real=len(real),
    )


def _teaching(
    cohort: MeasuredCohort, ranks: Floats, crossovers: _Crossovers, seed: int
) -> Teaching:
    """Train the teacher, and ask it about all objects and then the synthetic rows."""
    _, patients = np.unique(cohort.patients, return_inverse=True)
    examples = Examples(ranks, cohort.masses, patients)
    real_and_synthetic = np.concatenate([ranks, crossovers.of(ranks)])
    return teach(examples, real_and_synthetic, seed)


def _targets(
    cohort: MeasuredCohort, teaching: Teaching, real: Ints, crossovers: _Crossovers
) -> Floats:
    """Give classes x rows targets, for the `real` objects and the synthetic rows.

    A synthetic row has the weight of its base object.
    """
    synthetic = len(cohort) + np.arange(len(crossovers.base))
    probabilities = softmax(teaching.logits[np.append(real, synthetic)])
    object_weights = cohort.masses.sum(axis=1)
    row_weights = np.append(object_weights[real], object_weights[crossovers.base])
    targets = probabilities.T * row_weights
    return np.ascontiguousarray(targets / targets.sum(), np.float32)


def _rank_positions(values: Floats, codes: Ints) -> Floats:
    """Put objects x markers on a scale from 0 to 1: (rank - 1/2) / count for a number.

    A category stays 0 or 1. A missing number gets 1/2, and a missing category its
    frequency.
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
    """Draw pairs of objects, and the columns to swap in each.

    Each row has its own chance of swapping a column, from 0 to 1/2. `columns` gives
    each marker's column. The markers of one column are swapped together, so that no row
    has two categories at once.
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
