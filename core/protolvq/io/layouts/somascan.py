"""SomaScan's ADAT files.

Below `^TABLE_BEGIN` stand rows that describe the reagents, then the headings of the
facts about the samples, and then the samples. One column, which holds the names of
those first rows, divides the facts on its left from the values on its right.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from protolvq.dataset.ids import name_key
from protolvq.errors import InvalidInputError
from protolvq.io.layouts import plates
from protolvq.io.layouts.layout import Context, new_row, place_of
from protolvq.io.row import Row

_CONTROL_SAMPLES = ("calibrator", "buffer", "qc", "blank")
_CONTROL_REAGENT = re.compile(r"hybridization|spuriomer|non-?(biotin|cleavable)", re.I)


class _Top(NamedTuple):
    """The headings of the facts, and the reagents' two rows that matter."""

    header: Row
    divider: int
    seq_ids: Row
    types: Row | None


def find_adat(head: list[Row], context: Context) -> int | None:
    """Recognise the file by the heading of its first section."""
    names = [row.name for row in head]
    return names.index("^HEADER") if "^HEADER" in names else None


def adat_table(head: list[Row], rest: Iterator[Row], context: Context) -> Iterator[Row]:
    """Give a row for each sample and a column for each SeqId, without the controls."""
    rows = chain(head, rest)
    top = _read_top(rows)
    facts = [top.header.cell(place) for place in range(top.divider)]
    samples = _without_controls(list(rows), facts, top, context)
    id_place = _id_place(facts, samples, context)
    context.source = replace(context.source, remembered_id_column=facts[id_place])

    check_place = place_of(facts, "rowcheck")
    failed = [
        row.cell(id_place)
        for row in samples
        if row.cell(check_place).upper() in ("FLAG", "FAIL")
    ]
    plates.note_failed_checks(failed, "RowCheck", context)

    asked_for = [at for at in plates.asked_for(facts, context) if at != id_place]
    used = [id_place, *asked_for]
    unused = [name for place, name in enumerate(facts) if place not in used]
    context.notes.leave_columns(unused, "facts about the samples")
    for place in plates.about_subjects(facts):
        if place not in used:
            context.facts[facts[place]] = {
                row.cell(id_place): row.cell(place) for row in samples
            }

    features = _features(top, context)
    headings = [facts[place] for place in used]
    yield new_row(top.header.line, [*headings, *features.values()])
    for row in samples:
        yield new_row(row.line, [row.cell(place) for place in (*used, *features)])


def _read_top(rows: Iterator[Row]) -> _Top:
    """Read up to the headings of the facts, and leave the samples in `rows`."""
    for row in rows:
        if row.name == "^TABLE_BEGIN":
            break
    descriptions: dict[str, Row] = {}
    divider = 0
    for row in rows:
        if row.name and "SeqId" in descriptions:
            return _Top(row, divider, descriptions["SeqId"], descriptions.get("Type"))
        divider = next(place for place, cell in enumerate(row.cells) if cell.strip())
        descriptions[row.cell(divider)] = row
    raise InvalidInputError(
        "this SomaScan ADAT file has no table with a row of SeqIds below ^TABLE_BEGIN. "
        "Send it whole, as it was delivered."
    )


def _without_controls(
    rows: list[Row], facts: list[str], top: _Top, context: Context
) -> list[Row]:
    """Give the rows of the study's own samples, and refuse one that is not whole."""
    type_place = place_of(facts, "sampletype")
    width = len(top.seq_ids.cells)
    samples = []
    controls = []
    for row in rows:
        sample_type = row.cell(type_place)
        if sample_type.casefold() in _CONTROL_SAMPLES:
            controls.append(sample_type)
        elif len(row.cells) <= width <= row.width and not row.cell(top.divider):
            samples.append(row)
        elif not row.is_comment:
            raise InvalidInputError(
                f"line {row.line}: in this SomaScan ADAT file, the row's values do not "
                "stand below the SeqIds. Send the file as it was delivered."
            )
    plates.note_controls(controls, "control sample", context.notes)
    return samples


def _id_place(facts: list[str], samples: list[Row], context: Context) -> int:
    """Find the ids: the column that is named, holds the labels' ids, or is SampleId."""
    source = context.source
    keys = [name_key(name) for name in facts]
    if source.id_column and name_key(source.id_column) in keys:
        return keys.index(name_key(source.id_column))

    usual = [name_key(source.remembered_id_column or "sampleid"), "sampleid"]
    places = [keys.index(key) for key in usual if key in keys]
    if not places:
        raise InvalidInputError(
            "this SomaScan ADAT file has no column SampleId. Name the column of ids in "
            "id_column (--id-column)."
        )

    def n_known(place: int) -> int:
        cells = {row.cell(place) for row in samples}
        return len(cells.intersection(source.known_ids))

    if n_known(places[0]):
        return places[0]
    # Small numbers, such as those of slides, could match numbered samples by chance.
    places += [at for at, key in enumerate(keys) if _may_hold_ids(key)]
    return max(places, key=n_known)


def _may_hold_ids(key: str) -> bool:
    return key.startswith(("sample", "subject", "barcode", "ext"))


def _features(top: _Top, context: Context) -> dict[int, str]:
    """Name the reagents by their places, without those that only check the assay."""
    names = {}
    controls = []
    for place in range(top.divider + 1, len(top.seq_ids.cells)):
        name = top.seq_ids.cell(place)
        # SomaDataIO, the makers' package for R, writes 10000-28 as seq.10000.28.
        as_in_r = "seq." + name.replace("-", ".")
        reagent_type = top.types.cell(place) if top.types else ""
        if as_in_r in context.wanted:
            names[place] = as_in_r
        elif name in context.wanted or not _CONTROL_REAGENT.match(reagent_type):
            names[place] = name
        else:
            controls.append(reagent_type)
    plates.note_controls(controls, "control reagent", context.notes)
    return names
