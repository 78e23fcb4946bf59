"""Samples as shares of the taxa that the training table listed."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.ids import near_match_hint
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Wanted, in_wanted_order
from protolvq.dataset.values import name_of
from protolvq.errors import LONGEST_LINEAGE, InvalidInputError, listing
from protolvq.io.layouts.genes import speller
from protolvq.io.layouts.summaries import summaries_among
from protolvq.kinds.abundances.counts import (
    KIND,
    TidyTable,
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

# With a larger share of unknown taxa a sample brings a warning, or is an outlier.
_MUCH_UNKNOWN = 0.2
_MOSTLY_UNKNOWN = 0.5
# So that rounding does not lift a share over one of those.
_ROUNDING = 1e-12
_LOWEST_FLOOR = 1e-6

# A panel chooses among at most so many taxa. One in 20 samples must hold each, which is
# taken as at least 2 and at most 5 samples.
_MOST_CANDIDATES = 5000
_SAMPLES_PER_HOLDER = 20
_HOLDERS_NEEDED = (2, 5)
# A taxon with ten times the reads counts as nearly twice as reliable.
_RELIABILITY_POWER = 0.25

_SEPARATOR = re.compile("[;|]")
_RANK_PREFIX = re.compile(r"^\s*([a-z]|d_\d+)__")
_PUNCTUATION = re.compile(r"[\W_]")
_EPITHET = re.compile(r"\s*(s__)?[a-z]+\s*")
_SAYS_NOTHING = re.compile(
    r"|(uncultured|unclassified|unidentified|unknown|other|metagenome|ambiguous"
    r"|incertae).*|na|sp"
)

_Spelling = Callable[[str], str]
"""Gives the key under which two names of one taxon are equal."""


def _plain_spelling(taxon: str) -> str:
    """Even out case, spaces between ranks, and underscores for spaces within a name.

    Tools differ in those.
    """
    ranks = _SEPARATOR.split(taxon.casefold())
    return ";".join(rank.strip().replace(" ", "_") for rank in ranks)


def _letters(taxon: str) -> str:
    """Keep only letters and digits, without the prefixes of ranks.

    R turns every space and sign in a column's name into a dot.
    """
    return re.sub(r"(?<![a-z0-9])[a-z]__|[\W_]", "", taxon.casefold())


class _Clade(NamedTuple):
    """The columns that have exactly one lineage, and those that lie below it."""

    named: list[int]
    below: list[int]


def _lineage(taxon: str) -> str:
    """Give the ranks without prefixes and punctuation, joined by semicolons."""
    ranks = _SEPARATOR.split(taxon.casefold())
    names = [_PUNCTUATION.sub("", _RANK_PREFIX.sub("", rank)) for rank in ranks]
    return ";".join(names).rstrip(";")


def _own_name(taxon: str) -> str:
    """Give the lowest rank that says anything, and all below it.

    References rename and regroup the ranks above.
    """
    ranks = _lineage(taxon).split(";")
    telling = [i for i, rank in enumerate(ranks) if not _SAYS_NOTHING.fullmatch(rank)]
    start = max(telling, default=0)
    # An epithet such as "coli" is a name only beside its genus.
    if start > 0 and _EPITHET.fullmatch(_SEPARATOR.split(taxon)[start]):
        start -= 1
    return "".join(ranks[start:])


def _unambiguous(names: list[str], spell: _Spelling) -> dict[str, str]:
    """Map each key to its taxon, for the taxa that no other could be mistaken for."""
    keys = [spell(name) for name in names]
    counts = Counter(keys)
    pairs = zip(keys, names, strict=True)
    return {key: name for key, name in pairs if counts[key] == 1}


def detection_floor(shares: Floats) -> float:
    """Give the smallest share that a typical sample shows."""
    smallest = shares.min(axis=1, where=shares > 0, initial=1)
    return max(float(np.median(smallest)), _LOWEST_FLOOR)


def _common_taxa(shares: Floats) -> Ints:
    """Give the columns of the taxa that enough samples hold, in rising order."""
    holders = (shares > 0).sum(axis=0)
    needed = np.clip(len(shares) / _SAMPLES_PER_HOLDER, *_HOLDERS_NEEDED)
    # The commonest taxon always passes.
    needed = min(needed, holders.max())
    commonest = np.argsort(-holders, kind="stable")[:_MOST_CANDIDATES]
    return np.sort(commonest[holders[commonest] >= needed])


class Tally(NamedTuple):
    """New samples, as a model counts them.

    Attributes
    ----------
    counts : ndarray
        Samples x the model's taxa.
    depths : ndarray
        The sum of each sample's values, also of taxa that the model does not know.
    table : TidyTable
        The values under the request's own names.
    """

    counts: Floats
    depths: Floats
    table: TidyTable


def with_unknown_share(shares: Floats, unknown: Floats) -> Admitted:
    """Admit these shares, and say where much of a sample belongs to unknown taxa."""
    reasons = {}
    for row in np.flatnonzero(unknown > _MOSTLY_UNKNOWN + _ROUNDING).tolist():
        reasons[row] = (
            f"{unknown[row]:.0%} of it belongs to taxa that the model does not know."
        )

    warnings = []
    is_affected = unknown > _MUCH_UNKNOWN + _ROUNDING
    if is_affected.any():
        warnings.append(
            f"In {is_affected.sum()} of {len(shares)} samples, up to "
            f"{unknown.max():.0%} of the abundance belongs to taxa that are "
            "unknown to the model, and was left out; most in sample number "
            f"{unknown.argmax() + 1}. Check that the samples went through the same "
            "pipeline and reference as in training."
        )
    return Admitted(shares, reasons, warnings)


@dataclass(frozen=True, eq=False)
class Taxa(Encoding, tag="taxa"):
    """Turns samples into rows of shares, with a column for each of the model's taxa.

    They are shares of the whole sample, so a row adds up to less than 1 where some
    taxa are unknown. In a targeted assay, a taxon that was not measured is NaN.

    Attributes
    ----------
    picked : ndarray or None
        The only taxa that may be compared, where the request named some. The others
        count towards the total.
    follows_renaming : bool
        Whether a taxon is still found when its punctuation or its higher ranks have
        changed.
    ignores_versions : bool
        Whether a gene is always found under another version of its id. Without it,
        that is tried only for a table that names none of the model's taxa otherwise.
        Models without it also count a tool's summaries, such as `__no_feature`.
    """

    picked: Annotated[Ints, Array("_", below="features")] | None = None
    follows_renaming: bool = True
    ignores_versions: bool = False

    kind = KIND

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _spellings(self) -> list[tuple[_Spelling, dict[str, str]]]:
        """The ways of matching names, the strictest first, each with its known keys."""
        spellings: list[_Spelling] = [_plain_spelling]
        if self.follows_renaming:
            spellings += [_letters, _own_name]
        return [(spell, _unambiguous(self.names, spell)) for spell in spellings]

    @cached_property
    def clades(self) -> set[str]:
        """The clades that stand above any of the model's taxa."""
        return {clade for name in self.names for clade in ancestors(name)}

    def _place(self, taxon: str) -> int:
        """Find a taxon among the model's, or give -1."""
        if taxon in self._places:
            return self._places[taxon]
        for spell, known in self._spellings:
            name = known.get(spell(taxon))
            if name is not None:
                return self._places[name]
        # A strain counts as its species, but only where the model stops there.
        for clade in ancestors(taxon):
            if clade in self._places:
                return -1 if clade in self.clades else self._places[clade]
        return -1

    @cached_property
    def _in_own_version(self) -> _Spelling:
        return speller(self.names)

    @cached_property
    def _counts_summaries(self) -> bool:
        """Whether the model's shares are of all reads, also those without a gene."""
        return not self.ignores_versions or bool(summaries_among(self.names))

    def _targets(self, taxa: list[str]) -> Ints:
        """Give the place of each of a table's taxa among the model's, or -1."""
        targets = np.array([self._place(taxon) for taxon in taxa], np.int64)
        is_unknown = targets < 0
        if self.ignores_versions or is_unknown.all():
            for column in np.flatnonzero(is_unknown):
                gene = self._in_own_version(taxa[column])
                targets[column] = self._places.get(gene, -1)
        return targets

    def knows(self, taxon: str) -> bool:
        """Tell whether this is the very name of one of the model's taxa."""
        return taxon in self._places

    def listed(self, objects: Dataset) -> Bools:
        """Give samples x the model's taxa: whether the request has a value, even 0."""
        width = len(self.names)
        if objects.columns is None:
            return np.ones((len(objects.values), width), bool)
        named = objects.listed
        if named is None:
            named = np.ones((1, len(objects.columns)), bool)
        targets = self._targets(objects.columns)
        is_listed = added_up(named.astype(np.float64), targets, width) > 0
        return np.broadcast_to(is_listed, (len(objects.values), width))

    def tally(
        self, objects: Dataset, names: ModelNames, *, allows_empty: bool = False
    ) -> Tally:
        """Check the samples' values, and add them up by the model's taxa."""
        if objects.columns is None:
            wanted = Wanted(self.names, f"the taxa of {names.ref}")
            counts = in_wanted_order(objects, wanted)
            check_counts(counts, objects.ids, self.names, allows_empty=allows_empty)
            return Tally(counts, counts.sum(axis=1), TidyTable(counts, self.names, []))

        table = tidied(
            objects,
            objects.columns,
            keeps_summaries=self._counts_summaries,
            allows_empty=allows_empty,
        )
        targets = self._targets(table.taxa)
        counts = added_up(table.values, targets, width=len(self.names))
        depths = np.ascontiguousarray(table.values).sum(axis=1)
        return Tally(counts, depths, table)

    def refuse_foreign(
        self,
        objects: Dataset,
        tally: Tally,
        names: ModelNames,
        among: Bools | bool = True,
    ) -> None:
        """Refuse a sample that holds none of the model's taxa, `among` those marked."""
        is_foreign = ~tally.counts.any(axis=1) & among
        if not is_foreign.any():
            return
        row = int(is_foreign.argmax())
        values, taxa, _ = tally.table
        held = [taxa[column] for column in np.flatnonzero(values[row])]
        hint = near_match_hint(held, self.names)
        if not hint:
            hint = " Name taxa as in training, with the same reference and rank."
        own = listing(held, 3, LONGEST_LINEAGE) or "only zeros"
        known = listing(self.names, 3, LONGEST_LINEAGE)
        raise InvalidInputError(
            f"{KIND}: sample {name_of(objects.ids, row)} holds none of the taxa of "
            f"{names.ref}. It has {own}, and the model has {known}.{hint}"
        )

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        """Give the samples' shares, and say where much belongs to unknown taxa."""
        tally = self.tally(objects, names)
        self.refuse_foreign(objects, tally, names)
        shares = tally.counts / tally.depths[:, None]
        return with_unknown_share(shares, unknown=1 - shares.sum(axis=1))

    def as_object(self, row: Floats) -> JsonValue:
        return {self.names[j]: float(row[j]) for j in np.flatnonzero(row > 0)}

    def candidate_markers(self, rows: Floats) -> tuple[Ints, Ints]:
        """Offer the taxa that were picked, or else all but the rarest."""
        columns = _common_taxa(rows) if self.picked is None else self.picked
        return columns, np.full(len(columns), NUMBER)

    def reliabilities(self, rows: Floats, columns: Ints) -> Floats:
        """Favour the taxa that have many reads, in the samples that hold them."""
        shares = rows[:, columns]
        holders = np.maximum((shares > 0).sum(axis=0), 1)
        typical = np.maximum(shares.sum(axis=0) / holders, _LOWEST_FLOOR)
        return np.asarray(typical**_RELIABILITY_POWER)

    @cached_property
    def _lineages(self) -> list[list[str]]:
        """For each taxon, the lineages of the clades above it, and last its own."""
        return [
            list(accumulate(_lineage(name).split(";"), "{};{}".format))
            for name in self.names
        ]

    @cached_property
    def _clades(self) -> dict[str, _Clade]:
        clades: defaultdict[str, _Clade] = defaultdict(lambda: _Clade([], []))
        for column, (*above, own) in enumerate(self._lineages):
            clades[own].named.append(column)
            for lineage in above:
                clades[lineage].below.append(column)
        return dict(clades)

    def relatives(self, column: int) -> list[int]:
        """Give the clades above a taxon, those below it, and those of its lineage."""
        clades = [self._clades[lineage] for lineage in self._lineages[column]]
        at_or_above = [other for clade in clades for other in clade.named]
        return at_or_above + clades[-1].below

    def fit_units(self, rows: Floats) -> Floats:
        """Learn the detection floor, which is the only unit."""
        return np.array([detection_floor(rows)])

    def comparable(self, rows: Floats, units: Floats, metric: Metric) -> Floats:
        """Give shares of the known taxa, or of those that were picked."""
        if self.picked is not None:
            is_picked = np.isin(np.arange(len(self.names)), self.picked)
            # A sample that holds none of them counts as holding all in equal parts.
            holds_any = rows[:, self.picked].any(axis=1, keepdims=True)
            rows = np.where(holds_any, rows, 1)
            rows = np.where(is_picked, rows, 0)
        # Zeros have no logarithm, so for Aitchison's distance they become half of the
        # detection floor.
        absent = units / 2 if metric == "aitchison" else 0
        return np.where(rows > 0, as_shares(rows), absent)

    def verify(self) -> None:
        require(self.names, "names")
