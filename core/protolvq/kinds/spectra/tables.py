"""A table with a row for each spectrum, and a column for each m/z."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, listing
from protolvq.io.sheet import first_rows
from protolvq.io.source import Source
from protolvq.io.table import expected_names, read_table
from protolvq.kinds.spectra.points import is_spoilt_number, names_points
from protolvq.kinds.spectra.spectrum import (
    KIND,
    axis_of,
    checked_spectrum,
    counts_points,
    names_a_mass,
)
from protolvq.kinds.vectors.files import read_file as read_vectors
from protolvq.measures.base import object_array

# A text is a table if one of its first rows has at least this many cells.
_NARROWEST_TABLE = 8
_SAMPLED_ROWS = 5
_SAMPLED_BYTES = 1 << 22


def is_text_table(content: bytes) -> bool:
    """Tell a table of spectra from the points of one, which may have many columns."""
    sampled = first_rows(content[:_SAMPLED_BYTES], _SAMPLED_ROWS)
    rows = [row.cells for row in sampled if not row.is_comment]
    is_wide = any(len(cells) >= _NARROWEST_TABLE for cells in rows)
    return is_wide and not any(map(names_points, rows))


def read_spectra_table(source: Source) -> Dataset:
    """Read the file of the field `spectra` as a table."""
    expected = expected_names(source)
    grid, _ = read_table(
        source.files[KIND], source.limits, Notes(), expected, names=source.known_ids
    )
    mass_columns = [name for name in grid.header if names_a_mass(name)]
    if len(mass_columns) < len(grid.header) / 2:
        raise InvalidInputError(
            "it is neither two columns of m/z and intensity, nor a table whose header "
            "holds the m/z."
        )
    objects = read_vectors(replace(source, wanted=mass_columns), KIND)
    axis = axis_of(objects.columns or [])
    if source.training and counts_points(axis):
        raise InvalidInputError(
            "its header counts the columns, and holds no masses. Head each column with "
            "its m/z, or send the table as vectors."
        )
    spectra = [
        checked_spectrum(axis, intensity, name_of(objects.ids, row))
        for row, intensity in enumerate(objects.values)
    ]
    objects = replace(objects, values=object_array(spectra), columns=None)
    return objects.with_notes(_spoilt_headings(grid.header), value_columns=[])


def _spoilt_headings(header: list[str]) -> list[str]:
    """Warn of columns that are not read, though they seem to hold intensities."""
    places = [place for place, name in enumerate(header) if names_a_mass(name)]
    # The first column may hold the ids, under any heading or none.
    spoilt = [
        name
        for place, name in enumerate(header[1:], start=1)
        if not names_a_mass(name)
        and (places[0] < place < places[-1] or is_spoilt_number(name))
    ]
    if not spoilt:
        return []
    return [
        f"The column {listing(spoilt)} was not read as intensities, since its heading "
        "is no m/z."
    ]


def read_member_table(content: bytes, source: Source) -> Dataset:
    """Read a table in a collection. Its reader needs a file, so it is written out."""
    with tempfile.NamedTemporaryFile(dir=_scratch_folder(source.files[KIND])) as file:
        file.write(content)
        file.flush()
        files = {**source.files, KIND: Path(file.name)}
        return read_spectra_table(replace(source, files=files))


def _scratch_folder(collection: Path) -> Path | None:
    """Give an archive's own folder, if that can be written. None is the system's."""
    if collection.is_dir() or not os.access(collection.parent, os.W_OK):
        return None
    return collection.parent
