"""Finds numbers that may stand for a missing value, such as 9 on a scale of 1 to 4.

None of them is certain, since a dose of 0 and a count of 99 exist. So each is asked.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import as_text
from protolvq.dataset.reading import counted
from protolvq.errors import Choice, Question, choice, listing, question, quoted
from protolvq.screening.observed import Observed, as_missing, in_words

# As 9, 98, 997, 88, 7777 and 99.9 are.
_CODE = re.compile(r"-?(9*[6-9]|9{2,}[0-5]|6{2,}|7{2,}|8{2,}|9+\.9+)")
_MOST_CODES = 4
_FEWEST_VALUES = 10
# A scale has whole numbers over at most this span.
_LONGEST_SCALE = 10
# A value that comes so often is no single slip, and no chance.
_REPEATED = 3
# So many neighbouring values show how far apart, and how common, values are.
_NEIGHBOURS = 10
# A code lies so many of those steps from the other values, or is so many times as
# common as they are.
_STEPS_AWAY = 5
_SPIKE = 4
# Most objects have a real value.
_LARGEST_SHARE = 0.25
# A measurement stays clear of 0 if its mean is so many standard deviations above it,
# and its least value so many.
_MEAN_ABOVE_ZERO = 2.5
_LEAST_ABOVE_ZERO = 0.6
# In a wide table, only a code of this size is more than chance.
_LARGE_CODE = 999
# The same codes in more columns than this are asked about once.
_MOST_ASKED_APART = 5


class Suspect(NamedTuple):
    """Values of one column that may be codes, and where they lie among the others."""

    observed: Observed
    codes: tuple[float, ...]
    place: Literal["below", "above", "among"]


def is_code(value: float) -> bool:
    """Tell a number of the sort that people choose for a missing value."""
    text = as_text(round(float(value), 3))
    return _CODE.fullmatch(text) is not None


def codes_above(levels: Floats, counts: Ints) -> tuple[float, ...]:
    """Find the largest values, if they stand apart as codes do."""
    for n_codes in range(min(_MOST_CODES, len(levels) - 2), 0, -1):
        codes = levels[-n_codes:]
        rest = levels[:-n_codes]
        is_scale = np.ptp(rest) <= _LONGEST_SCALE and (levels % 1 == 0).all()
        test = _beyond_a_scale if is_scale else _beyond_a_range
        if test(codes, int(counts[-n_codes:].sum()), rest, counts[:-n_codes]):
            return tuple(codes.tolist())
    return ()


def _beyond_a_scale(codes: Floats, count: int, rest: Floats, counts: Ints) -> bool:
    """Tell codes beyond grades. Unlike a count, a scale does not thin out upwards."""
    gap = codes[0] - rest[-1]
    is_repeated = count >= _REPEATED
    ends_abruptly = counts[-1] >= max(_REPEATED, 0.05 * counts.sum())
    if not all(map(is_code, codes)):
        is_minority = count <= _LARGEST_SHARE * counts.sum()
        is_far = gap > 2 * np.ptp(rest) and len(codes) == 1
        return bool(is_far and is_repeated and is_minority and ends_abruptly)
    if codes[0] > _LONGEST_SCALE:
        # A count starts at 0, and may well have one large value.
        is_graded = ends_abruptly or rest[0] != 0
        return bool(gap > _LONGEST_SCALE and (is_graded or is_repeated))

    # That leaves codes of one digit. One unused grade must lie before them, or two.
    is_plain = ends_abruptly and is_repeated
    if codes[-1] < 9:
        return bool(gap >= 2 and is_plain and len(codes) == 1)
    is_heaped = is_repeated and count > counts[-1]
    if gap >= 3:
        return bool(ends_abruptly or is_heaped)
    return bool(gap >= 2 and is_plain)


def _beyond_a_range(codes: Floats, count: int, rest: Floats, counts: Ints) -> bool:
    gap = codes[0] - rest[-1]
    if not all(map(is_code, codes)):
        is_heap = (
            len(codes) == 1 and _REPEATED <= count <= _LARGEST_SHARE * counts.sum()
        )
        # Doses and titres have few values, and those may be far apart.
        is_measured = len(rest) > _NEIGHBOURS
        return bool(is_heap and is_measured and gap > 2 * np.ptp(rest))
    # One count of 99 among zeros is ordinary.
    is_sparse = rest[0] == 0 and 2 * counts[0] > counts.sum() and codes[0] < _LARGE_CODE
    if gap > np.ptp(rest) and codes[0] > _LONGEST_SCALE and not is_sparse:
        return True
    step = np.median(np.diff(rest[-_NEIGHBOURS:]))
    return bool(count >= _REPEATED * len(codes) and gap > _STEPS_AWAY * step)


def codes_below(levels: Floats, counts: Ints) -> tuple[float, ...]:
    """Find negative values, if they stand apart as codes do."""
    negative = levels[levels < 0]
    rest = levels[levels >= 0]
    if not len(negative):
        return ()
    if (
        len(negative) > _MOST_CODES
        or len(rest) < 2
        or not _are_negative_codes(negative, int(counts[levels < 0].sum()), rest)
    ):
        # The column has real negative values, so only a large code stands out.
        mirrored = codes_above(-levels[::-1], counts[::-1])
        return tuple(-code for code in reversed(mirrored) if code > _LONGEST_SCALE)

    is_whole = bool((rest % 1 == 0).all())
    continues_the_scale = is_whole and rest[0] == 0 and negative[0] == -len(negative)
    if continues_the_scale:
        # -1, 0 and 1 may be signs, and -2 to 2 a change.
        is_common = counts[0] > _LARGEST_SHARE * counts.sum() / 2
        if len(negative) > 1 or (rest[-1] == 1 and is_common):
            return ()
    return tuple(negative.tolist())


def _are_negative_codes(negative: Floats, count: int, rest: Floats) -> bool:
    is_usual = [is_code(value) or value in (-1, -2, -3) for value in negative]
    if all(is_usual):
        return True
    # Any whole number is in doubt below values that never reach 0, or beside a -9.
    stands_apart = rest[0] > 0 or any(map(is_code, negative))
    is_repeated = count >= _REPEATED * len(negative)
    return bool((negative % 1 == 0).all() and stands_apart and is_repeated)


def _code_among(observed: Observed) -> tuple[float, ...]:
    """Find a code such as 999 that is far commoner than the values around it."""
    levels = observed.levels
    counts = observed.counts
    if len(levels) <= _NEIGHBOURS:
        return ()
    for place in np.flatnonzero(counts >= _SPIKE).tolist():
        value = float(levels[place])
        if set(as_text(abs(value))) <= {"9", "."} and abs(value) > _LONGEST_SCALE:
            start = max(0, place - _NEIGHBOURS // 2)
            around = np.delete(counts, place)[start : start + _NEIGHBOURS]
            if counts[place] >= _SPIKE * around.max():
                return (value,)
    return ()


def _zero_stands_apart(observed: Observed, *, like_others: bool) -> bool:
    """Tell a 0 below a measurement that never comes near it.

    Where other columns have such zeros, a clear step up from 0 is enough.
    """
    # Negative codes may lie below the 0.
    n_codes = len(codes_below(observed.levels, observed.counts))
    levels = observed.levels[n_codes:]
    is_listed = any(value.code == "0" for value in observed.column.values)
    if len(levels) <= _FEWEST_VALUES or levels[0] != 0 or is_listed:
        return False
    positive = observed.known[observed.known > 0]
    least = levels[1]
    step = np.median(np.diff(levels[1 : _NEIGHBOURS + 2]))
    if like_others:
        # Where most objects have none of something, that is a value.
        n_zeros = observed.counts[n_codes]
        is_minority = _REPEATED <= n_zeros < len(positive)
        return bool(is_minority and least >= _STEPS_AWAY * step)
    # Another code, such as 999, must not hide this one.
    low, high = np.quantile(positive, [0.16, 0.84])
    spread = (high - low) / 2
    is_clear = np.median(positive) > _MEAN_ABOVE_ZERO * spread
    return bool(is_clear and least > max(_LEAST_ABOVE_ZERO * spread, 2.5 * step))


def _is_open(observed: Observed) -> bool:
    """Tell a column of numbers whose sender has not listed all its codes."""
    is_enough = len(observed.known) >= _FEWEST_VALUES
    return observed.is_number and is_enough and not observed.lists_all_codes


def _suspects_of(observed: Observed) -> Iterable[Suspect]:
    column = observed.column
    above: tuple[float, ...] = ()
    below: tuple[float, ...] = ()
    if column.minimum is None:
        below = codes_below(observed.levels, observed.counts)
        yield Suspect(observed, below, "below")
    if column.maximum is None:
        n_below = len(below)
        above = codes_above(observed.levels[n_below:], observed.counts[n_below:])
        yield Suspect(observed, above, "above")
    listed = {value.code for value in column.values}
    settled = {*above, *below, column.minimum, column.maximum}
    for code in _code_among(observed):
        if code not in settled and as_text(code) not in listed:
            yield Suspect(observed, (code,), "among")


def suspects(columns: Sequence[Observed], *, is_wide: bool) -> list[Suspect]:
    """Find the possible codes in a table's columns.

    Among the many columns of a wide table, a 0 or a 99 stands apart by chance.
    """
    columns = [observed for observed in columns if _is_open(observed)]
    found = [suspect for observed in columns for suspect in _suspects_of(observed)]
    found = [suspect for suspect in found if suspect.codes]
    if is_wide:
        return [suspect for suspect in found if _is_unmistakable(suspect)]

    unbounded = [observed for observed in columns if observed.column.minimum is None]
    with_zeros = [
        observed
        for observed in unbounded
        if _zero_stands_apart(observed, like_others=False)
    ]
    if len(with_zeros) > 1:
        with_zeros = [
            observed
            for observed in unbounded
            if observed in with_zeros or _zero_stands_apart(observed, like_others=True)
        ]
    return found + [
        Suspect(observed, (0.0,), "below" if observed.levels[0] == 0 else "among")
        for observed in with_zeros
    ]


def _is_unmistakable(suspect: Suspect) -> bool:
    if suspect.place == "below":
        return suspect.codes[-1] <= -9
    levels = suspect.observed.levels
    rest = levels[levels < suspect.codes[0]]
    is_far = suspect.codes[0] - rest[-1] > 2 * np.ptp(rest) if len(rest) else False
    return bool(is_far and suspect.codes[0] >= _LARGE_CODE and rest[0] != 0)


def code_questions(found: Sequence[Suspect], **with_gaps: object) -> list[Question]:
    """Ask about each suspect, or once where many columns share their codes.

    `with_gaps` holds further options, which a table needs once it has gaps.
    """
    by_codes = defaultdict(list)
    for suspect in found:
        by_codes[suspect.codes].append(suspect)
    questions = []
    for alike in by_codes.values():
        if len(alike) > _MOST_ASKED_APART:
            questions.append(_about_many(alike, with_gaps))
        else:
            questions += [_about_one(suspect, with_gaps) for suspect in alike]
    return questions


def _as_a_value(suspect: Suspect) -> dict[str, object]:
    """Give the entry which says that the codes are real values."""
    observed = suspect.observed
    if suspect.place == "below":
        return observed.entry(minimum=_as_json(suspect.codes[0]))
    if suspect.place == "above":
        return observed.entry(maximum=_as_json(suspect.codes[-1]))
    return observed.entry(values=as_missing(suspect.codes), usual_gaps=True)


def _as_json(code: float) -> float:
    return int(code) if code.is_integer() else code


def _choices(alike: Sequence[Suspect], with_gaps: dict[str, object]) -> list[Choice]:
    codes = alike[0].codes
    are_several = len(codes) > 1
    gaps = [suspect.observed.entry(missing=as_missing(codes)) for suspect in alike]
    unknown = f"{in_words(codes)} {'mean' if are_several else 'means'} unknown"
    real = f"{in_words(codes)} {'are values' if are_several else 'is a value'}"
    return [
        choice(unknown, dictionary=gaps, **with_gaps),
        choice(real, dictionary=[_as_a_value(suspect) for suspect in alike]),
    ]


def _about_one(suspect: Suspect, with_gaps: dict[str, object]) -> Question:
    observed = suspect.observed
    codes = suspect.codes
    is_coded = np.isin(observed.known, codes)
    rest = observed.known[~is_coded]
    text = (
        f"{quoted(observed.name)} is {rest.min():g} to {rest.max():g}, and "
        f"{in_words(codes, 'or')} in {counted(int(is_coded.sum()), 'row')}. "
        "Is that a real value, or a code for unknown?"
    )
    choices = _choices([suspect], with_gaps)
    if len(codes) > 1 and suspect.place == "above":
        *real, last = codes
        entry = observed.entry(missing=as_text(last), maximum=_as_json(real[-1]))
        only_last = f"Only {as_text(last)} means unknown"
        choices.append(choice(only_last, dictionary=[entry], **with_gaps))
    return question(observed.name, text, *choices)


def _about_many(alike: Sequence[Suspect], with_gaps: dict[str, object]) -> Question:
    names = [suspect.observed.name for suspect in alike]
    text = (
        f"In the columns {listing(names)}, {in_words(alike[0].codes, 'or')} lies far "
        "from the other values. Is that a real value, or a code for unknown?"
    )
    return question(names[0], text, *_choices(alike, with_gaps))
