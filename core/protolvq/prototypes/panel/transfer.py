"""The transfer set: the rows on which a panel learns the teacher's probabilities.

The training objects alone are too few to show how the teacher answers between them, so
synthetic rows are added. The idea is that of model compression (Bucila et al., 2006).
"""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints, sample, softmax
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.encoding import Encoding
from protolvq.measures.markers import NUMBER, Markers, marker_values
from protolvq.prototypes.panel.linearity import best_scale
from protolvq.prototypes.panel.rarity import draw_objects, without_idle_tails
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
    stretches : ndarray of shape (n_pool,)
        The fit multiplies positions by these, as `Markers.stretches` explains.
    leads : ndarray of shape (n_objects,), or None
        How far out each object lies in the direction of its own class. None where the
        scales are ranks alone.
    confidence : ndarray of shape (n_objects,)
        The probability of each one's own class, by a teacher that had not seen its
        patient, times the object's weight.
    rows : ndarray of shape (n_pool, n_rows)
        The stretched positions to fit on: `n_real` training objects, and then the
        synthetic rows. It has one marker in each line, since the fit runs along those.
    targets : ndarray of shape (n_classes, n_rows)
        The teacher's probabilities for those rows, times the rows' weights. All
        together add up to 1.
    """

    pool: Markers
    importances: Floats
    positions: Floats
    stretches: Floats
    leads: Floats | None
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

    # The teacher reads every candidate marker, at its exact position.
    _, patients = np.unique(cohort.patients, return_inverse=True)
    values = marker_values(table, columns, codes)
    has_rare_class = bool(cohort.is_rare.any())
    scaled = best_scale(
        values,
        codes,
        cohort.masses,
        patients,
        runtime.seed,
        has_rare_class=has_rare_class,
    )
    teaching = teach(
        Examples(scaled.positions, cohort.masses, patients),
        scaled.regression,
        np.concatenate([scaled.positions, crossovers.of(scaled.positions)]),
        runtime.seed,
        has_rare_class=has_rare_class,
    )
    runtime.progress(0.6, "teaching")

    # A panel reads only the pool, on the coarser scales that it will store.
    best = _best_markers(teaching.importances, columns, pool_size, cohort.encoding)
    pool = _pool(cohort, table, columns[best], codes[best], scaled.linearity)
    positions = pool.positions(table)
    stretches = pool.stretches(positions) if scaled.linearity else np.ones(len(best))

    real = _real_rows(cohort, rng)
    rows = stretches * np.concatenate([positions[real], crossovers.of(positions, best)])
    leads = None
    if scaled.linearity:
        leads = _linear_leads(positions, teaching, real, cohort.labels)
    confidence = (softmax(teaching.held_out) * cohort.masses).sum(axis=1)
    return TransferSet(
        pool=pool,
        importances=teaching.importances[best] + 1e-12,
        positions=positions,
        stretches=stretches,
        leads=leads,
        confidence=confidence,
        rows=np.ascontiguousarray(rows.T, np.float32),
        targets=_targets(cohort, teaching, real, crossovers),
        n_real=len(real),
    )


def _pool(
    cohort: MeasuredCohort, table: Floats, columns: Ints, codes: Ints, linearity: float
) -> Markers:
    """Fit the scales of the markers that a panel may hold."""
    if linearity:
        table = without_idle_tails(table, columns[codes == NUMBER], cohort)
    return Markers.fit(table, columns, codes, linearity)


def _linear_leads(
    positions: Floats, teaching: Teaching, real: Ints, labels: Ints
) -> Floats:
    """Give each object's logit for its own class, less its mean logit.

    The logits are a least-squares fit to the teacher's. So they read the positions as
    a panel does, and favour an object that is far out in many markers at once.
    """
    regressors = np.column_stack([positions, np.ones(len(positions))])
    slopes, *_ = np.linalg.lstsq(regressors[real], teaching.logits[real], rcond=1e-9)
    logits = regressors @ slopes
    own_logits = logits[np.arange(len(labels)), labels]
    # Rounded, so that equal objects tie on every processor.
    return np.asarray((own_logits - logits.mean(axis=1)).round(6))


def _real_rows(cohort: MeasuredCohort, rng: np.random.Generator) -> Ints:
    """Pick the training objects to fit on. Those of a rare class come repeatedly."""
    if cohort.is_rare.any():
        return draw_objects(cohort, min(len(cohort), _MOST_REAL_ROWS), rng)
    return sample(len(cohort), _MOST_REAL_ROWS, rng)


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


def _draw_crossovers(
    cohort: MeasuredCohort, columns: Ints, rng: np.random.Generator
) -> _Crossovers:
    """Draw pairs of objects, and the columns to swap in each.

    Each row has its own chance of swapping a column, from 0 to 1/2. `columns` gives
    each marker's column. The markers of one column are swapped together, so that no row
    has two categories at once.
    """
    count = _SYNTHETIC_ROWS * max(1, len(cohort.classes) // 4)
    base, donor = draw_objects(cohort, 2 * count, rng).reshape(2, count)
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
