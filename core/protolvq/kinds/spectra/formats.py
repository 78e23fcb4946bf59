"""The formats of one instrument file: mzML, mzXML, Bruker flex and columns of text."""

import io
import math
import re
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.delimited import find_separator
from protolvq.io.numbers import Numbers
from protolvq.io.sheet import decoded
from protolvq.kinds.spectra.spectrum import checked_spectrum

# This much of a file's beginning shows its root element, or its separator.
_HEAD = 4096

_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_XML_ROOT = re.compile(rb"<(indexedmzML|mzML|mzXML)\b")
# A few scans may be replicates, but more than these are a run over time.
_MOST_SCANS = 50
_MOST_RETENTION_TIMES = 2

# A line of Bruker's acqu file, such as `##$TD= 20000`.
_ACQU_LINE = re.compile(rb"(?m)^##\$(\w+)= *([^\r\n]*)")
_FID_BYTES_PER_POINT = 4

# A line that begins with two numbers, and how far into a text it is looked for.
_FIRST_POINT = re.compile(
    r"(?m)^[ \t]*\"?[-+]?[.,]?\d[-+\d.,eE\u00a0\u202f]*\"?[ \t,;|]+\"?[-+]?[.,]?\d"
)
_LONGEST_PREAMBLE = 1 << 16
_MASS_NAME = re.compile(r"(?i)m[/._]?z|mass")
_INTENSITY_NAME = re.compile(r"(?i)intens|height|abundance|counts?$")
# With more points, a text is no list of peaks that is sorted by their intensity.
_SURELY_A_PROFILE = 500


class _Scan(NamedTuple):
    """One scan of an XML file, with all the `fields` that pyteomics gives."""

    ms_level: int
    retention_time: object
    fields: Mapping[str, Any]


class _NoVocabulary:
    """Keeps pyteomics from downloading a vocabulary, only to learn values' types."""

    def __getitem__(self, accession: str) -> SimpleNamespace:
        return SimpleNamespace(name=accession, relationship=())


def is_xml(content: bytes) -> bool:
    """Tell mzML and mzXML from text."""
    return _XML.match(content) is not None


def read_xml(content: bytes, name: str) -> list[Floats]:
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
        return _ms1_spectra(content, name)
    except InvalidInputError:
        raise
    # lxml's errors are SyntaxErrors, and pyteomics raises plain exceptions.
    except Exception as error:
        raise InvalidInputError(
            f"{quoted(name)} is cut short or damaged ({quoted(error)}). Send it again."
        ) from None


def _ms1_spectra(content: bytes, name: str) -> list[Floats]:
    """Collect the MS1 scans, and refuse a file that has too many of them, or none."""
    spectra: list[Floats] = []
    times = set()
    has_fragments = False
    for scan in _scans(content):
        if scan.ms_level != 1:
            has_fragments = True
            continue
        times.add(scan.retention_time)
        if len(spectra) >= _MOST_SCANS or len(times) > _MOST_RETENTION_TIMES:
            raise InvalidInputError(
                f"{quoted(name)} holds many scans, as an LC-MS run does. Each object "
                "is one spectrum: sum the scans first, save a plate's spots as a file "
                "each, or send a table of features as vectors."
            )
        mz = scan.fields["m/z array"]
        intensity = scan.fields["intensity array"]
        spectra.append(checked_spectrum(mz, intensity, quoted(name)))

    if not spectra:
        holds = "no spectrum"
        if has_fragments:
            holds = "only MS/MS spectra, and no MS1 spectrum"
        raise InvalidInputError(
            f"{quoted(name)} holds {holds}. Send the spectrum of the whole sample."
        )
    return spectra


def _scans(content: bytes) -> Iterator[_Scan]:
    from pyteomics import mzml, mzxml

    file = io.BytesIO(content)
    options = {"use_index": False, "read_schema": False, "huge_tree": True}
    if b"<mzXML" in content[:_HEAD]:
        for fields in mzxml.MzXML(file, **options):
            yield _Scan(fields.get("msLevel", 1), fields.get("retentionTime"), fields)
    else:
        for fields in mzml.MzML(file, cv=_NoVocabulary(), **options):
            acquisitions = fields.get("scanList", {}).get("scan", [{}])
            start_time = acquisitions[0].get("scan start time")
            yield _Scan(fields.get("ms level", 1), start_time, fields)


