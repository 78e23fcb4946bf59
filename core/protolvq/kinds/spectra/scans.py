"""The scans of an mzML or mzXML file: one spectrum, replicates, or a plate's spots."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.spectra import numpress
from protolvq.kinds.spectra.remarks import Remarks
from protolvq.kinds.spectra.spectrum import checked_spectrum

# This much of a file's beginning shows its root element.
_HEAD = 4096
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_XML_ROOT = re.compile(rb"<(indexedmzML|mzML|mzXML)\b")

# The spots of the largest plate.
_MOST_SCANS = 1536
# A few scans of one spot may be replicates, but at more times they are a run.
_MOST_RETENTION_TIMES = 2
# An id such as "scan=3" or "3" only counts the scans.
_COUNTING_ID = re.compile(r"\d*|.*=.*")
_ZLIB = "zlib compression"


class Scans(NamedTuple):
    """The MS1 spectra of one file.

    Attributes
    ----------
    spectra : list
        In the file's order, with None for an empty one.
    names : list of str or None
        Their distinct names, if there are several spectra and the file names each.
    """

    spectra: list[Floats | None]
    names: list[str] | None = None

    def by_id(self, stem: str, *, folder: str = "") -> dict[str, Floats | None]:
        """Call the spectra by their names after `folder`, or else after the file."""
        if self.names is not None:
            ids = [folder + name for name in self.names]
        elif len(self.spectra) == 1:
            ids = [stem]
        else:
            ids = [f"{stem}#{place + 1}" for place in range(len(self.spectra))]
        return dict(zip(ids, self.spectra, strict=True))


class _Scan(NamedTuple):
    """One scan, with all the `fields` that pyteomics gives. `spot` may be empty."""

    ms_level: int
    retention_time: object
    spot: str
    n_points: int
    fields: Mapping[str, Any]

    @property
    def name(self) -> str:
        """The scan's spot, or else an id that is more than a number, or else ""."""
        own_id = str(self.fields.get("id", "")).strip()
        return self.spot or ("" if _COUNTING_ID.fullmatch(own_id) else own_id)


class _NoVocabulary:
    """Keeps pyteomics from downloading a vocabulary, only to learn values' types."""

    def __getitem__(self, accession: str) -> SimpleNamespace:
        return SimpleNamespace(name=accession, relationship=())


def is_xml(content: bytes) -> bool:
    """Tell mzML and mzXML from text."""
    return _XML.match(content) is not None


def read_xml(content: bytes, name: str, remarks: Remarks) -> Scans:
    """Give the MS1 spectra of an mzML or mzXML file."""
    if not _XML_ROOT.search(content[:_HEAD]):
        raise InvalidInputError(
            f"{quoted(name)} is XML, but neither mzML nor mzXML. "
            "Convert it with msconvert."
        )
    if b"<!DOCTYPE" in content or b"<!ENTITY" in content:
        raise InvalidInputError(
            f"{quoted(name)} declares a document type or entities, which no instrument "
            "writes. Convert it again."
        )
    try:
        # A damaged array may decode to infinities, which are then refused.
        with np.errstate(all="ignore"):
            return _ms1_scans(content, name, remarks)
    except InvalidInputError:
        raise
    # lxml's errors are SyntaxErrors, and pyteomics raises plain exceptions.
    except Exception as error:
        raise InvalidInputError(
            f"{quoted(name)} is cut short or damaged ({quoted(error)}). Send it again."
        ) from None


