"""Tells what several columns of labels are: raters, classes, or different outcomes."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from protolvq.dataset.cells import is_gap
from protolvq.dataset.decoding import value_key
from protolvq.dataset.votes import Voting
from protolvq.errors import Choice, asking, choice, listing, question, quoted

_RATER = re.compile(
    r"rater|reader|observer|patholog|radiolog|expert|judge|review|annotator|vote"
    r"|doctor|^(dr|r)[ _.]?\d",
    re.I,
)
# Outcomes differ in what they are, or in when they were seen.
_OUTCOME = re.compile(
    r"outcome|endpoint|event|death|died|dead|mortal|relaps|recur|progress|respon"
    r"|baseline|follow|before|after|day|week|month|year|visit|\d[dwmy]\b|\b[tv]\d"
    r"|\b(pre|post|os|pfs|dfs)\b",
    re.I,
)
# What tells dx_1 from dx_2, and dx_a from dx_b.
_INDEX = re.compile(r"[ _.-]?\d+$|[ _.-][a-z]$", re.I)
_UNSIGNED_NUMBER = re.compile(r"[\d.,]+(e-?\d+)?", re.I)
_ANSWER = re.compile(
    r".{1,2}|\d+|yes|nein|nee|nej|oui|non|sim|tak|nie|mut\w*|wild ?type"
    r"|(pos|neg|n\u00e9g|pres|abs)\w*|(not )?detected|(ab)?normal|high|low"
)
# Raters agree at least so well, where so many objects can show it.
_LEAST_KAPPA = 0.15
_FEWEST_PAIRS = 20

_Columns = Mapping[str, list[str]]


def voting_of(
    columns: _Columns, positive_class: str | None, described: Collection[str] = ()
) -> Voting:
    """Tell whether the columns are one for each rater or for each class, or ask.

    A choice leaves the other outcomes out, unless the dictionary has `described` them.
    """
    values = [
        {value_key(cell) for cell in cells if not is_gap(cell)}
        for cells in columns.values()
    ]
    every_value = set().union(*values)
    are_numbers = all(map(_UNSIGNED_NUMBER.fullmatch, every_value))
    has_fractions = are_numbers and not all(map(str.isdecimal, every_value))
    # One column has every class. Another may never name a rare one.
    have_same_classes = every_value in values
    are_named_raters = (
        all(map(_RATER.search, columns)) and positive_class not in columns
    )
    if have_same_classes and are_named_raters and not has_fractions:
        return "raters"
    if are_numbers and _are_classes(columns, positive_class):
        return "classes"
    if have_same_classes and _may_be_raters(columns, every_value):
        return "raters"

    choices = [_only(name, columns, described) for name in columns]
    choices.append(choice("They are raters' verdicts on one question", votes="raters"))
    if are_numbers:
        choices.append(choice("Each holds the votes for one class", votes="classes"))
    text = (
        f"There are several columns of labels, {listing(columns)}, and they may be "
        "different outcomes. A model predicts one. Which is meant?"
    )
    raise asking(question(next(iter(columns)), text, *choices))


def _are_classes(columns: _Columns, positive_class: str | None) -> bool:
    """Tell columns of numbers that hold each class's votes, or its probability."""
    if positive_class in columns:
        return True
    totals = set()
    cells = set()
    for row in zip(*columns.values(), strict=True):
        keys = [value_key(cell) for cell in row if not is_gap(cell)]
        cells.update(keys)
        if keys:
            totals.add(round(sum(map(_amount, keys)), 1))
    if positive_class in cells and all(map(str.isdecimal, cells)):
        return False
    # Votes add up alike in every row, and only shares have fractions.
    return len(totals) == 1 or not all(map(str.isdecimal, cells))


def _amount(key: str) -> float:
    try:
        return float(key)
    except ValueError:
        # Reading the votes refuses it by name.
        return 0


def _may_be_raters(columns: _Columns, every_value: set[str]) -> bool:
    """Tell columns of the same classes whose names do not suggest several outcomes."""
    if any(_OUTCOME.search(name.replace("_", " ")) for name in columns):
        return False
    if not _agree(columns):
        return False
    stems = {_INDEX.sub("", name).casefold() for name in columns}
    if len(stems) == 1:
        return True
    # Yes, no and their like take their meaning from the column's name.
    return not all(_ANSWER.fullmatch(value) for value in every_value)


def _agree(columns: _Columns) -> bool:
    """Tell whether the first column agrees with each other one beyond chance.

    Cohen's kappa is (observed - expected) / (1 - expected), for the share that agrees.
    """
    first, *others = ([value_key(cell) for cell in cells] for cells in columns.values())
    for other in others:
        pairs = [pair for pair in zip(first, other, strict=True) if all(pair)]
        if len(pairs) < _FEWEST_PAIRS:
            continue
        left, right = (Counter(side) for side in zip(*pairs, strict=True))
        expected = sum(left[name] * right[name] for name in left) / len(pairs) ** 2
        observed = sum(one == two for one, two in pairs) / len(pairs)
        if observed - expected < _LEAST_KAPPA * (1 - expected):
            return False
    return True


def _only(name: str, columns: _Columns, described: Collection[str]) -> Choice:
    """Make the choice of one outcome. The others must not become features."""
    others = [other for other in columns if other != name and other not in described]
    only = choice(f"Predict {quoted(name)}", label_column=name)
    if others:
        entries = [{"name": other, "role": "ignore"} for other in others]
        only["options"]["dictionary"] = entries
    return only
