"""Files of spectra.

They are one instrument file, a table with m/z as its header, or a zip, tar or folder of
those.
"""

import os
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.archives import is_collection, members, read_bytes
from protolvq.io.sheet import first_rows
from protolvq.io.source import Source, errors_about
from protolvq.io.table import expected_names, read_table
from protolvq.kinds.spectra.formats import is_xml, read_flex, read_points, read_xml
from protolvq.kinds.spectra.spectrum import (
    KIND,
    axis_of,
    checked_spectrum,
    names_a_mass,
)
from protolvq.kinds.vectors.files import read_file as read_vectors
from protolvq.measures.base import object_array

_XML_ENDINGS = (".mzml", ".mzxml")
_TEXT_ENDINGS = (
    ".txt",
    ".csv",
    ".tsv",
    ".tab",
    ".dat",
    ".asc",
    ".xy",
    ".ascii",
    ".pkl",
    ".peaks",
)
# A Bruker flex spectrum is a folder with these two files.
_FLEX_FILES = ("acqu", "fid")
# How a workbook begins, and how a Parquet file does.
_TABLE_SIGNATURES = (b"PK", b"PAR1")
# A text is a table if one of its first rows has at least this many cells.
_NARROWEST_TABLE = 8
_SAMPLED_ROWS = 5
_SAMPLED_BYTES = 1 << 22

_SpectraById = dict[str, Floats]


def read_file(source: Source) -> Dataset:
    """Read the file of the field `spectra`."""
    path = source.files[KIND]
    if path.name in _FLEX_FILES and path.with_name("acqu").exists():
        # Either file of a Bruker spectrum stands for its folder.
        path = path.parent
    if is_collection(path):
        return _from_collection(path, source)

    content = read_bytes(path, source.limits)
    name = path.name.removesuffix(".gz")
    spectra = _instrument_spectra(content, name)
    if spectra is None:
        return _from_table(source)
    by_id = _named(PurePosixPath(name).stem, spectra)
    values = object_array(by_id.values())
    reading = Reading(layout="one instrument file")
    return Dataset(KIND, values, ids=list(by_id), columns=None, reading=reading)


def _instrument_spectra(content: bytes, name: str) -> list[Floats] | None:
    """Give the spectra of mzML, mzXML or two columns of text. None for other files."""
    if is_xml(content):
        return read_xml(content, name)
    if content.startswith(_TABLE_SIGNATURES) or _is_text_table(content):
        return None
    spectrum = read_points(content, name)
    return None if spectrum is None else [spectrum]


def _named(name: str, spectra: list[Floats]) -> _SpectraById:
    """Give a file's spectra its name, and a number each if there are several."""
    if len(spectra) == 1:
        return {name: spectra[0]}
    numbered = enumerate(spectra, start=1)
    return {f"{name}#{number}": spectrum for number, spectrum in numbered}


def _is_text_table(content: bytes) -> bool:
    rows = first_rows(content[:_SAMPLED_BYTES], _SAMPLED_ROWS)
    return any(len(row.cells) >= _NARROWEST_TABLE for row in rows if not row.is_comment)


def _from_table(source: Source) -> Dataset:
    """Read a table with a row for each spectrum, and a column for each m/z."""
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
    spectra = [
        checked_spectrum(axis, intensity, name_of(objects.ids, row))
        for row, intensity in enumerate(objects.values)
    ]
    objects = replace(objects, values=object_array(spectra), columns=None)
    return objects.with_notes(value_columns=[])


def _from_collection(path: Path, source: Source) -> Dataset:
    """Read a zip, a tar or a folder."""
    collection = _Collection(path.name, source)
    for name, content in members(path, source.limits):
        collection.add(name, content)
    collection.check_complete()

    spectra = collection.spectra
    ids = sorted(spectra)
    if _has_extra_folder(ids, source.known_ids):
        spectra = {_without_folder(name): spectra[name] for name in spectra}
        ids = [_without_folder(name) for name in ids]

    left_out = []
    if collection.skipped:
        left_out.append(f"{listing(collection.skipped)} (no spectrum)")
    reading = Reading(layout="a collection of files", left_out=left_out)
    values = object_array(spectra[name] for name in ids)
    return Dataset(KIND, values, ids, columns=None, reading=reading)


