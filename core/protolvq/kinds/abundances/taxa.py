"""Shares of taxa as features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.stored import Document
from protolvq.measures.metrics import Metric
from protolvq.measures.tabular.measure import Encoding
from protolvq.measures.tabular.plan import Plan, TreeStyle

_LOWEST_FLOOR = 1e-6
_MOST_TAXA = 5000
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
    return np.asarray(np.log(np.maximum(leading, 1e-300)).std(axis=1, where=leading > 0))


@dataclass(frozen=True, eq=False)
class Taxa(Encoding):
    """Standardised logarithms of the shares of all but the rarest taxa.

    Attributes
    ----------
    floor : float
        The smallest share that a typical training sample shows. It is added before the logarithm, and is the same
        for every sample, so that counts and shares give the same answer.
    richness : tuple of float
        The fewest and most taxa that a plausible sample holds.
    prevalence : ndarray
        For every taxon, the share of training samples that hold it.
    least_familiar : float
        The lowest mean prevalence of a plausible sample's taxa.
    least_uneven : float
        The lowest unevenness of a plausible sample. Logarithms and flags of presence lie far below it.
    """

    count: int
    sources: Ints
    floor: float
    center: Floats
    scale: Floats
    richness: tuple[float, float]
    prevalence: Floats
    least_familiar: float
    least_uneven: float

    @classmethod
    def fit(cls, shares: Floats) -> Self:
        """Learn the encoding from training samples."""
        present = shares > 0
        floor = max(float(np.median(shares.min(axis=1, where=present, initial=1))), _LOWEST_FLOOR)
        samples = present.sum(axis=0)
        commonest = np.argsort(-samples, kind="stable")[:_MOST_TAXA]
        sources = np.sort(commonest[samples[commonest] >= min(np.clip(len(shares) / 20, 2, 5), samples.max())])
        logs = np.log(shares[:, sources] + floor)
        spread = logs.std(axis=0)
        # Without the second term, a taxon that is hardly ever seen would be scaled up to matter as much as any.
        scale = np.maximum(spread + np.median(spread) / 4, 1e-6)
        found = _richness(shares, floor)
        richness, prevalence, least = (0.0, float(shares.shape[1])), samples / len(shares), 0.0
        if len(shares) >= _ENOUGH_SAMPLES:
            richness = float(found.min() / 3), float(found.max() * 3)
            # Each training sample is left out of the prevalence of its own taxa, as a new one is.
            least = 0.75 * max(float(_familiarity(shares, prevalence).min()) - 1 / len(shares), 0)
        # Among a few taxa, nearly equal shares are common.
        is_telling = len(shares) >= _ENOUGH_SAMPLES and np.median(found) >= _LEADING_TAXA / 2
        uneven = 0.65 * float(np.quantile(_unevenness(shares), 0.02, method="lower")) if is_telling else 0.0
        return cls(shares.shape[1], sources, floor, logs.mean(axis=0), scale, richness, prevalence, least, uneven)

    @property
    def width(self) -> int:
        return self.count

    @property
    def plan(self) -> Plan:
        freedom = 3 / len(self.sources)
        return Plan((TreeStyle(), TreeStyle(tried_share=0.15, random_cuts=True)), (freedom,))

    def features(self, rows: Floats) -> Floats:
        return np.asarray((np.log(rows.take(self.sources, axis=1) + self.floor) - self.center) / self.scale)

    def plain(self, rows: Floats, metric: Metric) -> Floats:
        """Zeros have no logarithm, so for Aitchison's distance they become half of the floor."""
        return np.where(rows > 0, rows, self.floor / 2) if metric == "aitchison" else rows

    def doubts(self, shares: Floats) -> dict[int, str]:
        """Tell, by row, which samples hold far fewer, far more, far rarer or far more even taxa than in training."""
        found, (fewest, most) = _richness(shares, self.floor), self.richness
        unfamiliar = np.flatnonzero(_familiarity(shares, self.prevalence) < self.least_familiar).tolist()
        rare = "Its taxa were rare in training. It may be from another site, or its counts in another order."
        too_even = np.flatnonzero(_unevenness(shares) < self.least_uneven).tolist()
        even = "Its taxa are far more even than in training. Send counts or shares, not logarithms, roots or flags."
        doubts = dict.fromkeys(unfamiliar, rare) | dict.fromkeys(too_even, even)
        return doubts | {
            row: f"It holds {found[row]} of the model's taxa, far {'fewer' if found[row] < fewest else 'more'} than "
            "any training sample. It may be too shallow, a control, or processed in another way."
            for row in np.flatnonzero((found < fewest) | (found > most)).tolist()
        }

    def write(self) -> Document:
        return {
            "sources": self.sources,
            "floor": self.floor,
            "center": self.center,
            "scale": self.scale,
            "richness": list(self.richness),
            "prevalence": self.prevalence,
            "least_familiar": self.least_familiar,
            "least_uneven": self.least_uneven,
        }

    @classmethod
    def read(cls, source: Document, count: int) -> Self:
        """Check and open the stored form."""
        sources = stored.integers(source, "sources", (None,), 0, count - 1)
        stored.require(len(sources) <= count, "sources")
        fewest, most = stored.floats(source, "richness", (2,), 0).tolist()
        return cls(
            count,
            sources,
            stored.number(source, "floor", _LOWEST_FLOOR, 1),
            stored.floats(source, "center", sources.shape, -100, 100),
            stored.floats(source, "scale", sources.shape, 1e-6, 100),
            (fewest, most),
            stored.floats(source, "prevalence", (count,), 0, 1),
            stored.number(source, "least_familiar", 0, 1),
            stored.number(source, "least_uneven", 0),
        )
