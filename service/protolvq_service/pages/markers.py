"""What a person must know of a marker, to write down a patient's value of it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from protolvq.answering.dictionary import dictionary_of
from protolvq.dataset.dictionary import Column
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import as_text
from protolvq.kinds.records.checks import FieldCheck
from protolvq.kinds.spectra.space import SpectrumSpace
from protolvq.kinds.vectors.checks import RangeCheck
from protolvq.kinds.vectors.space import Features
from protolvq.measures.encoding import Encoding
from protolvq.measures.table import TableSpace
from protolvq.model.bundle import Bundle

from protolvq_service.pages.wording import exact, taxon_names

# A plausible range keeps so many digits, since more would tell of training's extremes.
_LIMIT_DIGITS = 2
# A check has a limit beyond this only where it has none.
_NO_LIMIT = 1e50


@dataclass(frozen=True)
class Marker:
    """One column that a card or a panel reads.

    Attributes
    ----------
    name, title : str
        What the model calls it, and what a person reads.
    is_share : bool
        Whether it is a taxon's share of the whole sample, from 0 to 1.
    allows_gap : bool
        Whether its value may be missing. A taxon that was not found is 0, and no gap.
    gap_codes : tuple of float
        The numbers that stand for a gap.
    categories : tuple of str or None
        Those that training held. None for a number.
    meanings : dict
        From each code to what it means.
    typical : tuple of float or None
        A range that holds most training values.
    least, greatest : float or None
        The service answers no value beyond these.
    grades : range or None
        The whole numbers of a flag or a short scale, as training held them.
    """

    name: str
    title: str
    unit: str | None = None
    is_share: bool = False
    allows_gap: bool = False
    gap_codes: tuple[float, ...] = ()
    categories: tuple[str, ...] | None = None
    meanings: dict[str, str] = field(default_factory=dict)
    typical: tuple[float, float] | None = None
    least: float | None = None
    greatest: float | None = None
    grades: range | None = None

    def digits(self, value: float) -> str:
        """Write a value exactly, and a share in percent, but without the sign."""
        return exact(value, shift=2 if self.is_share else 0)

    def written(self, value: float) -> str:
        """Write a value exactly, and a share as a percentage."""
        return self.digits(value) + ("%" if self.is_share else "")

    def category(self, name: str) -> str:
        """Write a category, with its code if it has one."""
        codes = [code for code, meaning in self.meanings.items() if meaning == name]
        return f"{name} ({', '.join(codes)})" if codes else name

    @property
    def hint(self) -> str:
        """What helps to give a number as training had it."""
        hints = [self.unit] if self.unit else []
        if self.categories is None and self.meanings:
            hints += [f"{code} = {meaning}" for code, meaning in self.meanings.items()]
        elif self.typical and not self.grades:
            low, high = map(self.written, self.typical)
            hints.append(f"mostly {low} to {high}")
        hints += [f"{exact(code)} = missing" for code in self.gap_codes]
        return ", ".join(hints)


def markers_of(bundle: Bundle, names: Iterable[str]) -> dict[str, Marker]:
    """Describe these markers of a card or a panel, each once and in their order."""
    names = list(dict.fromkeys(names))
    space = bundle.model.input_space
    if isinstance(space, SpectrumSpace):
        # Only a coarse table has values below its baseline.
        least = None if space.peaks.preprocessing.is_peak_table else 0
        # The service itself reads a spectrum's peaks, so none is ever missing.
        return {name: Marker(name, name, least=least) for name in names}
    assert isinstance(space, TableSpace)
    if space.kind == "abundances":
        titles = taxon_names(names, among=space.encoding.names)
        return {
            name: Marker(name, titles[name], is_share=True, least=0, greatest=1)
            for name in names
        }
    dictionary = dictionary_of(bundle)
    return {
        name: _field(bundle, space.encoding, dictionary.get(name) or Column(name=name))
        for name in names
    }


def _field(bundle: Bundle, encoding: Encoding, column: Column) -> Marker:
    """Describe a field of records, or a feature of vectors."""
    place = encoding.names.index(column.name)
    marker = Marker(
        name=column.name,
        title=column.name,
        allows_gap=not isinstance(encoding, Features) or encoding.imputes,
        meanings={
            value.code: value.meaning
            for value in column.values
            if value.meaning and value.code not in column.missing
        },
    )
    categories = encoding.categories_of(place)
    if categories is not None:
        return replace(marker, categories=tuple(map(as_text, categories)))

    codes = MissingCodes([*column.missing, *bundle.missing_values])
    typical = column.typical
    marker = replace(
        marker,
        unit=column.unit,
        gap_codes=tuple(sorted(codes.numbers)),
        typical=(typical[0], typical[1]) if typical else None,
    )
    return _with_limits(marker, bundle, place)


def _with_limits(marker: Marker, bundle: Bundle, column: int) -> Marker:
    """Add what the model's check of ranges knows of a number."""
    for check in bundle.model.checks:
        if isinstance(check, FieldCheck):
            place = check.columns.index(column)
            low, high = check.plausible[:, place].tolist()
        elif isinstance(check, RangeCheck):
            place = column
            low, high = check.low[place].item(), check.high[place].item()
        else:
            continue

        least = _rounded(low, ROUND_FLOOR)
        greatest = _rounded(high, ROUND_CEILING)
        if check.limits is None:
            return replace(marker, least=least, greatest=greatest)

        # A bound that the dictionary states is no secret, and stays as it is.
        minimum, maximum = check.limits.possible[:, place].tolist()
        first, last = check.limits.scales[:, place].tolist()
        # What has a unit is measured, even if training held only a few whole values.
        is_graded = not math.isnan(first) and marker.unit is None
        return replace(
            marker,
            least=low if low == minimum else least,
            greatest=high if high == maximum else greatest,
            grades=range(int(first), int(last) + 1) if is_graded else None,
        )
    return marker


def _rounded(limit: float, rounding: str) -> float | None:
    if abs(limit) > _NO_LIMIT:
        return None
    return float(Context(_LIMIT_DIGITS, rounding).plus(Decimal(repr(limit))))
