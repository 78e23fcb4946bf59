"""The transfer set: a lesson, on the scales that a panel will store."""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.measures.markers import NUMBER, Markers
from protolvq.prototypes.panel.lesson import Lesson
from protolvq.prototypes.panel.rarity import without_idle_tails

# The least spread of the logits that a panel is fitted to. Nearly flat ones would leave
# it no more than its start, and weights that round to 0.
_LEAST_CONTRAST = 0.25
# Less than this is rounding.
_NO_CONTRAST = 1e-5


class TransferSet(NamedTuple):
    """The rows that a panel is fitted on, with their targets.

    Attributes
    ----------
    pool : Markers
        The markers that the teacher ranks highest. Every panel is chosen from these.
        The first `n_required` of them must be in it.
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
        As in `Lesson`.
    rows : ndarray of shape (n_pool, n_rows)
        The stretched positions to fit on: `n_real` training objects, and then the
        synthetic rows. It has one marker in each line, since the fit runs along those.
    targets : ndarray of shape (n_classes, n_rows)
        The teacher's probabilities for those rows, times the rows' weights. All
        together add up to 1.
    sharpening : float
        The teacher's logits were multiplied by this. It is above 1 for a teacher that
        hardly tells the classes apart.
    """

    pool: Markers
    importances: Floats
    positions: Floats
    stretches: Floats
    leads: Floats | None
    confidence: Floats
    rows: Floats
    targets: Floats
    sharpening: float
    n_real: int
    n_required: int


def transfer_set(lesson: Lesson, pool_size: int) -> TransferSet:
    """Keep the teacher's best markers, and put the lesson's rows on their scales."""
    best = lesson.best_markers(lesson.importances, pool_size)
    pool = _pool(lesson, lesson.columns[best], lesson.codes[best])
    positions = pool.positions(lesson.table)
    stretches: Floats = np.ones(len(best))
    leads = None
    if lesson.linearity:
        stretches = pool.stretches(positions)
        leads = _linear_leads(positions, lesson)

    rows = stretches * lesson.rows(positions, best)
    logits, sharpening = _sharpened(lesson)
    targets = softmax(logits).T * lesson.weights
    return TransferSet(
        pool=pool,
        importances=lesson.importances[best] + 1e-12,
        positions=positions,
        stretches=stretches,
        leads=leads,
        confidence=lesson.confidence,
        rows=np.ascontiguousarray(rows.T, np.float32),
        targets=np.ascontiguousarray(targets / targets.sum(), np.float32),
        sharpening=sharpening,
        n_real=len(lesson.real),
        n_required=len(lesson.required),
    )


def _sharpened(lesson: Lesson) -> tuple[Floats, float]:
    """Give logits with enough contrast to learn from, and the factor that gave it."""
    usual = lesson.logits[: len(lesson.real)].mean(axis=0)
    deviations = lesson.logits - usual
    deviations -= deviations.mean(axis=1, keepdims=True)
    contrast = float(deviations[: len(lesson.real)].std())
    if not _NO_CONTRAST < contrast < _LEAST_CONTRAST:
        return lesson.logits, 1.0
    sharpening = _LEAST_CONTRAST / contrast
    return usual + sharpening * deviations, sharpening


def _pool(lesson: Lesson, columns: Ints, codes: Ints) -> Markers:
    """Fit the scales of the markers that a panel may hold."""
    table = lesson.table
    if lesson.linearity:
        table = without_idle_tails(table, columns[codes == NUMBER], lesson.cohort)
    return Markers.fit(table, columns, codes, lesson.linearity)


def _linear_leads(positions: Floats, lesson: Lesson) -> Floats:
    """Give each object's logit for its own class, less its mean logit.

    The logits are a least-squares fit to the teacher's. So they read the positions as
    a panel does, and favour an object that is far out in many markers at once.
    """
    regressors = np.column_stack([positions, np.ones(len(positions))])
    of_real_rows = lesson.logits[: len(lesson.real)]
    slopes, *_ = np.linalg.lstsq(regressors[lesson.real], of_real_rows, rcond=1e-9)
    logits = regressors @ slopes
    labels = lesson.cohort.labels
    own_logits = logits[np.arange(len(labels)), labels]
    # Rounded, so that equal objects tie on every processor.
    return np.asarray((own_logits - logits.mean(axis=1)).round(6))