def _ms1_scans(content: bytes, name: str, remarks: Remarks) -> Scans:
    """Collect the MS1 scans, and refuse a file that is a run, or has none."""
    spectra: list[Floats | None] = []
    names = []
    times_by_spot = defaultdict[str, set[object]](set)
    has_fragments = False
    for scan in _scans(content):
        if scan.ms_level != 1:
            has_fragments = True
            remarks.add("the peaks are fragments (MS/MS). Those were left out.")
            continue
        times = times_by_spot[scan.spot]
        times.add(scan.retention_time)
        if len(spectra) >= _MOST_SCANS or len(times) > _MOST_RETENTION_TIMES:
            raise InvalidInputError(
                f"{quoted(name)} holds many scans, as an LC-MS run does. Each object "
                "is one spectrum: sum the scans first, save a plate's spots as a file "
                "each, or send a table of features as vectors."
            )
        spectra.append(_spectrum(scan, name))
        names.append(scan.name)

    if not spectra:
        holds = "no spectrum"
        if has_fragments:
            holds = "only MS/MS spectra, and no MS1 spectrum"
        raise InvalidInputError(
            f"{quoted(name)} holds {holds}. Send the spectrum of the whole sample."
        )
    return Scans(spectra, _distinct_names(names))


def _spectrum(scan: _Scan, file_name: str) -> Floats | None:
    """Give a scan's points, or None if it has fewer than two."""
    mz = scan.fields.get("m/z array", ())
    intensity = scan.fields.get("intensity array", ())
    if max(scan.n_points, len(mz), len(intensity)) < 2:
        return None
    name = quoted(file_name)
    if scan.name:
        name = f"{quoted(scan.name)} of {name}"
    if len(mz) < 2 and len(intensity) < 2:
        raise InvalidInputError(
            f"spectrum {name} lacks its {scan.n_points} points. Convert it again."
        )
    return checked_spectrum(mz, intensity, name)


def _distinct_names(names: list[str]) -> list[str] | None:
    """Number the scans that share a name: A1, A1, A2 become A1#1, A1#2, A2.

    None unless the names tell some scans apart.
    """
    counts = Counter(names)
    if len(counts) < 2 or "" in counts:
        return None
    seen = Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if counts[name] == 1 else f"{name}#{seen[name]}")
    return distinct if len(set(distinct)) == len(names) else None


def _scans(content: bytes) -> Iterator[_Scan]:
    options = {"use_index": False, "read_schema": False, "huge_tree": True}
    if b"<mzXML" in content[:_HEAD]:
        return _mzxml_scans(io.BytesIO(content), options)
    return _mzml_scans(io.BytesIO(content), options)


def _mzxml_scans(file: io.BytesIO, options: Mapping[str, bool]) -> Iterator[_Scan]:
    from pyteomics import mzxml

    for fields in mzxml.MzXML(file, **options):
        yield _Scan(
            ms_level=fields.get("msLevel", 1),
            retention_time=fields.get("retentionTime"),
            spot=str(fields.get("maldi", {}).get("spotID", "")).strip(),
            n_points=int(fields.get("peaksCount", 0)),
            fields=fields,
        )


def _mzml_scans(file: io.BytesIO, options: Mapping[str, bool]) -> Iterator[_Scan]:
    from pyteomics import mzml

    class Reader(mzml.MzML):  # type: ignore[misc]
        compression_type_map = mzml.MzML.compression_type_map | numpress.DECODERS

        def _determine_compression(self, info: dict[str, Any]) -> object:
            _join_compressions(info)
            return super()._determine_compression(info)

    for fields in Reader(file, cv=_NoVocabulary(), **options):
        acquisitions = fields.get("scanList", {}).get("scan", [{}])
        yield _Scan(
            ms_level=fields.get("ms level", 1),
            retention_time=acquisitions[0].get("scan start time"),
            spot=str(fields.get("spotID", "")).strip(),
            n_points=int(fields.get("defaultArrayLength", 0)),
            fields=fields,
        )


def _join_compressions(terms: dict[str, Any]) -> None:
    """Leave one term of compression among those of an array with numpress.

    Older files name zlib in a term of its own, and pyteomics would take either.
    """
    for name in numpress.DECODERS.keys() & terms.keys():
        terms.pop("no compression", None)
        if _ZLIB in terms:
            del terms[_ZLIB]
            joined = name.removesuffix(numpress.AND_ZLIB) + numpress.AND_ZLIB
            terms[joined] = terms.pop(name)
