"""What makes a sample of abundances implausible."""

from dataclasses import dataclass
from typing import Annotated, Self, cast

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.errors import quoted
from protolvq.kinds.abundances.counts import as_shares
from protolvq.kinds.abundances.taxa import detection_floor
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.measures.table import TableSpace
from protolvq.stored import Array, Bounded, Positive, Share

_ENOUGH_SAMPLES = 20


_LEADING_TAXA = 20


def _richness(shares: Floats, floor: float) -> Ints:
    return np.asarray((shares > floor / 2).sum(axis=1))


def _familiarity(shares: Floats, prevalence: Floats) -> Floats:
    """Give the mean prevalence of each sample's taxa. Roots of shares weigh them, so that one bloom does not decide."""
    roots = np.sqrt(shares)
    return np.asarray((roots * prevalence).sum(axis=1) / roots.sum(axis=1))


def _unevenness(shares: Floats) -> Floats:
    """Give the spread of the logarithms of each sample's largest shares, which its depth hardly changes."""
    leading = np.sort(shares, axis=1)[:, -_LEADING_TAXA:]
    return np.asarray(
        np.log(np.maximum(leading, 1e-300)).std(axis=1, where=leading > 0)
    )


_MOST_WATCHED = 200
# In log odds. Less than this changes only a label that was doubtful anyway.
_TELLING_CHANGE = 1.0


@dataclass(frozen=True, eq=False)
class CommunityCheck(Check, tag="community"):
    """Finds samples with far fewer, far more, far rarer or far more even taxa than in training.

    Attributes
    ----------
    floor : float
        The smallest share that a typical training sample shows.
    richness : tuple of float
        The fewest and most taxa that a plausible sample holds.
    prevalence : ndarray
        For every taxon, the share of training samples that hold it.
    least_familiar : float
        The lowest mean prevalence of a plausible sample's taxa.
    least_uneven : float
        The lowest unevenness of a plausible sample. Logarithms and flags of presence lie far below it.
    """

    floor: Positive
    richness: tuple[Bounded, Bounded]
    prevalence: Annotated[Floats, Array("taxa", 0, 1)]
    least_familiar: Share
    least_uneven: Bounded

    @classmethod
    def fit(cls, shares: Floats) -> Self:
        """Learn the limits from training samples."""
        floor, prevalence = detection_floor(shares), (shares > 0).mean(axis=0)
        if len(shares) < _ENOUGH_SAMPLES:
            return cls(floor, (0.0, float(shares.shape[1])), prevalence, 0.0, 0.0)
        found = _richness(shares, floor)
        # Each training sample is left out of the prevalence of its own taxa, as a new one is.
        least = 0.75 * max(
            float(_familiarity(shares, prevalence).min()) - 1 / len(shares), 0
        )
        # Among a few taxa, nearly equal shares are common.
        is_telling = np.median(found) >= _LEADING_TAXA / 2
        uneven = (
            0.65 * float(np.quantile(_unevenness(shares), 0.02, method="lower"))
            if is_telling
            else 0.0
        )
        return cls(
            floor,
            (float(found.min() / 3), float(found.max() * 3)),
            prevalence,
            least,
            uneven,
        )

    def flags(self, objects: Measured) -> Flags:
        shares, (fewest, most) = as_shares(objects.values), self.richness
        unfamiliar = np.flatnonzero(
            _familiarity(shares, self.prevalence) < self.least_familiar
        ).tolist()
        rare = "Its taxa were rare in training. It may be from another site, or its counts in another order."
        too_even = np.flatnonzero(_unevenness(shares) < self.least_uneven).tolist()
        found = _richness(shares, self.floor)
        even = "Its taxa are far more even than in training. Send counts or shares, not logarithms, roots or flags."
        by_richness = {
            row: f"It holds {found[row]} of the model's taxa, far {'fewer' if found[row] < fewest else 'more'} than "
            "any training sample. It may be too shallow, a control, or processed in another way."
            for row in np.flatnonzero((found < fewest) | (found > most)).tolist()
        }
        return Flags(
            dict.fromkeys(unfamiliar, rare)
            | dict.fromkeys(too_even, even)
            | by_richness
        )


@dataclass(frozen=True, eq=False)
class AbsenceCheck(Check, tag="absence"):
    """Finds samples whose label rests on a taxon being absent, where it may only have been renamed or dropped.

    That is suspected where the sample holds more of unknown taxa than new samples usually do, and of a taxon that no
    training sample lacked. The taxon is then put back, to see whether the label changes.

    Attributes
    ----------
    taxa : ndarray
        The columns that the model relies on most.
    usual, highest : ndarray
        For each of those, its median share if every training sample held it and else 0; and its highest share.
    most_unknown : float
        The share of unknown taxa that is ordinary.
    """

    taxa: Annotated[Ints, Array("watched", 0, 1e9, np.int64)]
    usual: Annotated[Floats, Array("watched", 0, 1)]
    highest: Annotated[Floats, Array("watched", 0, 1)]
    most_unknown: Bounded

    @classmethod
    def fit(cls, shares: Floats, reliance: Floats | None) -> Self:
        """Learn from training samples. A standard metric relies on the taxa that vary most."""
        reliance = shares.std(axis=0) if reliance is None else reliance
        taxa = np.argsort(-reliance, kind="stable")[
            : np.clip(np.count_nonzero(reliance), 1, _MOST_WATCHED)
        ]
        # What only one sample holds would be unknown, had that sample been new.
        novel = shares[:, (shares > 0).sum(axis=0) == 1].sum(axis=1)
        watched, most_unknown = (
            shares[:, taxa],
            2 * float(np.quantile(novel, 0.95)) + 2 * detection_floor(shares),
        )
        is_core = watched.all(axis=0) & (len(shares) >= _ENOUGH_SAMPLES)
        return cls(
            taxa,
            np.where(is_core, np.median(watched, axis=0), 0),
            watched.max(axis=0),
            most_unknown,
        )

    def flags(self, objects: Measured) -> Flags:
        shares, reasons = objects.values, {}
        unknown = 1 - shares.sum(axis=1, keepdims=True)
        renamed = np.where(
            unknown > self.most_unknown, np.minimum(unknown, self.highest), 0
        )
        restored = np.where(
            shares[:, self.taxa] == 0, np.maximum(renamed, self.usual), 0
        )
        for row in np.flatnonzero(restored.any(axis=1)).tolist():
            tried = np.flatnonzero(restored[row])
            # The first variant is the sample itself, and the last has back all taxa that are never absent.
            variants = np.tile(shares[row], (len(tried) + 2, 1))
            variants[1 + np.arange(len(tried)), self.taxa[tried]] = restored[row, tried]
            variants[-1, self.taxa[tried]] = self.usual[tried]
            logs = np.log(np.maximum(objects.respond(variants), 1e-300))
            leads = logs[:, logs[0].argmax()] - np.delete(
                logs, logs[0].argmax(), axis=1
            ).max(axis=1)
            if leads.min() < min(0, leads[0] - _TELLING_CHANGE):
                name = cast(TableSpace, objects.space).encoding.names[
                    self.taxa[tried[leads[1:-1].argmin()]]
                ]
                reasons[row] = (
                    f"Its label rests on the absence of {quoted(name, 300)}, which may only have been renamed or left "
                    "out. Name the taxa as in training."
                )
        return Flags(reasons)
