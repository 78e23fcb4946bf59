"""Families of columns, in which one quantity is given for each sample.

`LFQ intensity S1` and `LFQ intensity S2` are of the family `LFQ intensity *`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from protolvq.errors import InvalidInputError, asking, choice, listing, question, quoted
from protolvq.io.columns import MOST_COLUMNS_LISTED
from protolvq.io.layouts.headings import (
    at_star,
    family_of,
    names_a_measure,
    names_an_annotation,
    without_endings,
)
from protolvq.io.layouts.layout import Layout
from protolvq.io.source import Source

Names = dict[int, str]
"""A name for each of some columns, by their places."""
EVERY_COLUMN = "*"

_FOLDERS = re.compile(r"[/\\]")


class Family(NamedTuple):
    """A pattern, and what its star stands for in each column that fits it."""

    pattern: str
    names: Names


def chosen_family(
    headings: Names, layout: Layout | None, source: Source
) -> Family | None:
    """Choose the family that holds the samples. None where there is none to choose.

    The sender's pattern comes first. Then come that of training, the one whose headings
    the labels use, and the tool's usual one.
    """
    families = _families(headings, layout)
    if source.sample_pattern:
        return _named_family(source.sample_pattern, headings, families)

    remembered = source.remembered_sample_pattern
    if remembered:
        family = _family(remembered, headings, families)
        if family.names:
            return family

    is_stated = layout is not None and bool(layout.families)
    if not is_stated and not _are_real(families, headings, source.known_ids):
        return None
    if not families:
        return None
    if remembered:
        raise _family_question(
            families, f"The model was trained on {quoted(remembered)}"
        )

    labelled = [
        pattern
        for pattern, names in families.items()
        if any(headings[place] in source.known_ids for place in names)
    ]
    usual = layout.usual_family if layout else None
    if len(labelled) == 1:
        pattern = labelled[0]
    elif usual in families:
        pattern = usual
    elif len(families) == 1:
        (pattern,) = families
    else:
        raise _family_question(families, "Each sample has several columns")
    return Family(pattern, families[pattern])


def _families(headings: Names, layout: Layout | None) -> dict[str, Names]:
    """Sort the columns into the tool's families, or else by their headings' words."""
    stated = (*layout.families, *layout.annotations) if layout else ()
    families: dict[str, Names] = defaultdict(dict)
    for place, heading in headings.items():
        fitting = [pattern for pattern in stated if at_star(pattern, heading)]
        pattern = max(fitting, key=len, default=None) if stated else family_of(heading)
        if pattern is None or (layout and pattern in layout.annotations):
            continue
        name = at_star(pattern, heading)
        # In tpm_unstranded, the star would stand for a strand and not for a sample.
        is_no_sample = names_a_measure(heading) or names_an_annotation(name or "")
        if name and (stated or not is_no_sample):
            families[pattern][place] = name
    return dict(families)


def _are_real(
    families: Mapping[str, Names], headings: Names, known_ids: Collection[str]
) -> bool:
    """Tell families that an unknown tool wrote from samples whose names are alike.

    Either the same samples stand in several, or the labels name them without the rest.
    """
    names = [name for family in families.values() for name in family.values()]
    if len(set(names)) < len(names):
        labelled = [
            family
            for family in families.values()
            if any(headings[place] in known_ids for place in family)
        ]
        return len(labelled) < 2
    if any(heading in known_ids for heading in headings.values()):
        return False
    return any(name in known_ids for name in names)


def _family(pattern: str, headings: Names, families: Mapping[str, Names]) -> Family:
    """Give the columns that fit a pattern, less those of a more exact family."""
    of_others = {
        place
        for other, names in families.items()
        if len(other) > len(pattern)
        for place in names
    }
    names = {}
    for place, heading in headings.items():
        name = at_star(pattern, heading)
        if name:
            names[place] = name
    own = {place: name for place, name in names.items() if place not in of_others}
    is_family = pattern.casefold() in map(str.casefold, families)
    return Family(pattern, families.get(pattern) or (own if is_family else names))


def _named_family(
    pattern: str, headings: Names, families: Mapping[str, Names]
) -> Family:
    family = _family(pattern, headings, families)
    if not family.names:
        raise InvalidInputError(
            f"sample_pattern: no column fits {quoted(pattern)}. The columns are "
            f"{listing(headings.values(), MOST_COLUMNS_LISTED)}."
        )
    return family


def _family_question(families: Mapping[str, Names], reason: str) -> InvalidInputError:
    text = (
        f"{reason}, and this table has the columns {listing(families)}, where * is "
        "the sample. Which hold the measurements to use?"
    )
    choices = [
        choice(f"the columns {quoted(pattern)}", sample_pattern=pattern)
        for pattern in families
    ]
    return asking(question(None, text, *choices))


def _file_name(path: str) -> str:
    return _FOLDERS.split(path)[-1]


def _sample_of_file(path: str) -> str:
    return without_endings(_file_name(path))


def _before_first_point(path: str) -> str:
    """Give S1 for S1.trimmed.hg38.bam. A name that is no file's stays whole."""
    name = _file_name(path)
    return name if without_endings(name) == name else name.partition(".")[0]


def _folder_name(path: str) -> str:
    parts = _FOLDERS.split(path)
    return parts[-2] if len(parts) > 1 else path


_SHORTENINGS: tuple[Callable[[str], str], ...] = (
    _file_name,
    _sample_of_file,
    _before_first_point,
    _folder_name,
)


def as_labelled(names: Names, headings: Names, known_ids: Collection[str]) -> Names:
    """Spell the samples' names as the labels do: whole, or without path and endings.

    One spelling serves all columns, and must keep them apart.
    """
    if not known_ids:
        return names
    spellings = [names, {place: headings[place] for place in names}]
    for shorten in _SHORTENINGS:
        shortened = {place: shorten(name) for place, name in names.items()}
        if len(set(shortened.values())) == len(shortened):
            spellings.append(shortened)
    return max(spellings, key=lambda spelt: n_known(spelt, known_ids))


def n_known(names: Names, known_ids: Collection[str]) -> int:
    """Count the names that are among the known ids."""
    return sum(name in known_ids for name in names.values())


def names_samples(headings: Names, known_ids: Collection[str]) -> set[str]:
    """Give the known ids that stand in these headings, in any spelling."""
    found = set(headings.values())
    for names in (headings, *_families(headings, None).values()):
        found.update(as_labelled(names, headings, known_ids).values())
    return found.intersection(known_ids)
