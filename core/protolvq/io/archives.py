"""Files that are packed: gzip, and QIIME 2 artifacts."""

import gzip
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from protolvq.errors import InvalidInputError, quoted
from protolvq.io.source import FileLimits

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, gzip.BadGzipFile, RuntimeError)
_ARTIFACT_NOTE = re.compile(r"[^/]+/metadata\.yaml")
_ARTIFACT_DATA = (
    "feature-table.biom",
    "distance-matrix.tsv",
    "dna-sequences.fasta",
    "aligned-dna-sequences.fasta",
    "metadata.tsv",
)


def starts_with(path: Path, magic: bytes) -> bool:
    """Tell a file by its first bytes."""
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _artifact_note(archive: zipfile.ZipFile) -> str | None:
    return next(filter(_ARTIFACT_NOTE.fullmatch, archive.namelist()), None)


def is_artifact(path: Path) -> bool:
    """Tell a QIIME 2 artifact from other files, such as workbooks, which are zip files too."""
    with suppress(*DAMAGE), zipfile.ZipFile(path) as archive:
        return starts_with(path, b"PK") and _artifact_note(archive) is not None
    return False


def _artifact_member(archive: zipfile.ZipFile) -> str:
    note = _artifact_note(archive) or ""
    if members := [
        name for each in _ARTIFACT_DATA if (name := note.replace("metadata.yaml", f"data/{each}")) in archive.namelist()
    ]:
        return members[0]
    with archive.open(note) as file:
        found = re.search(r"^type: *(.*)", file.read(4096).decode(errors="replace"), re.M)
    raise InvalidInputError(
        f"the QIIME 2 artifact is of the type {quoted(found[1] if found else 'unknown')}, which cannot be read. Send a "
        "FeatureTable[Frequency], a FeatureTable[RelativeFrequency] or a DistanceMatrix."
    )


def read_bytes(path: Path, limits: FileLimits, count: int = -1) -> bytes:
    """Give a file's content, or the first `count` bytes of it, unpacked. Refusing a bomb takes no memory."""
    try:
        if is_artifact(path):
            with zipfile.ZipFile(path) as archive, archive.open(name := _artifact_member(archive)) as member:
                limits.check_bytes(size := archive.getinfo(name).file_size)
                return member.read(size if count < 0 else count)
        with gzip.open(path) if starts_with(path, b"\x1f\x8b") else path.open("rb") as file:
            if count < 0 and isinstance(file, gzip.GzipFile):
                limits.check_bytes(file.seek(limits.bytes + 1))
                file.seek(0)
            return file.read(count)
    except DAMAGE as error:
        raise InvalidInputError(f"the gzip or zip file is damaged or cut short ({error}). Send it again.") from None
