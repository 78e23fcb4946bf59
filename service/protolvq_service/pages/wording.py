"""Numbers and stored values, as a reader should see them."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

import numpy as np
from markupsafe import Markup
from protolvq.answering.reply import Plain
from protolvq.dataset.follow_up import by_horizon
from protolvq.evaluation.report_types import Figure
from protolvq.kinds.table import KINDS
from pydantic import JsonValue

_MISSING = "n/a"
_THREE_DIGITS = 100
# Beyond it, zeros are too many to count.
_LARGEST_EXPONENT = 9
_SEPARATOR = re.compile("[;|]")
_RANK_PREFIX = re.compile(r"^([a-z]|D_\d+)__")
# After a sign, and before a letter.
_BREAK = re.compile(r"(?<=[_;|/.:])(?=[^\W\d_])")
# An epithet in lower case, too, is a name only beside its genus.
_SAYS_NOTHING = re.compile(
    r"[a-z]|Uncultured|Unclassified|Unknown|Unidentified|Ambiguous|Incertae|Other$|NA$"
)
GIVEN_DIGITS = 7
"""A number that a person gave is shown as it was, up to so many digits."""
FILES = {
    **{name: entry.in_files for name, entry in KINDS.items()},
    "dictionary": "What the columns mean: a CSV file, or REDCap's data dictionary",
    "labels": "A table of ids and their classes",
    "covariates": "A table of ids and further facts, such as age and sex",
    "ids": "One id per line, for a file that has none",
}
"""What each part of an upload holds."""
PEAK_VALUE = (
    "A peak's value, or processed intensity, is not its raw height. After baseline "
    "removal and alignment, it is the square root of the height, divided by the mean "
    "of those roots at the clear peaks of the same spectrum. So it has no unit, 1 is "
    "an average peak of that spectrum, and the instrument's gain does not change it. "
    "Only in a coarse table can it be negative: below the baseline."
)
"""What every page says where it shows a peak's value, a cut or a scale."""


def percent(value: float | None) -> str:
    """Write a share as a percentage.

    Rounding never turns "nearly all" into "all", or "a few" into "none".
    """
    if value is None:
        return _MISSING
    if 0 < value < 0.0005:
        return "<0.1%"
    if 0.9995 <= value < 1:
        return ">99.9%"
    return f"{value:.1%}"


def decimal(value: float | None) -> str:
    """Write three decimals."""
    return _MISSING if value is None else f"{value:.3f}"


def significant(value: float, digits: int) -> str:
    """Write this many significant digits, without an exponent."""
    return np.format_float_positional(float(value), digits, fractional=False, trim="-")


def rounded(value: float, digits: int) -> float:
    """Keep this many significant digits, and all that stand before the point."""
    whole_digits = len(str(int(abs(value))))
    return float(significant(value, max(digits, whole_digits)))


def probability(value: float) -> str:
    """Write a number between 0 and 1, with the digits that keep it apart from both."""
    to_nearer_end = min(value, 1 - value)
    magnitude = math.floor(math.log10(to_nearer_end))
    decimals = max(3, 2 - magnitude)
    return np.format_float_positional(value, decimals, trim="-")


def exact(value: float, shift: int = 0) -> str:
    """Write a number times 10 ** `shift`, with all its digits and no others."""
    shifted = Decimal(repr(float(value))).scaleb(shift).normalize()
    is_readable = abs(shifted.adjusted()) <= _LARGEST_EXPONENT
    return f"{shifted:f}" if is_readable else f"{shifted:e}"


def given(value: float) -> str:
    """Write a number that a person gave."""
    return exact(rounded(value, GIVEN_DIGITS))


def _in_percent(share: float) -> Decimal:
    return Decimal(repr(float(share))).scaleb(2)


def _risk_step(threshold: float) -> Decimal:
    """Give the step of printed risks: 1%, or less for a threshold near 0 or 1."""
    cut = _in_percent(threshold)
    return Decimal(1).scaleb(min(0, min(cut, 100 - cut).adjusted()))


def risk(probability: float, threshold: float) -> str:
    """Write a probability as a percentage that is on its side of the threshold."""
    value = _in_percent(probability)
    step = _risk_step(threshold)
    if value < step:
        return f"<{step:f}%"
    if value > 100 - step:
        return f">{100 - step:f}%"

    cut = _in_percent(threshold)
    is_positive = value >= cut
    for printed in (value.quantize(step), value.quantize(step / 10)):
        if (printed >= cut) == is_positive:
            return f"{printed:f}%"
    away_from_cut = ROUND_CEILING if is_positive else ROUND_FLOOR
    return f"{value.quantize(step / 10, away_from_cut):f}%"


def threshold_percent(threshold: float) -> str:
    """Write a threshold, rounded up: exactly the positive risks then reach it."""
    finest = _risk_step(threshold) / 10
    printed = _in_percent(threshold).quantize(finest, ROUND_CEILING)
    return f"{printed.normalize():f}%"


