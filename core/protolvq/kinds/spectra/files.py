"""Files of spectra.

They are one instrument file, a table with m/z as its header, or a zip, tar or folder of
those.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, listing
from protolvq.io.archives import is_collection, read_bytes
from protolvq.io.source import Source
from protolvq.kinds.spectra.bruker import FID, SETTINGS_FILES
from protolvq.kinds.spectra.collection import Members
from protolvq.kinds.spectra.paths import as_the_sender_calls_them, ids_of_paths
from protolvq.kinds.spectra.points import read_points
from protolvq.kinds.spectra.remarks import Remarks
from protolvq.kinds.spectra.scans import Scans, is_xml, read_xml
from protolvq.kinds.spectra.spectrum import KIND
from protolvq.kinds.spectra.tables import is_text_table, read_spectra_table
from protolvq.kinds.spectra.zeros import with_zeros
from protolvq.measures.base import object_array

# How a workbook begins, and how a Parquet file does.
_TABLE_SIGNATURES = (b"PK", b"PAR1")
_EMPTY = "It is empty: the file has no points for it."
# An empty spectrum is measured as these points, so that it gets its row.
_NO_SIGNAL = np.array([[1, 2], [0, 0]], np.float32)
_MOST_EMPTY_LISTED = 100


def read_file(source: Source) -> Dataset:
    """Read the file of the field `spectra`."""
    path = source.files[KIND]
    if _is_flex_file(path):
        # Any file of a Bruker spectrum stands for its folder.
        path = path.parent
    if is_collection(path):
        return _from_collection(path, source)
    objects = _from_instrument_file(path, source)
    return read_spectra_table(source) if objects is None else objects


def _is_flex_file(path: Path) -> bool:
    if path.name not in (FID, *SETTINGS_FILES):
        return False
    return any(path.with_name(name).exists() for name in SETTINGS_FILES)


def _from_instrument_file(path: Path, source: Source) -> Dataset | None:
    """Read mzML, mzXML or two columns of text. None for other files."""
    content = read_bytes(path, source.limits)
    name = path.name.removesuffix(".gz")
    remarks = Remarks()
    scans: Scans | None = None
    if is_xml(content):
        scans = read_xml(content, name, remarks)
    elif not content.startswith(_TABLE_SIGNATURES) and not is_text_table(content):
        scans = read_points(content, name, source, remarks)
    if scans is None:
        return None

    stem = PurePosixPath(name).stem
    spectra = as_the_sender_calls_them(scans, stem, source).by_id(stem)
    for spot, spectrum in spectra.items():
        if spectrum is not None:
            spectra[spot] = with_zeros(spectrum, remarks, source.is_for_old_model)
    source.limits.check_shape(len(spectra), 1)
    objects = _as_dataset(spectra, "one instrument file", source)
    objects = replace(objects, ids_are_places=len(spectra) > 1)
    return objects.with_notes(remarks.warnings())


def _from_collection(path: Path, source: Source) -> Dataset:
    """Read a zip, a tar or a folder."""
    remarks = Remarks()
    members = Members(path, source, remarks)
    members.read()
    paths = members.paths_in_order()
    ids = ids_of_paths(paths, source)
    spectra = dict(zip(ids, map(members.spectra.get, paths), strict=True))
    objects = _as_dataset(spectra, "a collection of files", source)
    objects = replace(objects, ids_are_places=members.has_spots)
    return objects.with_notes(*members.notes).with_notes(remarks.warnings())


def _as_dataset(
    spectra: Mapping[str, Floats | None], layout: str, source: Source
) -> Dataset:
    """Make objects of spectra by id, where None is an empty one.

    In training an empty spot is left out, and needs no label. Otherwise it is flagged.
    """
    empty = [name for name, spectrum in spectra.items() if spectrum is None]
    if source.training and len(empty) == len(spectra):
        raise InvalidInputError("every spectrum in it is empty.")
    keeps_empty = not source.training
    ids = [name for name in spectra if keeps_empty or spectra[name] is not None]
    found = [spectra[name] for name in ids]
    objects = Dataset(
        KIND,
        object_array(_NO_SIGNAL if points is None else points for points in found),
        ids,
        columns=None,
        reading=Reading(layout=layout),
        unusable={row: _EMPTY for row, points in enumerate(found) if points is None},
        ids_are_paths=True,
    )
    if keeps_empty or not empty:
        return objects
    note = f"{listing(empty, _MOST_EMPTY_LISTED)}. {_EMPTY}"
    return objects.with_notes([f"Left out {note}"], left_out=[note])
