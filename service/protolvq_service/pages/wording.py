"""Numbers and stored values, as a reader should see them."""

import math
import re
from datetime import datetime

import numpy as np
from protolvq.evaluation.report_types import Figure
from pydantic import JsonValue

_MISSING = "n/a"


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
    return field.replace("_", " ").capitalize().replace("sha256", "SHA-256").replace("Protolvq", "protolvq")


def taxon(lineage: str) -> str:
    """Give a lineage's last level that has a name, or all of it where it is no lineage."""
    levels = [re.sub("^[a-z]__", "", level.strip()).replace("_", " ").strip() for level in re.split("[;|]", lineage)]
    return next(filter(None, reversed(levels)), lineage) if len(levels) > 1 else lineage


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
            return "; ".join(f"{name}: {_as_part(part)}" for name, part in value.items())
        case str() | int():
            return str(value)
    return "none"


def _as_part(value: JsonValue) -> str:
    return f"({as_text(value)})" if isinstance(value, dict | list) and value else as_text(value)
