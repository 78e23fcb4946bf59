"""Numbers and stored values, as a reader should see them."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

import numpy as np
from markupsafe import Markup
from protolvq.evaluation.report_types import Figure
from protolvq.kinds.table import KINDS
from pydantic import JsonValue

_MISSING = "n/a"
# An epithet in lower case, too, is a name only beside its genus.
_SAYS_NOTHING = re.compile(
    r"[a-z]|Uncultured|Unclassified|Unknown|Unidentified|Ambiguous|Incertae|Other$|NA$"
)
FILES = {
    **{name: entry.in_files for name, entry in KINDS.items()},
    "labels": "A table of ids and their classes",
    "covariates": "A table of ids and further facts, such as age and sex",
    "ids": "One id per line, for a file that has none",
}
"""What each part of an upload holds."""


def percent(value: float | None) -> str:
    """Write a share. Rounding never turns "nearly all" into "all", or "a few" into "none"."""
    if value is None:
        return _MISSING
    if 0 < value < 0.0005 or 0.9995 <= value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{value:.1%}"


def decimal(value: float | None) -> str:
    """Write three decimals."""
    return _MISSING if value is None else f"{value:.3f}"


def significant(value: float, digits: int) -> str:
    """Write this many significant digits, without an exponent."""
    return np.format_float_positional(float(value), digits, fractional=False, trim="-")


def probability(value: float) -> str:
    """Write a number between 0 and 1, with the digits that keep it apart from both."""
    decimals = max(3, 2 - math.floor(math.log10(min(value, 1 - value))))
    return np.format_float_positional(value, decimals, trim="-")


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
    return (
        field.replace("_", " ")
        .capitalize()
        .replace("sha256", "SHA-256")
        .replace("Protolvq", "protolvq")
    )


def _ranks(lineage: str) -> list[str]:
    levels = (
        re.sub(r"^([a-z]|D_\d+)__", "", level.strip()).replace("_", " ").strip()
        for level in re.split("[;|]", lineage)
    )
    return (
        [level for level in levels if level]
        if re.search("[;|]", lineage)
        else [lineage]
    )


def short_names(lineages: Iterable[str]) -> dict[str, str]:
    """Name each taxon from its last rank that says something, and that tells it from the others."""
    ranks = {name: _ranks(name) or [name] for name in lineages}

    def short(name: str, own: list[str]) -> str:
        for start in reversed(range(len(own))):
            is_shared = any(
                other[start - len(own) :] == own[start:]
                for key, other in ranks.items()
                if key != name
            )
            if not is_shared and not (start and _SAYS_NOTHING.match(own[start])):
                return (
                    own[start] if start == len(own) - 1 else f"{own[start]} ({own[-1]})"
                )
        return name

    found = {name: short(name, own) for name, own in ranks.items()}
    counts = Counter(found.values())
    return {name: text if counts[text] == 1 else name for name, text in found.items()}


def marker_value(value: JsonValue, kind: str) -> str:
    """Write an object's own value of a marker."""
    if value is None:
        return "missing"
    if isinstance(value, float):
        return (
            f"{significant(100 * value, 3)}%"
            if kind == "abundances"
            else significant(value, 5)
        )
    return as_text(value)


def breakable(name: str) -> Markup:
    """Let a long name wrap after its signs, and so not in the middle of a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[_;|/.:])(?=[^\W\d_])", name))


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
    return (
        f"({as_text(value)})"
        if isinstance(value, dict | list) and value
        else as_text(value)
    )
