"""Which columns are samples, in a table with one row per feature.

A column that describes the features must never be answered as a patient. One that the
labels name is always a sample. Of the others, text and headings such as `Length` are
left out. One that is only unlike the samples is left out where labels say who those
are, and otherwise asked about.
"""

import re
from collections.abc import Sequence

from protolvq.dataset.ids import name_key, near_match_hint
from protolvq.dataset.reading import counted
from protolvq.errors import InvalidInputError, asking, choice, listing, question, quoted
from protolvq.io.headers import is_error_or_censored
from protolvq.io.layouts.families import (
    EVERY_COLUMN,
    Names,
    as_labelled,
    chosen_family,
    n_known,
)
from protolvq.io.layouts.headings import (
    hints_at_an_annotation,
    names_a_data_file,
    names_a_measure,
    names_an_annotation,
)
from protolvq.io.layouts.layout import Context, Layout
from protolvq.io.layouts.profiles import strangers
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row
from protolvq.io.source import Source
from protolvq.io.table import Grid

# About so many rows decide what a column holds.
_PROBED_ROWS = 60
# Fewer numbers in a column, or fewer columns beside it, show no habit of writing them.
_FEWEST_NUMBERS = 10
_FEWEST_PEERS = 3
_FRACTION = re.compile(r"[.,]\d*[1-9]")


def sample_columns(grid: Grid, name_place: int, context: Context) -> Names:
    """Give the samples' ids by their columns, and note the other columns.

    `name_place` is the column that names the features.
    """
    source = context.source
    headings = dict(enumerate(grid.header))
    del headings[name_place]
    stated = context.layout.measures if context.layout else {}
    if stated:
        measures = {at: name for at, name in headings.items() if name in stated}
        return _one_sample(measures, headings, context)

    names = _of_one_family(headings, context)
    names = as_labelled(names, headings, source.known_ids)
    rows = _probed_rows(grid, names)
    samples = _without_annotations(names, rows, headings, context)
    if not samples:
        raise InvalidInputError(
            "no column holds a sample's measurements. The columns are "
            f"{listing(grid.header, 20)}. Send the table with a column for each "
            "sample, or as records if it holds text and categories."
        )
    if source.sample_pattern or context.sample_pattern:
        return samples

    measures = {at: name for at, name in samples.items() if names_a_measure(name)}
    is_labelled = n_known(samples, source.known_ids) > 0
    has_others = len(headings) > 1
    if measures and has_others and not is_labelled:
        is_numbered = any(_has_digit(name) for name in samples.values())
        if not is_numbered:
            return _one_sample(measures, headings, context)

    described = [place for place in names if place not in samples]
    unlike = _unlike_the_samples(samples, described, rows, source)
    if unlike and not source.known_ids:
        raise _sample_question(samples, unlike)
    return _without_unlabelled(samples, unlike if is_labelled else [], context)


def _of_one_family(headings: Names, context: Context) -> Names:
    """Keep the columns of one quantity, where each sample has several."""
    source = context.source
    layout = context.layout
    family = chosen_family(headings, layout, source)
    if family is None:
        if layout and layout.families:
            return _of_edited_export(headings, layout, context)
        return headings
    if family.pattern == EVERY_COLUMN:
        return family.names

    context.sample_pattern = family.pattern
    n_others = len(headings) - len(family.names)
    if n_others:
        others = counted(n_others, "column")
        context.notes.left_out.append(f"{others} beside {quoted(family.pattern)}")
    is_asked_for = source.sample_pattern or source.remembered_sample_pattern
    if n_others or is_asked_for or n_known(family.names, source.known_ids):
        return family.names
    # The headings of a table that holds nothing else are its ids, as in any other.
    return headings


def _of_edited_export(headings: Names, layout: Layout, context: Context) -> Names:
    """Give the columns of a tool's table that has none of the tool's families."""
    if any(map(_has_digit, headings.values())) or context.source.known_ids:
        return headings
    raise InvalidInputError(
        f"this looks like {layout.name}, but no column is headed as a sample's, such "
        f"as {quoted(layout.families[0])}. Export those columns too, or say how they "
        "are headed in sample_pattern (--sample-pattern)."
    )