def read_flex(acqu: bytes, fid: bytes, name: str) -> Floats:
    """Give a Bruker flex spectrum, from the contents of its two files.

    `fid` holds the intensities at the times of flight t = DELAY + DW * i. Each mass m
    solves t = ML2 + sqrt(1e12 / ML1) * sqrt(m) + ML3 * m.
    """
    settings = {key.decode(): value for key, value in _ACQU_LINE.findall(acqu)}
    try:
        delay, dwell, count, ml1, ml2, ml3 = (
            float(settings[key]) for key in ("DELAY", "DW", "TD", "ML1", "ML2", "ML3")
        )
        slope = math.sqrt(1e12 / ml1)
        n_points = int(count)
    except (KeyError, ValueError, ZeroDivisionError, OverflowError) as error:
        raise InvalidInputError(
            f"the acqu file of {quoted(name)} is cut short or damaged "
            f"({quoted(error)})."
        ) from None

    n_stored = len(fid) // _FID_BYTES_PER_POINT
    if not 0 < n_points <= n_stored:
        raise InvalidInputError(
            f"the fid file of {quoted(name)} is cut short: it has {n_stored} of "
            f"{n_points} points."
        )
    is_big_endian = settings.get("BYTORDA", b"0").strip() == b"1"
    intensity = np.frombuffer(fid, ">i4" if is_big_endian else "<i4", n_points)

    flight = delay + dwell * np.arange(n_points) - ml2
    with np.errstate(all="ignore"):
        # This form of the quadratic's root stays exact as ML3 goes to 0.
        discriminant = slope**2 + 4 * ml3 * flight
        mass_roots = 2 * flight / (slope + np.sqrt(discriminant))
        # A negative root gives a negative mass, which is then dropped.
        mz = mass_roots * np.abs(mass_roots)
        return checked_spectrum(mz, intensity, quoted(name))


def read_points(content: bytes, name: str) -> Floats | None:
    """Give the spectrum in a text with columns of m/z and intensity.

    None where the text holds no such points.
    """
    text = decoded(content)
    first_point = _FIRST_POINT.search(text, 0, _LONGEST_PREAMBLE)
    if first_point is None:
        return None
    preamble = text[: first_point.start()]
    header = preamble.rstrip().rpartition("\n")[2]
    text = text[first_point.start() :].strip()

    whole_lines = text[:_HEAD].rpartition("\n")[0]
    separator = find_separator(whole_lines or text) or " "
    if separator == " ":
        text = _with_single_spaces(text)
    if '"' in text:
        text = _unquoted_with_tabs(text, separator)
        cells, width = _split_cells(text, "\t", name)
    else:
        cells, width = _split_cells(text, separator, name)

    numbers = Numbers(separator, lambda _, place: f"{quoted(name)}: point {place + 1}")
    for column in _point_columns(header, separator, width):
        numbers.add(cells[column::width])
    mz, intensity = numbers.finish().reshape(2, -1)
    if _seem_swapped(mz, intensity):
        raise InvalidInputError(
            f"{quoted(name)} seems to have the intensity first. "
            "Head its columns mz and intensity."
        )
    return checked_spectrum(mz, intensity, quoted(name))


def _with_single_spaces(text: str) -> str:
    """Leave one space between cells, and none at either end of a line."""
    text = re.sub(r"[ \t]+", " ", text)
    return re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)


def _unquoted_with_tabs(text: str, separator: str) -> str:
    """Remove quotes, and put tabs between the cells.

    A quoted number may hold the separator, as "2,000.5" does.
    """

    def replacement(match: re.Match[str]) -> str:
        in_quotes = match[1]
        return "\t" if in_quotes is None else in_quotes

    return re.sub(rf'"([^"\n]*)"|{re.escape(separator)}', replacement, text)


def _split_cells(text: str, separator: str, name: str) -> tuple[list[str], int]:
    """Give all cells end to end, and how many a line has. Comments are left out."""
    lines = [
        line
        for line in text.split("\n")
        if line.strip(f"{separator} \t") and not line.startswith("#")
    ]
    width = lines[0].count(separator) + 1
    cells = separator.join(lines).split(separator)
    if len(cells) != width * len(lines) or width < 2:
        raise InvalidInputError(
            f"{quoted(name)} has lines of different lengths, so it may be cut short. "
            "Send it again."
        )
    return cells, width


def _point_columns(header: str, separator: str, width: int) -> tuple[int, int]:
    """Give the columns of m/z and intensity: as the header says, or the first two."""
    names = [name.strip(' "') for name in header.split(separator)]
    masses = [i for i, name in enumerate(names) if _MASS_NAME.match(name)]
    intensities = [i for i, name in enumerate(names) if _INTENSITY_NAME.match(name)]
    if len(names) == width and masses and intensities:
        return masses[0], intensities[0]
    return 0, 1


def _seem_swapped(mz: Floats, intensity: Floats) -> bool:
    """Tell whether the intensities of a profile rise throughout, and its m/z do not."""
    if len(mz) <= _SURELY_A_PROFILE:
        return False
    intensity_rises = (np.diff(intensity) > 0).all()
    return bool(intensity_rises and (np.diff(mz) < 0).any())
