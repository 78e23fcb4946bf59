"""Files of spectra: one instrument file, a table with m/z as its header, or a zip, tar or folder of those."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path, PurePosixPath

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.archives import is_collection, members, read_bytes
from protolvq.io.sheet import first_rows
from protolvq.io.source import Source, naming
from protolvq.io.table import expected_names, read_table
from protolvq.kinds.spectra.formats import is_xml, read_flex, read_points, read_xml
from protolvq.kinds.spectra.spectrum import KIND, axis_of, checked_spectrum, is_axis
from protolvq.kinds.vectors.files import read_file as read_vectors
from protolvq.measures.base import object_array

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
_FLEX_FILES = ("acqu", "fid")
_NARROWEST_TABLE = 8


def _named(name: str, spectra: list[Floats]) -> dict[str, Floats]:
    return {
        name if len(spectra) == 1 else f"{name}#{number}": each
        for number, each in enumerate(spectra, start=1)
    }


def _is_table(content: bytes) -> bool:
    return any(
        len(row.cells) >= _NARROWEST_TABLE
        for row in first_rows(content[: 1 << 22], 5)
        if not row.is_comment
    )


def _from_table(source: Source) -> Dataset:
    grid, _ = read_table(
        source.files[KIND],
        source.limits,
        Notes(),
        expected_names(source),
        names=source.known_ids,
    )
    if (
        len(wanted := [name for name in grid.header if is_axis(name)])
        < len(grid.header) / 2
    ):
        raise InvalidInputError(
            "it is neither two columns of m/z and intensity, nor a table whose header holds the m/z."
        )
    objects = read_vectors(replace(source, wanted=wanted), KIND)
    axis, ids = axis_of(objects.columns or []), objects.ids
    values = object_array(
        checked_spectrum(axis, row, name_of(ids, place))
        for place, row in enumerate(objects.values)
    )
    return replace(objects, values=values, columns=None).noting(value_columns=[])


def _member_table(content: bytes, source: Source) -> dict[str, Floats]:
    with tempfile.NamedTemporaryFile(
        dir=None
        if source.files[KIND].is_dir()
        or not os.access(source.files[KIND].parent, os.W_OK)
        else source.files[KIND].parent
    ) as file:
        file.write(content)
        file.flush()
        table = _from_table(
            replace(source, files={**source.files, KIND: Path(file.name)})
        )
    return dict(zip(table.names, table.values, strict=True))


def _from_collection(path: Path, source: Source) -> Dataset:
    found, halves, others = (
        dict[str, Floats](),
        dict[PurePosixPath, dict[str, bytes]](),
        list[str](),
    )
    for name, content in members(path, source.limits):
        member, spectra = PurePosixPath(name), dict[str, Floats]()
        stem, ending = str(member.with_suffix("")), member.suffix.lower()
        if member.name in _FLEX_FILES:
            (pair := halves.setdefault(member.parent, {}))[member.name] = content
            if len(pair) == len(_FLEX_FILES):
                title = "/".join(member.parts[:-2]) or path.name
                spectra = {
                    title: read_flex(
                        pair["acqu"], halves.pop(member.parent)["fid"], title
                    )
                }
        elif ending in (".mzml", ".mzxml"):
            spectra = _named(stem, read_xml(content, name))
        elif (
            ending not in _TEXT_ENDINGS
            or "pdata" in member.parts
            or member.parent.name.endswith(("SLin", "SRef"))
        ):
            others += [name] if ending else []
        elif _is_table(content):
            with naming(quoted(name)):
                spectra = _member_table(content, source)
        elif (points := read_points(content, name)) is not None:
            spectra = {stem: points}
        elif not content.strip():
            raise InvalidInputError(
                f"{quoted(name)} is empty. Send it again, or leave it out."
            )
        else:
            others.append(name)
        if repeated := spectra.keys() & found.keys():
            raise InvalidInputError(
                f"the spectrum {listing(repeated)} is there twice. Keep one file of each."
            )
        found |= spectra
        source.limits.check_shape(len(found), 1)
    for folder, pair in halves.items():
        raise InvalidInputError(
            f"the Bruker folder {quoted(folder)} has only its {next(iter(pair))} file. It needs acqu and fid."
        )
    if not found:
        raise InvalidInputError(
            "it holds no spectrum. Pack mzML, mzXML, Bruker flex folders, or text of two columns."
        )
    ids, known_ids = sorted(found), source.known_ids
    # Zipping a folder puts its name in front of every path.
    if (
        known_ids
        and found.keys().isdisjoint(known_ids)
        and all(name.partition("/")[2] in known_ids for name in ids)
    ):
        found = {name.partition("/")[2]: each for name, each in found.items()}
        ids = [name.partition("/")[2] for name in ids]
    reading = Reading(
        layout="a collection of files",
        left_out=[f"{listing(others)} (no spectrum)"] * bool(others),
    )
    return Dataset(
        KIND, object_array(found[name] for name in ids), ids, None, reading=reading
    )


def read_file(source: Source) -> Dataset:
    """Read the file of the field `spectra`."""
    path = source.files[KIND]
    if is_collection(
        path := path.parent
        if path.name in _FLEX_FILES and path.with_name("acqu").exists()
        else path
    ):
        return _from_collection(path, source)
    content, name = read_bytes(path, source.limits), path.name.removesuffix(".gz")
    if is_xml(content):
        spectra = read_xml(content, name)
    elif (
        content.startswith((b"PK", b"PAR1"))
        or _is_table(content)
        or (points := read_points(content, name)) is None
    ):
        return _from_table(source)
    else:
        spectra = [points]
    found = _named(PurePosixPath(name).stem, spectra)
    return Dataset(
        KIND,
        object_array(found.values()),
        list(found),
        None,
        reading=Reading(layout="one instrument file"),
    )
