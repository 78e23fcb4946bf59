"""Samples as shares of the taxa that the training table listed."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.ids import near_match_hint
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Wanted, in_wanted_order
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, listing
from protolvq.kinds.abundances.counts import (
    KIND,
    added_up,
    as_shares,
    check_counts,
    tidied,
)
from protolvq.kinds.abundances.lineages import ancestors
from protolvq.measures.description import Admitted
from protolvq.measures.encoding import Encoding
from protolvq.measures.markers import NUMBER
from protolvq.measures.metrics import Metric
from protolvq.measures.space import ModelNames
from protolvq.stored import Array, require

_MUCH_UNKNOWN = 0.2
_MOSTLY_UNKNOWN = 0.5
_LOWEST_FLOOR = 1e-6
_MOST_CANDIDATES = 5000
_RANK = re.compile(r"^\s*([a-z]|d_\d+)__")
_SAYS_NOTHING = re.compile(
    r"|(uncultured|unclassified|unidentified|unknown|other|metagenome|ambiguous|incertae).*|na|sp"
)


def _plain_spelling(taxon: str) -> str:
    """Tools differ in case, in spaces between ranks, and in underscores for the spaces within a name."""
    return ";".join(
        rank.strip().replace(" ", "_") for rank in re.split("[;|]", taxon.casefold())
    )


def _ranks(taxon: str) -> list[str]:
    return [
        re.sub(r"[\W_]", "", _RANK.sub("", rank))
        for rank in re.split("[;|]", taxon.casefold())
    ]


def _lineage(taxon: str) -> str:
    return ";".join(_ranks(taxon)).rstrip(";")


def _letters(taxon: str) -> str:
    """R turns every space and sign in a column's name into a dot."""
    return re.sub(r"(?<![a-z0-9])[a-z]__|[\W_]", "", taxon.casefold())


def _own_name(taxon: str) -> str:
    """The lowest rank that says anything, and all below it. References rename and regroup the ranks above."""
    ranks = _lineage(taxon).split(";")
    start = max(
        (i for i, rank in enumerate(ranks) if not _SAYS_NOTHING.fullmatch(rank)),
        default=0,
    )
    # An epithet such as "coli" is a name only beside its genus.
    is_epithet = start > 0 and re.fullmatch(
        r"\s*(s__)?[a-z]+\s*", re.split("[;|]", taxon)[start]
    )
    return "".join(ranks[start - bool(is_epithet) :])


def detection_floor(shares: Floats) -> float:
    """Give the smallest share that a typical sample shows."""
    return max(
        float(np.median(shares.min(axis=1, where=shares > 0, initial=1))), _LOWEST_FLOOR
    )


