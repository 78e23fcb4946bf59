"""Asks about cells that do not fit their column, and numbers that may be codes."""

import re
from itertools import pairwise

import numpy as np

from protolvq.dataset.cells import BOUND, SPREADSHEET_ERROR, has_unit
from protolvq.dataset.decoding import LEADING_ZERO, Misfit, Unlisted
from protolvq.dataset.dictionary import Column, Value, values_as_text
from protolvq.dataset.objects import as_text
from protolvq.dataset.values import Names, name_of
from protolvq.errors import Choice, Question, listing, question, quoted
from protolvq.screening.column_types import ReadColumn, stated_type
from protolvq.screening.headings import names_codes
from protolvq.screening.observed import Observed, as_missing

# Up to so many different cells that do not fit a column may be codes for a gap.
MOST_CODES = 5
# Whole numbers look like codes if each comes again so often on average, and if so many
# possible values between two of them never occur.
_REPEATS_OF_A_CODE = 6
_SPACING_OF_CODES = 20
_GRADE = re.compile(r"trace|spur|weak|strong|mild|moderate|severe", re.I)
_FEWEST_CODES = 5
_MOST_SMALL_COUNT = 20
_MOST_DOSES = 10


def type_questions(
    stated: Column, own: Column, read: ReadColumn, ids: Names
) -> list[Question]:
    """Ask about cells that do not fit a column, or that may mean something else.

    `own` is the part of what is `stated` that comes from the sender.
    """
    questions = [_misfit_question(stated, own, read, ids)]
    if read.observed.column.usual_gaps and not stated.values:
        questions += [_minus_question(stated, read), _none_question(stated, read)]
    if stated_type(stated) is None and read.observed.is_number and not questions[0]:
        questions.append(_codes_question(read))
    return [asked for asked in questions if asked is not None]


def _misfit_question(
    stated: Column, own: Column, read: ReadColumn, ids: Names
) -> Question | None:
    """Ask whether a few words among numbers, or unlisted categories, are gaps."""
    observed = read.observed
    rows = [
        row
        for row, value in enumerate(read.decoded)
        if isinstance(value, Misfit | Unlisted)
    ]
    words = list(dict.fromkeys(as_text(read.cells[row]).strip() for row in rows))
    # A value below a limit, or with its unit, is a measurement. Reading refuses it.
    are_measured = any(BOUND.match(word) or has_unit(word) for word in words)
    may_be_codes = stated_type(stated) is None and observed.column.type == "number"
    are_few = len(words) <= MOST_CODES
    if not words or are_measured or not (are_few or may_be_codes):
        return None

    first = read.decoded[rows[0]]
    problem = "which its dictionary does not list."
    if isinstance(first, Misfit):
        problem = first.problem.partition(". ")[0] + "."
    text = (
        f"In row {name_of(ids, rows[0])}, field {quoted(observed.name)} is "
        f"{quoted(words[0])}, {problem} Does {listing(words)} stand for a gap? "
        "If it is a slip, correct the file."
    )
    choices = []
    if are_few:
        unknown = f"{listing(words)} means unknown"
        choices.append(observed.says(unknown, missing=as_missing(words)))
    if observed.column.type == "number" and len(words) == 1 and not stated.values:
        choices.append(_means_zero(observed, words[0]))
    if isinstance(first, Unlisted) and not own.values:
        values = values_as_text([*stated.values, *map(Value, words)])
        choices.append(observed.says(f"{listing(words)} is a category", values=values))
    if may_be_codes and not any(map(SPREADSHEET_ERROR.fullmatch, words)):
        choices.append(observed.says("The column holds codes", type="category"))
    if stated.role is None:
        choices.append(observed.says("Leave the column out", role="ignore"))
    return question(observed.name, text, *choices) if choices else None


def _means_zero(observed: Observed, word: str) -> Choice:
    values = values_as_text([Value("0", word)])
    return observed.says(f"{quoted(word)} means 0", values=values, usual_gaps=True)


def _minus_question(stated: Column, read: ReadColumn) -> Question | None:
    """Ask about "-" among categories, beside grades or other signs for a gap."""
    observed = read.observed
    column = observed.column
    if observed.is_number or "-" not in column.missing or "-" in stated.missing:
        return None
    n_gaps = len(observed.values) - len(observed.known)
    n_dashes = sum(as_text(cell).strip() == "-" for cell in read.cells)
    has_other_gaps = n_gaps - n_dashes >= MOST_CODES
    is_graded = any(map(_GRADE.search, observed.categories))
    if n_dashes < MOST_CODES or not (has_other_gaps or is_graded):
        return None
    text = (
        f"{quoted(observed.name)} has '-' in {n_dashes} rows, beside "
        f"{listing(observed.categories, 4)}. Is '-' a result, such as negative or none?"
    )
    values = values_as_text([Value("-"), *column.values])
    return question(
        observed.name,
        text,
        observed.says("'-' is a result", values=values),
        observed.says("'-' means unknown", missing="-"),
    )


def _none_question(stated: Column, read: ReadColumn) -> Question | None:
    """Ask about "none" among amounts, where it may mean 0."""
    observed = read.observed
    found = set(observed.column.missing) - set(stated.missing)
    words = sorted(word for word in found if word.casefold() == "none")
    levels = observed.levels
    if not words or not observed.is_number or not len(levels):
        return None
    # Python writes None for a gap. Among a few doses without a 0, a person may have.
    is_few = len(levels) <= _MOST_DOSES or levels[-1] <= _MOST_SMALL_COUNT
    may_be_doses = observed.is_whole and levels[0] > 0 and is_few
    if levels[0] < 0 or (words == ["None"] and not may_be_doses):
        return None
    text = (
        f"{quoted(observed.name)} has {quoted(words[0])} among its numbers. Is that 0?"
    )
    unknown = observed.says(f"{quoted(words[0])} means unknown", missing=words[0])
    return question(observed.name, text, _means_zero(observed, words[0]), unknown)


def _codes_question(read: ReadColumn) -> Question | None:
    """Ask whether numbers are codes, such as those of diagnoses."""
    observed = read.observed
    texts = {cell for cell in read.cells if isinstance(cell, str)}
    has_zeros = any(map(LEADING_ZERO.fullmatch, texts))
    if len(observed.levels) <= 2 or not (has_zeros or looks_coded(observed)):
        return None
    examples = ", ".join(as_text(float(level)) for level in observed.levels[:3])
    text = (
        f"{quoted(observed.name)} holds numbers such as {examples}. Are they codes, or "
        "amounts whose order matters?"
    )
    return question(
        observed.name,
        text,
        observed.says("They are codes", type="category"),
        observed.says("They are amounts", type="number", usual_gaps=True),
    )


def looks_coded(observed: Observed) -> bool:
    """Tell numbers that are named as codes, or are few, uneven and far apart."""
    if names_codes(observed.name):
        return True
    levels = observed.levels
    is_repetitive = len(observed.known) >= _REPEATS_OF_A_CODE * len(levels)
    if not (observed.is_whole and is_repetitive and 0 < levels[0] < levels[-1] < 1e15):
        return False
    codes = levels.astype(np.int64)
    # Titres double, and doses are round.
    are_titres = all(high % low == 0 for low, high in pairwise(codes.tolist()))
    if are_titres or (codes % 5 == 0).mean() > 0.75:
        return False
    spacing = np.median(np.diff(codes)) / np.gcd.reduce(codes)
    return len(codes) >= _FEWEST_CODES and bool(spacing > _SPACING_OF_CODES)
