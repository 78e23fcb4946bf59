"""Words for an implausible row, and the likely cause where a batch holds many."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.model.profile import Fault, Profile
from protolvq.model.rule import Model

REMOTE = "It is farther from every prototype than training objects were. Check the scale, and the sample."
DETAILS = {
    Fault.NONE: REMOTE,
    Fault.TOO_NEAR: (
        "It is too near several prototypes that are far from each other. Check for zeros, a smaller scale or "
        "squared values."
    ),
    Fault.PATTERN: (
        "Its dissimilarities do not fit together as those of training objects did. Check the measure, its scale "
        "and the order of the columns."
    ),
    Fault.ORDER: "Its dissimilarities would fit better in another order. Check the prototype of each column.",
}
_UNLIKE = "It relates to the prototypes as no training object did. Check the sample, and how it was prepared."
_MUCH_OF_A_BATCH = 0.25
_MOST_ROWS_EXAMINED = 200


def outlier_detail(
    model: Model, dissimilarities: Floats, *, measured_here: bool
) -> str:
    """Say which check one row failed. With `measured_here`, the dissimilarities cannot be at fault."""
    if model.profile is not None and np.isnan(dissimilarities).any():
        return DETAILS[model.profile.partial_fault(dissimilarities)]
    if model.profile is None or dissimilarities.min() > model.outlier_above:
        return REMOTE
    if measured_here:
        return _UNLIKE
    return DETAILS[Fault(model.profile.faults(dissimilarities[None])[0])]


def _likely_cause(model: Model, profile: Profile, rows: Floats) -> str:
    """Undo each common mistake in turn, and blame the one whose undoing makes the rows most ordinary."""
    if 2 * (~rows.any(axis=1)).sum() > len(rows):
        return "They hold only zeros, as a failed measurement or an empty sample can."
    usual = float(np.median(profile.cells.mean)) * profile.unit
    factor = float(np.median(rows)) / usual if usual else 0.0
    times = f"The values are about {factor:.2g} times those of training, so the scale or unit is likely another."
    rows = np.clip(rows, 1e-100, 1e100)
    # Each cure gives the mended rows and its slope, without which one that squeezes all cells together would win.
    cures: dict[str, tuple[Floats, Floats | float]] = {
        "The values look squared, and those of training were not.": (
            np.sqrt(rows),
            0.5 / np.sqrt(rows),
        ),
        "Training used squared values, and these look as if they were not.": (
            rows**2,
            2 * rows,
        ),
        "The values look like similarities. Convert them as in training.": (
            np.maximum(1 - rows, 0),
            1.0,
        ),
    }
    if 1e-100 < factor < 1e100 and not 0.8 < factor < 1.25:
        cures[times] = (rows / factor, 1 / factor)

    def misfit(cause: str) -> float:
        mended, slopes = cures[cause]
        distances = profile.cells.squared_distances(profile.scaled(mended))
        return float(
            np.median(
                distances - 2 * np.log(np.broadcast_to(slopes, rows.shape)).sum(axis=1)
            )
        )

    if working := [
        cause
        for cause, (mended, _) in cures.items()
        if model.outliers(mended).mean() < 0.3
    ]:
        return min(working, key=misfit)
    if times in cures:
        return times
    return "The columns may be in another order, or the samples were measured or prepared in another way."


def batch_warnings(
    model: Model,
    dissimilarities: Floats,
    reasons: Mapping[int, str],
    *,
    measured_here: bool,
) -> list[str]:
    """Warn where much of a batch is implausible. With `measured_here`, the dissimilarities cannot be at fault."""
    if len(dissimilarities) < 2 or (profile := model.profile) is None:
        return []
    examined = np.arange(
        0, len(dissimilarities), -(-len(dissimilarities) // _MOST_ROWS_EXAMINED)
    )
    examined = examined[~np.isnan(dissimilarities[examined]).any(axis=1)]
    rows = dissimilarities[examined]
    flagged = model.outliers(rows) | np.isin(examined, list(reasons))
    if flagged.sum() >= max(2, _MUCH_OF_A_BATCH * len(rows)):
        if (
            2
            * len(
                details := [reasons[row] for row in examined.tolist() if row in reasons]
            )
            >= flagged.sum()
        ):
            cause = f"The commonest reason: {Counter(details).most_common(1)[0][0]}"
        elif measured_here:
            cause = "Check their units, and whether they were prepared like the training objects."
        else:
            cause = _likely_cause(model, profile, rows[flagged])
        return [
            f"{flagged.mean():.0%} of these objects are implausible, so do not trust the others either. {cause}"
        ]
    # One row can hide a wrong order where all cells are alike, but a batch cannot.
    unusual = int(
        (profile.disorder(profile.scaled(rows)) > profile.usual_disorder).sum()
    )
    if not measured_here and unusual > 0.25 * len(rows) + len(rows) ** 0.5:
        return [
            "Taken together, these rows fit the model poorly. Check which column belongs to which prototype."
        ]
    return []
