"""Counts or shares of taxa, at any depth."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import JsonValue

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.ids import near_match_hint
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Wanted, in_wanted_order
from protolvq.dataset.stored import Document
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, listing
from protolvq.kinds.abundances.counts import KIND, added_up, check_counts
from protolvq.kinds.abundances.lineages import ancestors, counted_once
from protolvq.kinds.abundances.taxa import Taxa
from protolvq.measures.description import Admitted
from protolvq.measures.space import ModelNames
from protolvq.measures.tabular.cohort import TableCohort
from protolvq.measures.tabular.measure import Measure
from protolvq.measures.tabular.space import TableSpace, read_prototypes

# MetaPhlAn's estimate of what it could not place. Whether it is there depends on the version and a flag.
_NO_TAXA = ("UNKNOWN", "UNCLASSIFIED")
_MUCH_UNKNOWN = 0.2
_MOSTLY_UNKNOWN = 0.5


def as_shares(counts: Floats) -> Floats:
    counts = np.ascontiguousarray(counts, np.float64)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _plain_spelling(taxon: str) -> str:
    """Tools differ in case, in spaces between ranks, and in underscores for the spaces within a name."""
    return ";".join(rank.strip().replace(" ", "_") for rank in re.split("[;|]", taxon.casefold()))


def tidied(objects: Dataset, names: list[str]) -> tuple[Floats, list[str], list[str]]:
    """Give a checked table in which every read counts once, its taxa, and notes on what was changed."""
    values: Floats = np.asarray(objects.values, np.float64)
    notes = []
    check_counts(values, objects.ids, names)
    taxa = [name for name in dict.fromkeys(names) if name not in _NO_TAXA]
    if unplaced := [name for name in names if name in _NO_TAXA]:
        notes.append(f"{listing(unplaced)}, which is no taxon")
    if repeats := len(names) - len(unplaced) - len(taxa):
        notes.append(f"{repeats} repeated names of taxa, whose counts were added up")
    if taxa != names:
        place = {name: position for position, name in enumerate(taxa)}
        values = added_up(values, np.array([place.get(name, -1) for name in names]), len(taxa) or 1)
        check_counts(values, objects.ids, taxa)
    once, is_nested = counted_once(values, taxa)
    if is_nested.any():
        kept = np.flatnonzero(once.any(axis=0) | ~values.any(axis=0))
        notes.append(f"{len(taxa) - len(kept)} higher ranks, which only add up the taxa below them")
        once, taxa = once[:, kept], [taxa[j] for j in kept]
    return once, taxa, notes


@dataclass(frozen=True, eq=False)
class AbundanceSpace(TableSpace[Taxa]):
    """Rows are shares of the taxa that the training table listed."""

    kind = KIND
    learned_from = "the logarithms of the taxa's shares"

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        """The taxa that no other could be mistaken for."""
        counts = Counter(map(_plain_spelling, self.names))
        return {plain: name for name in self.names if counts[plain := _plain_spelling(name)] == 1}

    def _as_trained(self, taxon: str) -> str:
        return taxon if taxon in self._places else self._by_spelling.get(_plain_spelling(taxon), taxon)

    @cached_property
    def _clades(self) -> set[str]:
        return {clade for name in self.names for clade in ancestors(name)}

    def _place(self, taxon: str) -> int:
        """Find a taxon among the model's, or give -1. A strain counts as its species where the model stops there."""
        if (place := self._places.get(taxon)) is not None:
            return place
        clade = next((each for each in ancestors(taxon) if each in self._places), None)
        return -1 if clade is None or clade in self._clades else self._places[clade]

    def _known(self, objects: Dataset, names: ModelNames) -> tuple[Floats, Floats]:
        """Give the counts of the model's taxa, and the share of each sample that belongs to other taxa."""
        if objects.columns is None:
            counts = in_wanted_order(objects, Wanted(self.names, f"the taxa of {names.ref}"))
            check_counts(counts, objects.ids, self.names)
            return counts, np.zeros(len(counts))
        values, taxa, _ = tidied(objects, objects.columns)
        counts = added_up(values, np.array([self._place(self._as_trained(taxon)) for taxon in taxa]), len(self.names))
        if (foreign := ~counts.any(axis=1)).any():
            row = int(foreign.argmax())
            own = [taxa[j] for j in np.flatnonzero(values[row])]
            raise InvalidInputError(
                f"{KIND}: sample {name_of(objects.ids, row)} holds none of the taxa of {names.ref}. It has "
                f"{listing(own, 3)}, and the model has {listing(self.names, 3)}."
                + (near_match_hint(own, self.names) or " Name taxa as in training, with the same reference and rank.")
            )
        return counts, 1 - counts.sum(axis=1) / values.sum(axis=1)

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        counts, unknown = self._known(objects, names)
        shares = as_shares(counts)
        doubts = self.method.encoding.doubts(shares) | {
            row: f"{unknown[row]:.0%} of it belongs to taxa that the model does not know."
            for row in np.flatnonzero(unknown > _MOSTLY_UNKNOWN).tolist()
        }
        warnings = []
        if (affected := unknown > _MUCH_UNKNOWN).any():
            warnings.append(
                f"In {affected.sum()} of {len(shares)} samples, up to {unknown.max():.0%} of the abundance belongs to "
                f"taxa that are unknown to the model, and was left out; most in sample number {unknown.argmax() + 1}. "
                "Check that the samples went through the same pipeline and reference as in training."
            )
        return Admitted(shares, doubts, warnings)

    def objects(self) -> list[JsonValue]:
        return [{self.names[j]: float(row[j]) for j in np.flatnonzero(row)} for row in self.rows]

    @classmethod
    def read(cls, source: Document, n_prototypes: int, features: list[str] | None) -> Self:
        names = features or []
        method = Measure.read(source, Taxa.read(source["encoding"], len(names)), cls.kind)
        rows, classes = read_prototypes(source, n_prototypes, method)
        stored.require(rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1), "the prototypes' shares")
        return cls(names, method, rows, classes)


@dataclass(frozen=True, eq=False)
class AbundanceCohort(TableCohort[Taxa]):
    """`values` are shares."""

    kind = KIND

    def encoding(self) -> Taxa:
        return Taxa.fit(self.values[self.rows])

    def make_space(self, method: Measure[Taxa], rows: Floats, classes: Ints) -> AbundanceSpace:
        return AbundanceSpace(self.names, method, rows, classes)
