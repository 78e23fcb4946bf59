"""Words for an implausible row, and the likely cause where a batch holds many.

Throughout, `measured_here` says that the model measured the objects itself, so that the
dissimilarities cannot be at fault.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.model.profile import Fault, Profile
from protolvq.model.rule import Model

_REMOTE = (
    "It is farther from every prototype than training objects were. Check the scale, "
    "and the sample."
)
_DETAIL_BY_FAULT = {
    Fault.NONE: _REMOTE,
    Fault.TOO_NEAR: (
        "It is too near several prototypes that are far from each other. Check for "
        "zeros, a smaller scale or squared values."
    ),
    Fault.PATTERN: (
        "Its dissimilarities do not fit together as those of training objects did. "
        "Check the measure, its scale and the order of the columns."
    ),
    Fault.ORDER: (
        "Its dissimilarities would fit better in another order. Check the prototype of "
        "each column."
    ),
}
_UNLIKE_TRAINING = (
    "It relates to the prototypes as no training object did. Check the sample, and how "
    "it was prepared."
)

# A batch is warned of where this share of it is implausible.
_MUCH_OF_A_BATCH = 0.25
# The columns are suspected where this share of the rows, and a margin for chance, has
# more than the usual disorder.
_MANY_UNUSUAL = 0.25
# Of a larger batch, evenly spaced rows are examined.
_MOST_ROWS_EXAMINED = 200
# A correction works where it leaves fewer than this share of the rows implausible.
_OUTLIERS_AFTER_CORRECTION = 0.3
# Between these factors, values count as being on the scale of training.
_SAME_SCALE_FROM = 0.8
_SAME_SCALE_TO = 1.25
# Within these bounds, squares, reciprocals and logarithms stay finite.
_SMALLEST = 1e-100
_LARGEST = 1e100


def outlier_detail(
    model: Model, dissimilarities: Floats, *, measured_here: bool
) -> str:
    """Say which check one row failed."""
    if model.profile is None:
        return _REMOTE
    if np.isnan(dissimilarities).any():
        return _DETAIL_BY_FAULT[model.profile.partial_fault(dissimilarities)]
    if dissimilarities.min() > model.outlier_above:
        return _REMOTE
    if measured_here:
        return _UNLIKE_TRAINING
    fault = Fault(model.profile.faults(dissimilarities[None])[0])
    return _DETAIL_BY_FAULT[fault]


def batch_warnings(
    model: Model,
    dissimilarities: Floats,
    reasons: Mapping[int, str],
    *,
    measured_here: bool,
) -> list[str]:
    """Warn where much of a batch is implausible, or its columns seem out of order.

    `reasons` says, by row, why the objects themselves are implausible.
    """
    profile = model.profile
    n_objects = len(dissimilarities)
    if n_objects < 2 or profile is None:
        return []

    step = math.ceil(n_objects / _MOST_ROWS_EXAMINED)
    examined = np.arange(0, n_objects, step)
    is_partial = np.isnan(dissimilarities[examined]).any(axis=1)
    examined = examined[~is_partial]
    rows = dissimilarities[examined]

    flagged = model.outliers(rows) | np.isin(examined, list(reasons))
    n_flagged = flagged.sum()
    if n_flagged >= max(2, _MUCH_OF_A_BATCH * len(rows)):
        details = [reasons[row] for row in examined.tolist() if row in reasons]
        if 2 * len(details) >= n_flagged:
            commonest, _ = Counter(details).most_common(1)[0]
            cause = f"The commonest reason: {commonest}"
        elif measured_here:
            cause = (
                "Check their units, and whether they were prepared like the training "
                "objects."
            )
        else:
            cause = _likely_cause(model, profile, rows[flagged])
        return [
            f"{flagged.mean():.0%} of these objects are implausible, so do not trust "
            f"the others either. {cause}"
        ]

    if not measured_here and _seems_out_of_order(profile, rows):
        return [
            "Taken together, these rows fit the model poorly. Check which column "
            "belongs to which prototype."
        ]
    return []


def _seems_out_of_order(profile: Profile, rows: Floats) -> bool:
    """Tell whether far more rows than the usual tenth fit better in another order.

    One row can hide a wrong order where all cells are alike, but a batch cannot.
    """
    is_unusual = profile.disorder(profile.scaled(rows)) > profile.usual_disorder
    most_by_chance: float = _MANY_UNUSUAL * len(rows) + len(rows) ** 0.5
    return int(is_unusual.sum()) > most_by_chance


class _Correction(NamedTuple):
    """The undoing of one common mistake.

    Attributes
    ----------
    cause : str
        The mistake, in words for the sender.
    rows : ndarray
        The corrected rows.
    slopes : ndarray or float
        The size of the correction's derivative at each cell.
    """

    cause: str
    rows: Floats
    slopes: Floats | float


def _likely_cause(model: Model, profile: Profile, rows: Floats) -> str:
    """Undo each common mistake, and blame the one that leaves the likeliest rows."""
    n_all_zero = (~rows.any(axis=1)).sum()
    if 2 * n_all_zero > len(rows):
        return "They hold only zeros, as a failed measurement or an empty sample can."

    usual_cell = float(np.median(profile.cells.mean)) * profile.unit
    factor = float(np.median(rows)) / usual_cell if usual_cell else 0.0
    rows = np.clip(rows, _SMALLEST, _LARGEST)
    corrections = _corrections_of_form(rows)
    rescaling = _correction_of_scale(rows, factor)
    if rescaling is not None:
        corrections.append(rescaling)

    working = [
        correction
        for correction in corrections
        if model.outliers(correction.rows).mean() < _OUTLIERS_AFTER_CORRECTION
    ]
    if working:
        best = min(working, key=lambda correction: _misfit(profile, correction))
        return best.cause
    if rescaling is not None:
        return rescaling.cause
    return (
        "The columns may be in another order, or the samples were measured or prepared "
        "in another way."
    )


def _corrections_of_form(rows: Floats) -> list[_Correction]:
    roots = np.sqrt(rows)
    return [
        _Correction(
            "The values look squared, and those of training were not.",
            rows=roots,
            slopes=0.5 / roots,
        ),
        _Correction(
            "Training used squared values, and these look as if they were not.",
            rows=rows**2,
            slopes=2 * rows,
        ),
        _Correction(
            "The values look like similarities. Convert them as in training.",
            rows=np.maximum(1 - rows, 0),
            slopes=1.0,
        ),
    ]


def _correction_of_scale(rows: Floats, factor: float) -> _Correction | None:
    """Divide by `factor`, unless it is near 1 or too extreme to divide by."""
    is_usable = _SMALLEST < factor < _LARGEST
    if not is_usable or _SAME_SCALE_FROM < factor < _SAME_SCALE_TO:
        return None
    cause = (
        f"The values are about {factor:.2g} times those of training, so the scale or "
        "unit is likely another."
    )
    return _Correction(cause, rows=rows / factor, slopes=1 / factor)


def _misfit(profile: Profile, correction: _Correction) -> float:
    """Give the median of -2 ln(likelihood) of the rows, up to a constant.

    It counts the correction's Jacobian. Without that, one that squeezes all cells
    together would win.
    """
    distances = profile.cells.squared_distances(profile.scaled(correction.rows))
    slopes = np.broadcast_to(correction.slopes, correction.rows.shape)
    log_jacobians = np.log(slopes).sum(axis=1)
    return float(np.median(distances - 2 * log_jacobians))
