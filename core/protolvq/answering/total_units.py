"""Finds totals that are in another unit than their samples' values.

Such a total moves all of a sample's shares by one factor. That shows against the
markers' quantiles, which the model keeps for drift.
"""

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.model.bundle import Bundle

# Among n detected taxa, a shift counts beyond _LEAST + _BY_CHANCE / sqrt(n) powers of
# ten. The first allows for another population, and the second for a bloom.
_LEAST = 1.0
_BY_CHANCE = 3.0
# Three quarters of the detected taxa must lie that far out, since a sensitive assay
# also finds traces that sequencing missed.
_QUARTILES = (0.25, 0.75)
# The cuts of a taxon that was always 0 lie below this.
_SMALLEST_SHARE = 1e-20

_REASON = (
    "Its shares are far {} than in training. Check that its total is in the units of "
    "its values."
)


def unit_reasons(shares: Floats, bundle: Bundle) -> dict[int, str]:
    """Give a reason to each sample of a targeted assay whose shares are all far off.

    Several samples together show a smaller factor than one does alone.
    """
    rows = np.flatnonzero(np.isnan(shares).any(axis=1))
    reference = bundle.evidence.reference
    if reference is None or not len(rows):
        return {}
    table = bundle.model.input_space.marker_table(shares[rows])[:, reference.columns]
    usual = [_usual_share(cuts) for cuts in reference.cuts[: len(reference.columns)]]
    shifts = np.log10(np.where(table > 0, table, np.nan) / usual)

    of_all = _reason(shifts)
    reasons = {}
    for row, own_shifts in zip(rows.tolist(), shifts, strict=True):
        reason = of_all or _reason(own_shifts)
        if reason:
            reasons[row] = reason
    return reasons


def _usual_share(cuts: Floats) -> float:
    """Give about the median share of a taxon, among the samples that hold it."""
    positive = np.unique(cuts[cuts > _SMALLEST_SHARE])
    return float(np.median(positive)) if len(positive) else np.nan


def _reason(shifts: Floats) -> str | None:
    """Judge the logarithms of share / usual share, with NaN for what is not known."""
    known = shifts[~np.isnan(shifts)]
    if not len(known):
        return None
    limit = _LEAST + _BY_CHANCE / np.sqrt(len(known))
    if np.abs(known).max() <= limit:
        # That spares nearly every sample the quantiles, which are slow.
        return None
    lower, upper = np.quantile(known, _QUARTILES)
    if upper < -limit:
        return _REASON.format("smaller")
    if lower > limit:
        return _REASON.format("larger")
    return None
