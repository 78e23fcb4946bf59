"""What makes a sample of abundances implausible.

A targeted assay has NaN for the taxa that it did not measure. Nothing is inferred from
those.
"""

from dataclasses import dataclass
from typing import Annotated, Self, cast

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.errors import LONGEST_LINEAGE, quoted
from protolvq.kinds.abundances.counts import as_shares
from protolvq.kinds.abundances.taxa import detection_floor
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.measures.table import TableSpace
from protolvq.stored import Array, Bounded, Positive, Share

# With fewer training samples, nothing is inferred from what all of them had in common.
_ENOUGH_SAMPLES = 20
# Stands in for 0 under a logarithm.
_TINY = 1e-300

# A sample may hold this many times fewer or more taxa than any training sample.
_RICHNESS_FACTOR = 3
# The lowest plausible familiarity and unevenness, as shares of the lowest in training.
_FAMILIARITY_SHARE = 0.75
_UNEVENNESS_SHARE = 0.65
# The quantile that counts as the lowest unevenness in training.
_LOW_QUANTILE = 0.02
# Unevenness is measured among so many of a sample's most abundant taxa.
_LEADING_TAXA = 20

# At most so many taxa are watched for their absence.
_MOST_WATCHED = 200
# In log odds. Less than this changes only a label that was doubtful anyway.
_TELLING_CHANGE = 1.0

# The other taxa may hold this part of what they held at least in training.
_REST_SHARE = 0.25
# Shares add up to 1 only within this.
_ROUNDING = 1e-9
# Where more training samples than this held no other taxon, that is no sign of a fault.
_MOST_WITHOUT_REST = 0.05
# It is one again where whole samples would all lack them only with this probability.
_BY_CHANCE = 0.001

_ONLY_MARKERS = (
    "It holds almost nothing but the taxa that the model compares, so their shares are "
    "too large. Send all of the sample's taxa, or the total of all of them in totals "
    "or total_column."
)
_DILUTED = (
    "It would get another label without the taxa that the model does not know. Check "
    "that it went through the same pipeline and reference as the training samples."
)
_RARE_TAXA = (
    "Its taxa were rare in training. It may be from another site, or its counts in "
    "another order."
)
_TOO_EVEN = (
    "Its taxa are far more even than in training. Send counts or shares, not "
    "logarithms, roots or flags."
)


def _unknown_share(shares: Floats) -> Floats:
    """Give each sample's share of unknown taxa, or 0 where it is not all measured."""
    return np.asarray(np.nan_to_num(1 - shares.sum(axis=1)))


def _richness(shares: Floats, floor: float) -> Ints:
    """Count each sample's taxa, but for those below half of the detection floor."""
    return np.asarray((shares > floor / 2).sum(axis=1))


def _familiarity(shares: Floats, prevalence: Floats) -> Floats:
    """Give the mean prevalence of each sample's taxa.

    The roots of their shares weigh them, so that one bloom does not decide.
    """
    roots = np.sqrt(shares)
    return np.asarray((roots * prevalence).sum(axis=1) / roots.sum(axis=1))


def _unevenness(shares: Floats) -> Floats:
    """Give the spread of the logarithms of each sample's largest shares.

    A sample's depth hardly changes that.
    """
    leading = np.sort(shares, axis=1)[:, -_LEADING_TAXA:]
    logs = np.log(np.maximum(leading, _TINY))
    return np.asarray(logs.std(axis=1, where=leading > 0))