@dataclass(frozen=True, eq=False)
class Taxa(Encoding, tag="taxa"):
    """A row holds shares of the whole sample, so it adds up to less than 1 where some taxa are unknown.

    Attributes
    ----------
    picked : ndarray or None
        The only taxa that may be compared, where the request named some. The others count towards the total.
    follows_renaming : bool
        Whether a taxon is still found when its punctuation or its higher ranks have changed.
    """

    picked: Annotated[Ints, Array("_", below="features")] | None = None
    follows_renaming: bool = True

    kind = KIND

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _spellings(self) -> list[tuple[Callable[[str], str], dict[str, str]]]:
        """From the strictest way of matching to the loosest, the taxa that no other could be mistaken for."""
        found: list[tuple[Callable[[str], str], dict[str, str]]] = []
        for spell in (
            (_plain_spelling, _letters, _own_name)
            if self.follows_renaming
            else (_plain_spelling,)
        ):
            counts = Counter(keys := list(map(spell, self.names)))
            found.append(
                (
                    spell,
                    {
                        key: name
                        for key, name in zip(keys, self.names, strict=True)
                        if counts[key] == 1
                    },
                )
            )
        return found

    @cached_property
    def _clades(self) -> set[str]:
        return {clade for name in self.names for clade in ancestors(name)}

    def _place(self, taxon: str) -> int:
        """Find a taxon among the model's, or give -1. A strain counts as its species where the model stops there."""
        if taxon in self._places:
            return self._places[taxon]
        for spell, known in self._spellings:
            if (name := known.get(spell(taxon))) is not None:
                return self._places[name]
        clade = next((each for each in ancestors(taxon) if each in self._places), None)
        return -1 if clade is None or clade in self._clades else self._places[clade]

    def _shares(self, objects: Dataset, names: ModelNames) -> Floats:
        if objects.columns is None:
            counts = in_wanted_order(
                objects, Wanted(self.names, f"the taxa of {names.ref}")
            )
            check_counts(counts, objects.ids, self.names)
            return as_shares(counts)
        values, taxa, _ = tidied(objects, objects.columns)
        counts = added_up(
            values, np.array([self._place(taxon) for taxon in taxa]), len(self.names)
        )
        if (foreign := ~counts.any(axis=1)).any():
            row = int(foreign.argmax())
            own = [taxa[j] for j in np.flatnonzero(values[row])]
            raise InvalidInputError(
                f"{KIND}: sample {name_of(objects.ids, row)} holds none of the taxa of {names.ref}. It has "
                f"{listing(own, 3)}, and the model has {listing(self.names, 3)}."
                + (
                    near_match_hint(own, self.names)
                    or " Name taxa as in training, with the same reference and rank."
                )
            )
        return np.asarray(
            counts / np.ascontiguousarray(values).sum(axis=1, keepdims=True)
        )

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        shares = self._shares(objects, names)
        unknown, warnings = 1 - shares.sum(axis=1), []
        reasons = {
            row: f"{unknown[row]:.0%} of it belongs to taxa that the model does not know."
            for row in np.flatnonzero(unknown > _MOSTLY_UNKNOWN + 1e-12).tolist()
        }
        if (affected := unknown > _MUCH_UNKNOWN + 1e-12).any():
            warnings.append(
                f"In {affected.sum()} of {len(shares)} samples, up to {unknown.max():.0%} of the abundance belongs to "
                f"taxa that are unknown to the model, and was left out; most in sample number {unknown.argmax() + 1}. "
                "Check that the samples went through the same pipeline and reference as in training."
            )
        return Admitted(shares, reasons, warnings)

    def as_object(self, row: Floats) -> JsonValue:
        return {self.names[j]: float(row[j]) for j in np.flatnonzero(row)}

    def candidates(self, rows: Floats) -> tuple[Ints, Ints]:
        """All but the rarest taxa."""
        samples = (rows > 0).sum(axis=0)
        commonest = np.argsort(-samples, kind="stable")[:_MOST_CANDIDATES]
        common = np.sort(
            commonest[
                samples[commonest] >= min(np.clip(len(rows) / 20, 2, 5), samples.max())
            ]
        )
        columns = common if self.picked is None else self.picked
        return columns, np.full(len(columns), NUMBER)

    @cached_property
    def _lineages(self) -> list[str]:
        return [_lineage(name) + ";" for name in self.names]

    def are_related(self, column: int, other: int) -> bool:
        first, second = self._lineages[column], self._lineages[other]
        return first.startswith(second) or second.startswith(first)

    def fit_units(self, rows: Floats) -> Floats:
        return np.array([detection_floor(rows)])

    def comparable(self, rows: Floats, units: Floats, metric: Metric) -> Floats:
        """Zeros have no logarithm, so for Aitchison's distance they become half of the detection floor."""
        if self.picked is not None:
            is_picked = np.isin(np.arange(len(self.names)), self.picked)
            rows = (
                np.where(rows[:, self.picked].any(axis=1, keepdims=True), rows, 1)
                * is_picked
            )
        return np.where(
            rows > 0, as_shares(rows), units / 2 if metric == "aitchison" else 0
        )

    def verify(self) -> None:
        require(self.names, "names")
