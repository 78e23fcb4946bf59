"""Files that are packed: gzip, and QIIME 2 artifacts."""

import gzip
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from protolvq.errors import InvalidInputError, LimitExceededError, quoted
from protolvq.io.source import NO_LIMITS, FileLimits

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
        name
        for each in _ARTIFACT_DATA
        if (name := note.replace("metadata.yaml", f"data/{each}")) in archive.namelist()
    ]:
        return members[0]
    with archive.open(note) as file:
        found = re.search(
            r"^type: *(.*)", file.read(4096).decode(errors="replace"), re.M
        )
    raise InvalidInputError(
        f"the QIIME 2 artifact is of the type {quoted(found[1] if found else 'unknown')}, which cannot be read. Send a "
        "FeatureTable[Frequency], a FeatureTable[RelativeFrequency] or a DistanceMatrix."
    )


def read_bytes(path: Path, limits: FileLimits, count: int = -1) -> bytes:
    """Give a file's content, or the first `count` bytes of it, unpacked. Refusing a bomb takes no memory."""
    try:
        if is_artifact(path):
            with (
                zipfile.ZipFile(path) as archive,
                archive.open(name := _artifact_member(archive)) as member,
            ):
                limits.check_bytes(size := archive.getinfo(name).file_size)
                return member.read(size if count < 0 else count)
        with (
            gzip.open(path)
            if starts_with(path, b"\x1f\x8b")
            else path.open("rb") as file
        ):
            if count < 0 and isinstance(file, gzip.GzipFile):
                limits.check_bytes(file.seek(limits.bytes + 1))
                file.seek(0)
            return file.read(count)
    except DAMAGE as error:
        raise InvalidInputError(
            f"the gzip or zip file is damaged or cut short ({error}). Send it again."
        ) from None


MOST_MEMBERS = 100_000
LARGEST_MEMBER = 256 << 20


def is_collection(path: Path) -> bool:
    """Tell a folder, a tar file or a zip file that is no workbook."""
    if path.is_dir() or read_bytes(path, NO_LIMITS, 262)[257:] == b"ustar":
        return True
    with suppress(*DAMAGE), zipfile.ZipFile(path) as archive:
        return "[Content_Types].xml" not in archive.namelist()
    return starts_with(path, b"PK\x03\x04")


def _entries(path: Path) -> Iterator[tuple[str, int, Callable[[], bytes] | None]]:
    """Each entry's name and size, and a way to read it if it is a plain file. Links are never followed."""
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            is_plain = file.is_file() and not file.is_symlink()
            yield (
                file.relative_to(path).as_posix(),
                file.lstat().st_size,
                file.read_bytes if is_plain else None,
            )
    elif starts_with(path, b"PK"):
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                yield (
                    entry.filename,
                    entry.file_size,
                    None if entry.is_dir() else partial(archive.read, entry),
                )
    else:
        with tarfile.open(path) as bundle:
            for member in bundle:
                opened = bundle.extractfile(member) if member.isreg() else None
                yield member.name, member.size, opened.read if opened else None


def members(path: Path, limits: FileLimits) -> Iterator[tuple[str, bytes]]:
    """Give the path and content of each file in a collection, one at a time. Nothing is written anywhere."""
    total, name = 0, path.name
    try:
        for count, (name, size, read) in enumerate(_entries(path), start=1):
            if count > MOST_MEMBERS:
                raise LimitExceededError(
                    f"the archive has more members than the limit of {MOST_MEMBERS}."
                )
            if size > LARGEST_MEMBER:
                raise LimitExceededError(
                    f"unpacked, {quoted(name)} is larger than the limit of {LARGEST_MEMBER} bytes."
                )
            limits.check_bytes(total := total + size)
            parts = [
                part
                for part in name.replace("\\", "/").split("/")
                if part not in ("", ".")
            ]
            if ".." in parts:
                raise InvalidInputError(
                    f"the archive's member {quoted(name)} points outside it. Pack it again."
                )
            if (
                read is None
                or not parts
                or any(part.startswith((".", "__MACOSX")) for part in parts)
            ):
                continue
            if (content := read()).startswith(b"\x1f\x8b") and parts[-1].endswith(
                ".gz"
            ):
                content, parts[-1] = (
                    gzip.GzipFile(fileobj=io.BytesIO(content)).read(LARGEST_MEMBER + 1),
                    parts[-1][:-3],
                )
                replace(limits, bytes=LARGEST_MEMBER).check_bytes(len(content))
                limits.check_bytes(total := total + len(content))
            yield "/".join(parts), content
    except (*DAMAGE, tarfile.TarError) as error:
        raise InvalidInputError(
            f"the archive is damaged or cut short, at {quoted(name)} ({error}). Send it again."
        ) from None