def threshold_beside(threshold: float) -> str:
    """Write a threshold as `percent` writes the probabilities beside it.

    Only near 0 and 1 does it need more digits.
    """
    written = percent(threshold)
    return threshold_percent(threshold) if written[0] in "<>" else written


def threshold_remark(reply: Plain) -> str:
    """Say what a moved threshold does to a reply's answers, or nothing without one."""
    threshold = reply["threshold"]
    if threshold in (None, 0.5):
        return ""
    positive = f"“{reply['positive_class']}”"
    subject = f"risk {when(reply)}" if when(reply) else "probability"
    rule = (
        f"The model says {positive} from a {subject} of {threshold_beside(threshold)}"
    )
    if threshold < 0.5:
        return f"{rule}, so it can say so where that is less likely than not."
    return f"{rule}, so it can say otherwise where that is more likely than not."


def interval(figure: Figure, as_percent: bool = True) -> str:
    """Write a figure's range, or nothing where it has none."""
    show = percent if as_percent else decimal
    return "" if figure.low is None else f"{show(figure.low)} to {show(figure.high)}"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, which must take a plain s."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def minute(time: datetime) -> str:
    """Write a time to the minute."""
    return time.strftime("%Y-%m-%d %H:%M")


def heading(field: str) -> str:
    """Turn a field's name into a heading."""
    words = field.replace("_", " ").capitalize()
    return words.replace("sha256", "SHA-256").replace("Protolvq", "protolvq")


def _ranks(lineage: str) -> list[str]:
    """Split a lineage into its named ranks, as words. Any other name stays whole."""
    if not _SEPARATOR.search(lineage):
        return [lineage]
    ranks = []
    for level in _SEPARATOR.split(lineage):
        name = _RANK_PREFIX.sub("", level.strip())
        words = name.replace("_", " ").strip()
        if words:
            ranks.append(words)
    return ranks or [lineage]


def short_names(lineages: Iterable[str], among: Iterable[str] = ()) -> dict[str, str]:
    """Give each taxon a short name, or its whole lineage where two would share one.

    A name also sets its taxon apart from those `among` which it is found.
    """
    lineages = list(lineages)
    ranks = {lineage: _ranks(lineage) for lineage in (*lineages, *among)}
    names = {lineage: _short_name(lineage, ranks) for lineage in lineages}
    counts = Counter(names.values())
    return {
        lineage: name if counts[name] == 1 else lineage
        for lineage, name in names.items()
    }


def taxon_names(lineages: list[str], among: list[str]) -> dict[str, str]:
    """Name taxa so that a person takes the right row from a table of those `among`.

    A genus that stands beside its species holds only what was given to none of them.
    """
    above_others = set()
    for ranks in map(_ranks, among):
        above_others |= {tuple(ranks[:depth]) for depth in range(1, len(ranks))}
    names = short_names(lineages, among)
    for lineage in lineages:
        if tuple(_ranks(lineage)) in above_others:
            names[lineage] += ", unassigned"
    return names


def _short_name(lineage: str, ranks: dict[str, list[str]]) -> str:
    """Name a taxon from its last rank that says something and sets it apart.

    `ranks` holds those of all taxa, by lineage.
    """
    own = ranks[lineage]
    others = [other for name, other in ranks.items() if name != lineage]
    for start in reversed(range(len(own))):
        ending = own[start:]
        if any(other[-len(ending) :] == ending for other in others):
            continue
        if start > 0 and _SAYS_NOTHING.match(ending[0]):
            continue
        return ending[0] if len(ending) == 1 else f"{ending[0]} ({ending[-1]})"
    return lineage


def marker_value(value: JsonValue, kind: str) -> str:
    """Write an object's own value of a marker."""
    if value is None:
        return "missing"
    if not isinstance(value, float):
        return as_text(value)
    if kind == "abundances":
        return f"{significant(100 * value, 3)}%"
    return exact(rounded(value, 5))


def breakable(name: str) -> Markup:
    """Let a long name wrap after its signs, and so not in the middle of a word."""
    return Markup("<wbr>").join(_BREAK.split(name))


def as_text(value: JsonValue) -> str:
    """Write a stored value in words, without the brackets and quotes of a program."""
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return probability(value) if 0.999 < value < 1 else f"{value:.6g}"
        case list() if value:
            return ", ".join(map(_as_part, value))
        case dict() if value:
            return "; ".join(
                f"{name}: {_as_part(part)}" for name, part in value.items()
            )
        case str() | int():
            return str(value)
    return "none"


def _as_part(value: JsonValue) -> str:
    """Write a value within a list or dictionary, in brackets if it is one too."""
    is_nested = isinstance(value, dict | list) and len(value) > 0
    return f"({as_text(value)})" if is_nested else as_text(value)


def when(holder: Any) -> str:
    """Name the horizon of a reply, a model or a follow-up, or nothing without one."""
    fields = dict(holder or {})
    if fields.get("horizon") is None:
        return ""
    return by_horizon(fields["horizon"], fields["time_unit"])


def moment(time: float) -> str:
    """Write a time of follow-up, with at least three digits."""
    return f"{time:,.0f}" if time >= _THREE_DIGITS else f"{time:.3g}"