@dataclass(frozen=True, eq=False)
class CommunityCheck(Check, tag="community"):
    """Finds samples whose taxa are far fewer, more, rarer or more even than usual.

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
        The lowest unevenness of a plausible sample. Logarithms and flags of presence
        lie far below it.
    """

    floor: Positive
    richness: tuple[Bounded, Bounded]
    prevalence: Annotated[Floats, Array("taxa", 0, 1)]
    least_familiar: Share
    least_uneven: Bounded

    @classmethod
    def fit(cls, shares: Floats) -> Self:
        """Learn the limits from training samples."""
        n_samples, n_taxa = shares.shape
        floor = detection_floor(shares)
        prevalence = (shares > 0).mean(axis=0)
        if n_samples < _ENOUGH_SAMPLES:
            any_richness = (0.0, float(n_taxa))
            return cls(
                floor, any_richness, prevalence, least_familiar=0.0, least_uneven=0.0
            )

        richness = _richness(shares, floor)
        fewest = float(richness.min() / _RICHNESS_FACTOR)
        most = float(richness.max() * _RICHNESS_FACTOR)

        # Each training sample is left out of the prevalence of its own taxa, as a new
        # one is.
        familiarity = float(_familiarity(shares, prevalence).min()) - 1 / n_samples
        least_familiar = _FAMILIARITY_SHARE * max(familiarity, 0)

        least_uneven = 0.0
        # Among a few taxa, nearly equal shares are common.
        if np.median(richness) >= _LEADING_TAXA / 2:
            unevenness = np.quantile(_unevenness(shares), _LOW_QUANTILE, method="lower")
            least_uneven = _UNEVENNESS_SHARE * float(unevenness)
        return cls(floor, (fewest, most), prevalence, least_familiar, least_uneven)

    def flags(self, objects: Measured) -> Flags:
        """Judge the samples whose whole community was measured."""
        whole = np.flatnonzero(~np.isnan(objects.values).any(axis=1))
        reasons = self._reasons(as_shares(objects.values[whole]))
        return Flags({int(whole[row]): reason for row, reason in reasons.items()})

    def _reasons(self, shares: Floats) -> dict[int, str]:
        """Give each implausible sample a reason. A later one replaces an earlier."""
        reasons = {}

        is_unfamiliar = _familiarity(shares, self.prevalence) < self.least_familiar
        for row in np.flatnonzero(is_unfamiliar).tolist():
            reasons[row] = _RARE_TAXA

        is_too_even = _unevenness(shares) < self.least_uneven
        for row in np.flatnonzero(is_too_even).tolist():
            reasons[row] = _TOO_EVEN

        fewest, most = self.richness
        richness = _richness(shares, self.floor)
        for row in np.flatnonzero((richness < fewest) | (richness > most)).tolist():
            direction = "fewer" if richness[row] < fewest else "more"
            reasons[row] = (
                f"It holds {richness[row]} of the model's taxa, far {direction} than "
                "any training sample. It may be too shallow, a control, or processed "
                "in another way."
            )
        return reasons


@dataclass(frozen=True, eq=False)
class RestCheck(Check, tag="rest"):
    """Finds samples that were cut down to the taxa that a panel compares.

    A share is of the whole sample, so leaving out the rest inflates every marker.

    Attributes
    ----------
    taxa : ndarray
        The columns of the compared taxa.
    least_rest : float
        The smallest plausible share of all other taxa together.
    without_rest : float
        The share of whole samples that hold no other taxon.
    """

    taxa: Annotated[Ints, Array("compared", 0, 1e9, np.int64)]
    least_rest: Share
    without_rest: Share

    @classmethod
    def fit(cls, shares: Floats, taxa: Ints) -> Self:
        """Learn from training samples how much the other taxa hold."""
        rest = 1 - shares[:, taxa].sum(axis=1)
        has_none = rest < _ROUNDING
        # One more than was seen, since no finite cohort proves that there are none.
        without_rest = float((has_none.sum() + 1) / (len(rest) + 1))
        if has_none.mean() > _MOST_WITHOUT_REST:
            return cls(taxa, least_rest=0.0, without_rest=without_rest)
        low_rest = float(np.quantile(rest, _LOW_QUANTILE, method="lower"))
        return cls(taxa, max(_REST_SHARE * low_rest, _ROUNDING), without_rest)

    def flags(self, objects: Measured) -> Flags:
        compared = np.nansum(objects.values[:, self.taxa], axis=1)
        rest = np.maximum(1 - compared, 0)
        is_cut_down = rest < self.least_rest
        if (rest < _ROUNDING).all() and self.without_rest ** len(rest) < _BY_CHANCE:
            is_cut_down[:] = True
        rows = np.flatnonzero(is_cut_down).tolist()
        return Flags(dict.fromkeys(rows, _ONLY_MARKERS))


@dataclass(frozen=True, eq=False)
class DilutionCheck(Check, tag="dilution"):
    """Finds samples whose label rests on how much of them is unknown to the model.

    Rows that training lacked, such as unassigned reads, shrink every share of a panel.

    Attributes
    ----------
    most_unknown : float
        The share of unknown taxa that is ordinary.
    """

    most_unknown: Bounded

    def flags(self, objects: Measured) -> Flags:
        unknown = _unknown_share(objects.values)
        suspects = np.flatnonzero(unknown > self.most_unknown)
        if not len(suspects):
            return Flags({})
        diluted = objects.values[suspects]
        labels = objects.respond(diluted).argmax(axis=1)
        undiluted_labels = objects.respond(as_shares(diluted)).argmax(axis=1)
        turned = suspects[labels != undiluted_labels]
        return Flags(dict.fromkeys(turned.tolist(), _DILUTED))