def _probed_rows(grid: Grid, names: Names) -> list[Row]:
    """Give some rows of measurements. Those of labels or categories would mislead."""
    step = max(1, len(grid.rows) // _PROBED_ROWS)
    return [
        row
        for row in grid.rows[::step]
        if any(is_number(row.cell(place)) for place in names)
    ]


def _without_annotations(
    names: Names, rows: list[Row], headings: Names, context: Context
) -> Names:
    """Leave out the columns that are certainly no samples."""
    source = context.source
    ignored = source.unused_keys()
    samples = {}
    by_heading = []
    n_others = 0
    for place, name in names.items():
        cells = [row.cell(place) for row in rows]
        if name_key(headings[place]) in ignored:
            n_others += 1
        elif name in source.known_ids:
            samples[place] = name
        elif names_an_annotation(headings[place]):
            by_heading.append(headings[place])
        elif _holds_text(cells) or not (name or any(cells)):
            n_others += 1
        else:
            samples[place] = name

    notes = context.notes
    notes.leave_columns(by_heading, "describing the features")
    if n_others:
        # Counted rather than named, since such a column could be a patient's.
        columns = counted(n_others, "column")
        note = f"{columns} describing the features, without measurements"
        notes.left_out.append(note)
        notes.warnings.append(f"Left out {note}.")
    if by_heading and not (source.training or context.layout):
        # An answer has no reading in which this would show.
        notes.warnings.append(f"Left out {listing(by_heading)}, which are no samples.")
    return samples


def _holds_text(cells: list[str]) -> bool:
    """Tell a column of words. A sample with many an "n.d." is none, but is refused."""
    words = [cell for cell in cells if is_text(cell) and not is_error_or_censored(cell)]
    n_numbers = sum(map(is_number, cells))
    if n_numbers:
        return len(set(words)) > n_numbers
    return bool(words) and len(cells) > 1


def _has_digit(name: str) -> bool:
    return any(map(str.isdigit, name))


def _unlike_the_samples(
    samples: Names, described: list[int], rows: list[Row], source: Source
) -> list[int]:
    """Find the columns before and after the samples that differ from those.

    `described` are the columns that are known to describe the features.
    """
    places = list(samples)
    signs = [
        {place for place in places if not names_a_data_file(samples[place])},
        {place for place in places if not _has_digit(samples[place])},
        {place for place in places if hints_at_an_annotation(samples[place])},
        {place for place in places if names_a_measure(samples[place])},
    ]
    unlike = set()
    for marked in signs:
        # Beside some known annotations, the unknown ones may outnumber the samples.
        most = len(places) - 1 if described else len(places) / 2
        if len(marked) <= most:
            unlike |= marked
    unlike |= _among_annotations(places, described)
    unlike |= _written_otherwise(places, rows)
    if not source.is_for_old_model:
        unlike |= strangers(samples, rows)

    usual = [
        place
        for place, name in samples.items()
        if place not in unlike or name in source.known_ids or names_a_data_file(name)
    ]
    if not usual:
        return []
    return [place for place in places if not usual[0] <= place <= usual[-1]]


def _among_annotations(places: list[int], described: list[int]) -> set[int]:
    """Find the columns before an annotation that itself stands before most columns."""
    middle = places[len(places) // 2]
    last_leading = max((place for place in described if place < middle), default=0)
    return {place for place in places if place < last_leading}


def _written_otherwise(places: Sequence[int], rows: list[Row]) -> set[int]:
    """Find a few columns of fractions among those of counts, or the reverse."""
    whole = set()
    fractional = set()
    for place in places:
        cells = [row.cell(place) for row in rows]
        numbers = [cell for cell in cells if is_number(cell) and cell.strip("0.,")]
        if len(numbers) < _FEWEST_NUMBERS:
            continue
        n_fractions = sum(1 for cell in numbers if _FRACTION.search(cell))
        if n_fractions == 0:
            whole.add(place)
        elif 2 * n_fractions > len(numbers):
            fractional.add(place)
    fewer, more = sorted([whole, fractional], key=len)
    is_habit = len(more) >= max(_FEWEST_PEERS, 2 * len(fewer), len(places) / 2)
    return fewer if is_habit else set()


def _without_unlabelled(samples: Names, unlike: list[int], context: Context) -> Names:
    """Leave out the columns that have no label, and are unlike those that have one.

    One whose name is nearly that of a label stays, so that the slip is pointed out.
    """
    spare_ids = sorted(set(context.source.known_ids) - set(samples.values()))
    dropped = [at for at in unlike if not near_match_hint([samples[at]], spare_ids)]
    if dropped:
        # By number rather than by name, since such a column could be a patient's.
        numbers = ", ".join(str(place + 1) for place in dropped)
        note = (
            f"{counted(len(dropped), 'column')} with no label, and unlike the samples "
            f"(number {numbers})"
        )
        context.notes.left_out.append(note)
        context.notes.warnings.append(f"Left out {note}.")
    return {place: name for place, name in samples.items() if place not in dropped}


def _sample_question(samples: Names, unlike: list[int]) -> InvalidInputError:
    doubtful = [samples[place] for place in unlike]
    others = [name for place, name in samples.items() if place not in unlike]
    text = (
        f"Beside samples such as {listing(others, 3)}, the table has "
        f"{listing(doubtful)}. Are those samples too?"
    )
    return asking(
        question(
            doubtful[0],
            text,
            choice("No, they describe the features", ids=others),
            choice("Yes, they are samples", sample_pattern=EVERY_COLUMN),
        )
    )


def _one_sample(measures: Names, headings: Names, context: Context) -> Names:
    """Choose among the quantities of a file that holds one sample."""
    meanings = context.layout.measures if context.layout else {}
    named = context.source.value_column
    if named is not None and len(measures) > 1:
        place = _named_column(named, headings, measures)
    elif len(measures) == 1:
        (place,) = measures
    else:
        text = (
            "The file holds one sample, measured in several ways. Which did the "
            "training samples use?"
        )
        choices = [
            choice(meanings.get(name, quoted(name)), value_column=name)
            for name in measures.values()
        ]
        raise asking(question(None, text, *choices))
    others = [name for at, name in measures.items() if at != place]
    context.notes.leave_columns(others, f"the values are {quoted(headings[place])}")
    return {place: context.lone_sample}


def _named_column(named: str, headings: Names, measures: Names) -> int:
    """Find the column that the sender names, or numbers from 1."""
    for place, heading in headings.items():
        number = place + 1
        if name_key(named) in (name_key(heading), str(number), f"column {number}"):
            return place
    raise InvalidInputError(
        f"value_column: there is no column {quoted(named)}. "
        f"Choose among {listing(measures.values())}."
    )