def _has_extra_folder(ids: list[str], known_ids: Collection[str]) -> bool:
    """Tell whether ids are known only without their first folder.

    Zipping a folder puts its name in front of every path.
    """
    if not known_ids or not set(ids).isdisjoint(known_ids):
        return False
    return all(_without_folder(name) in known_ids for name in ids)


def _without_folder(name: str) -> str:
    return name.partition("/")[2]


class _Collection:
    """Gathers the spectra of an archive or a folder, one member at a time.

    Attributes
    ----------
    spectra : dict
        The spectra so far, by id.
    skipped : list of str
        The members that hold no spectrum.
    """

    def __init__(self, name: str, source: Source) -> None:
        self.spectra: _SpectraById = {}
        self.skipped: list[str] = []
        self._name = name
        self._source = source
        # The Bruker folders of which only one file has come so far, with that file.
        self._incomplete: dict[PurePosixPath, dict[str, bytes]] = {}

    def add(self, name: str, content: bytes) -> None:
        """Read one member."""
        spectra = self._read(name, content)
        repeated = spectra.keys() & self.spectra.keys()
        if repeated:
            raise InvalidInputError(
                f"the spectrum {listing(repeated)} is there twice. "
                "Keep one file of each."
            )
        self.spectra |= spectra
        self._source.limits.check_shape(len(self.spectra), 1)

    def check_complete(self) -> None:
        """Refuse a collection with half a Bruker folder, or without any spectrum."""
        if self._incomplete:
            folder, files = next(iter(self._incomplete.items()))
            (present,) = files
            raise InvalidInputError(
                f"the Bruker folder {quoted(folder)} has only its {present} file. "
                "It needs acqu and fid."
            )
        if not self.spectra:
            raise InvalidInputError(
                "it holds no spectrum. "
                "Pack mzML, mzXML, Bruker flex folders, or text of two columns."
            )

    def _read(self, name: str, content: bytes) -> _SpectraById:
        member = PurePosixPath(name)
        stem = str(member.with_suffix(""))
        ending = member.suffix.lower()
        if member.name in _FLEX_FILES:
            return self._read_flex(member, content)
        if ending in _XML_ENDINGS:
            return _named(stem, read_xml(content, name))
        if ending not in _TEXT_ENDINGS or _is_in_flex_folder(member):
            if ending:
                self.skipped.append(name)
            return {}
        if _is_text_table(content):
            with errors_about(quoted(name)):
                return _member_table(content, self._source)

        spectrum = read_points(content, name)
        if spectrum is not None:
            return {stem: spectrum}
        if not content.strip():
            raise InvalidInputError(
                f"{quoted(name)} is empty. Send it again, or leave it out."
            )
        self.skipped.append(name)
        return {}

    def _read_flex(self, member: PurePosixPath, content: bytes) -> _SpectraById:
        """Keep a Bruker folder's first file, and give its spectrum with the second."""
        files = self._incomplete.setdefault(member.parent, {})
        files[member.name] = content
        if len(files) < len(_FLEX_FILES):
            return {}
        del self._incomplete[member.parent]
        # The id leaves out the last two parts, such as 1SLin/fid.
        name = "/".join(member.parts[:-2]) or self._name
        return {name: read_flex(files["acqu"], files["fid"], name)}


def _is_in_flex_folder(member: PurePosixPath) -> bool:
    """Tell the further files that Bruker's software writes beside a spectrum."""
    return "pdata" in member.parts or member.parent.name.endswith(("SLin", "SRef"))


def _member_table(content: bytes, source: Source) -> _SpectraById:
    """Read a table in a collection. Its reader needs a file, so it is written out."""
    with tempfile.NamedTemporaryFile(dir=_scratch_folder(source.files[KIND])) as file:
        file.write(content)
        file.flush()
        files = {**source.files, KIND: Path(file.name)}
        table = _from_table(replace(source, files=files))
    return dict(zip(table.names, table.values, strict=True))


def _scratch_folder(collection: Path) -> Path | None:
    """Give an archive's own folder, if that can be written. None is the system's."""
    if collection.is_dir() or not os.access(collection.parent, os.W_OK):
        return None
    return collection.parent