@dataclass(frozen=True, eq=False)
class AbsenceCheck(Check, tag="absence"):
    """Finds samples whose label rests on a taxon that may only seem to be absent.

    It may have been renamed or dropped. That is suspected where the sample holds more
    of unknown taxa than new samples usually do, and of a taxon that no training sample
    lacked. The taxon is then put back, to see whether the label changes.

    Attributes
    ----------
    taxa : ndarray
        The columns that the model relies on most.
    usual : ndarray
        For each of those, its median share if every training sample held it, else 0.
    highest : ndarray
        For each of those, its highest share.
    most_unknown : float
        The share of unknown taxa that is ordinary.
    """

    taxa: Annotated[Ints, Array("watched", 0, 1e9, np.int64)]
    usual: Annotated[Floats, Array("watched", 0, 1)]
    highest: Annotated[Floats, Array("watched", 0, 1)]
    most_unknown: Bounded

    @classmethod
    def fit(cls, shares: Floats, reliance: Floats | None) -> Self:
        """Learn from training samples, and how much the model relies on each taxon."""
        if reliance is None:
            # A standard metric relies on the taxa that vary most.
            reliance = shares.std(axis=0)
        n_watched = np.clip(np.count_nonzero(reliance), 1, _MOST_WATCHED)
        taxa = np.argsort(-reliance, kind="stable")[:n_watched]

        # What only one sample holds would be unknown, had that sample been new.
        is_singleton = (shares > 0).sum(axis=0) == 1
        unknown = shares[:, is_singleton].sum(axis=1)
        high_unknown = float(np.quantile(unknown, 0.95))
        most_unknown = 2 * high_unknown + 2 * detection_floor(shares)

        watched = shares[:, taxa]
        is_core = watched.all(axis=0) & (len(shares) >= _ENOUGH_SAMPLES)
        usual = np.where(is_core, np.median(watched, axis=0), 0)
        highest = watched.max(axis=0)
        return cls(taxa, usual, highest, most_unknown)

    def flags(self, objects: Measured) -> Flags:
        """Name the absent taxon on which a sample's label rests most."""
        shares = objects.values
        restored = self._restored_shares(shares)
        reasons = {}
        for row in np.flatnonzero(restored.any(axis=1)).tolist():
            taxon = self._deciding_taxon(objects, shares[row], restored[row])
            if taxon is None:
                continue
            name = cast(TableSpace, objects.space).encoding.names[taxon]
            reasons[row] = (
                "Its label rests on the absence of "
                f"{quoted(name, LONGEST_LINEAGE)}, which may "
                "only have been renamed or left out. Name the taxa as in training."
            )
        return Flags(reasons)

    def _restored_shares(self, shares: Floats) -> Floats:
        """Give samples x watched taxa: the share that an absent one may really have."""
        unknown = _unknown_share(shares)[:, None]
        is_suspect = unknown > self.most_unknown
        if_renamed = np.where(is_suspect, np.minimum(unknown, self.highest), 0)
        is_absent = shares[:, self.taxa] == 0
        return np.where(is_absent, np.maximum(if_renamed, self.usual), 0)

    def _deciding_taxon(
        self, objects: Measured, sample: Floats, restored: Floats
    ) -> int | None:
        """Put absent taxa back, and give the one that tells most if the label turns."""
        tried = np.flatnonzero(restored)
        columns = self.taxa[tried]
        # The first variant is the sample itself. The next ones each have one taxon
        # back, and the last has back all taxa that are never absent.
        variants = np.tile(sample, (len(tried) + 2, 1))
        variants[1 + np.arange(len(tried)), columns] = restored[tried]
        variants[-1, columns] = self.usual[tried]

        # The log odds of the sample's own label against the best other one.
        logs = np.log(np.maximum(objects.respond(variants), _TINY))
        label = logs[0].argmax()
        best_other = np.delete(logs, label, axis=1).max(axis=1)
        leads = logs[:, label] - best_other

        if leads.min() < min(0, leads[0] - _TELLING_CHANGE):
            return int(columns[leads[1:-1].argmin()])
        return None
