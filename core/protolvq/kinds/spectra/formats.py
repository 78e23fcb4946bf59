"""The formats of one instrument file: mzML, mzXML, Bruker flex and two columns of text."""

import io
import math
import re
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.delimited import find_separator
from protolvq.io.numbers import Numbers
from protolvq.io.sheet import decoded
from protolvq.kinds.spectra.spectrum import checked_spectrum

_MOST_SCANS = 50
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_FIRST_POINT = re.compile(
    r"(?m)^[ \t]*\"?[-+]?[.,]?\d[-+\d.,eE\u00a0\u202f]*\"?[ \t,;|]+\"?[-+]?[.,]?\d"
)
_MASS_NAME, _HEIGHT_NAME = (
    re.compile(r"(?i)m[/._]?z|mass"),
    re.compile(r"(?i)intens|height|abundance|counts?$"),
)
_SURELY_A_PROFILE = 500
_ACQU = re.compile(rb"(?m)^##\$(\w+)= *([^\r\n]*)")


class _NoVocabulary:
    """Without a vocabulary of its own pyteomics would download one, only to learn the types of values."""

    def __getitem__(self, accession: str) -> SimpleNamespace:
        return SimpleNamespace(name=accession, relationship=())


def is_xml(content: bytes) -> bool:
    """Tell mzML and mzXML from text."""
    return _XML.match(content) is not None


def _scans(content: bytes) -> Iterator[tuple[int, object, Mapping[str, Any]]]:
    """Each scan's MS level, its retention time, and its fields."""
    from pyteomics import mzml, mzxml

    if b"<mzXML" in content[:4096]:
        for scan in mzxml.MzXML(
            io.BytesIO(content), use_index=False, read_schema=False, huge_tree=True
        ):
            yield scan.get("msLevel", 1), scan.get("retentionTime"), scan
    else:
        for scan in mzml.MzML(
            io.BytesIO(content),
            use_index=False,
            read_schema=False,
            huge_tree=True,
            cv=_NoVocabulary(),
        ):
            yield (
                scan.get("ms level", 1),
                scan.get("scanList", {}).get("scan", [{}])[0].get("scan start time"),
                scan,
            )


def read_xml(content: bytes, name: str) -> list[Floats]:
    """Give a file's MS1 spectra. A few may be replicates, but many are a run over time."""
    if not re.search(rb"<(indexedmzML|mzML|mzXML)\b", content[:4096]):
        raise InvalidInputError(
            f"{quoted(name)} is XML, but neither mzML nor mzXML. Convert it with msconvert."
        )
    if b"<!DOCTYPE" in content or b"<!ENTITY" in content:
        raise InvalidInputError(
            f"{quoted(name)} declares a document type or entities, which no instrument writes. Convert it again."
        )
    spectra, times, fragments = list[Floats](), set(), 0
    try:
        for level, time, scan in _scans(content):
            if level != 1:
                fragments += 1
                continue
            times.add(time)
            if len(spectra) >= _MOST_SCANS or len(times) > 2:
                raise InvalidInputError(
                    f"{quoted(name)} holds many scans, as an LC-MS run does. Each object is one spectrum: sum the "
                    "scans first, save a plate's spots as a file each, or send a table of features as vectors."
                )
            spectra.append(
                checked_spectrum(
                    scan["m/z array"], scan["intensity array"], quoted(name)
                )
            )
    except InvalidInputError:
        raise
    # lxml's errors are SyntaxErrors, and pyteomics raises plain exceptions.
    except Exception as error:
        raise InvalidInputError(
            f"{quoted(name)} is cut short or damaged ({quoted(error)}). Send it again."
        ) from None
    if not spectra:
        found = (
            "only MS/MS spectra, and no MS1 spectrum" if fragments else "no spectrum"
        )
        raise InvalidInputError(
            f"{quoted(name)} holds {found}. Send the spectrum of the whole sample."
        )
    return spectra


def read_flex(acqu: bytes, fid: bytes, name: str) -> Floats:
    """Give a Bruker flex spectrum. Its times of flight are t = ML2 + sqrt(1e12 / ML1) sqrt(m) + ML3 m."""
    values = {key.decode(): value for key, value in _ACQU.findall(acqu)}
    try:
        delay, step, count, first, second, third = (
            float(values[key]) for key in ("DELAY", "DW", "TD", "ML1", "ML2", "ML3")
        )
        slope, points = math.sqrt(1e12 / first), int(count)
    except (KeyError, ValueError, ZeroDivisionError, OverflowError) as error:
        raise InvalidInputError(
            f"the acqu file of {quoted(name)} is cut short or damaged ({quoted(error)})."
        ) from None
    if not 0 < points <= len(fid) // 4:
        raise InvalidInputError(
            f"the fid file of {quoted(name)} is cut short: it has {len(fid) // 4} of {points} points."
        )
    intensity = np.frombuffer(
        fid, ">i4" if values.get("BYTORDA", b"0").strip() == b"1" else "<i4", points
    )
    flight = delay + step * np.arange(points) - second
    # This form of the quadratic's root stays exact as ML3 goes to 0.
    with np.errstate(all="ignore"):
        roots = 2 * flight / (slope + np.sqrt(slope**2 + 4 * third * flight))
        return checked_spectrum(roots * np.abs(roots), intensity, quoted(name))


def _point_columns(header: str, separator: str, width: int) -> tuple[int, int]:
    """The places of m/z and intensity: as the header names them, or else the first two."""
    names = [name.strip(' "') for name in header.split(separator)]
    found = [
        [place for place, name in enumerate(names) if each.match(name)]
        for each in (_MASS_NAME, _HEIGHT_NAME)
    ]
    return (found[0][0], found[1][0]) if len(names) == width and all(found) else (0, 1)


def read_points(content: bytes, name: str) -> Floats | None:
    """Give the spectrum in a text with columns of m/z and intensity. None where it holds no such points."""
    text = decoded(content)
    if (first := _FIRST_POINT.search(text, 0, 1 << 16)) is None:
        return None
    header, text = (
        text[: first.start()].rstrip().rpartition("\n")[2],
        text[first.start() :].strip(),
    )
    written = separator = find_separator(text[:4096].rpartition("\n")[0] or text) or " "
    if separator == " ":
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", re.sub(r"[ \t]+", " ", text))
    if '"' in text:
        # A quoted number may hold the separator, as "2,000.5" does.
        text = re.sub(
            rf'"([^"\n]*)"|{re.escape(separator)}',
            lambda m: "\t" if m[1] is None else m[1],
            text,
        )
        separator = "\t"
    lines = [
        line
        for line in text.split("\n")
        if line.strip(f"{separator} \t") and line[0] != "#"
    ]
    width, cells = lines[0].count(separator) + 1, separator.join(lines).split(separator)
    if len(cells) != width * len(lines) or width < 2:
        raise InvalidInputError(
            f"{quoted(name)} has lines of different lengths, so it may be cut short. Send it again."
        )
    numbers = Numbers(written, lambda _, place: f"{quoted(name)}: point {place + 1}")
    for column in _point_columns(header, written, width):
        numbers.add(cells[column::width])
    mz, intensity = numbers.finish().reshape(2, -1)
    if (
        len(mz) > _SURELY_A_PROFILE
        and (np.diff(intensity) > 0).all()
        and (np.diff(mz) < 0).any()
    ):
        raise InvalidInputError(
            f"{quoted(name)} seems to have the intensity first. Head its columns mz and intensity."
        )
    return checked_spectrum(mz, intensity, quoted(name))
