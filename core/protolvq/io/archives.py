"""Files that are packed: gzip, QIIME 2 artifacts, and collections of many files."""

import gzip
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from protolvq.errors import InvalidInputError, LimitExceededError, quoted
from protolvq.io.source import NO_LIMITS, FileLimits

# The first bytes of each format. An empty zip file has only those of `ANY_ZIP_MAGIC`.
GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
ANY_ZIP_MAGIC = b"PK"
_TAR_MAGIC = b"ustar"
_TAR_MAGIC_OFFSET = 257

DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    gzip.BadGzipFile,
    RuntimeError,
    UnicodeDecodeError,
)
"""What gzip and zip raise for a file that is damaged or cut short."""

MOST_MEMBERS = 100_000
LARGEST_MEMBER = 256 << 20
# A part of a path that macOS or Windows adds to a folder by itself.
_CLUTTER = re.compile(r"__MACOSX|\._.*|\.DS_Store|Thumbs\.db|desktop\.ini")

# An artifact is a zip file of one folder, which holds metadata.yaml and data/.
_ARTIFACT_METADATA = re.compile(r"[^/]+/metadata\.yaml")
_ARTIFACT_DATA = (
    "feature-table.biom",
    "distance-matrix.tsv",
    "dna-sequences.fasta",
    "aligned-dna-sequences.fasta",
    "metadata.tsv",
)
# The artifact's type is looked for in so many bytes of its metadata.
_METADATA_BYTES = 4096


def starts_with(path: Path, magic: bytes) -> bool:
    """Tell a file by its first bytes."""
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def read_bytes(path: Path, limits: FileLimits, count: int = -1) -> bytes:
    """Give a file's content, or the first `count` bytes of it, unpacked.

    Refusing a decompression bomb takes no memory.
    """
    try:
        if is_artifact(path):
            return _read_artifact(path, limits, count)
        if starts_with(path, GZIP_MAGIC):
            return _read_gzip(path, limits, count)
        with path.open("rb") as file:
            return file.read(count)
    except DAMAGE as error:
        raise InvalidInputError(
            f"the gzip or zip file is damaged or cut short ({error}). Send it again."
        ) from None


def _read_gzip(path: Path, limits: FileLimits, count: int) -> bytes:
    with gzip.open(path) as file:
        if count < 0:
            check_gzip_size(file, limits)
        return file.read(count)


def check_gzip_size(file: gzip.GzipFile, limits: FileLimits) -> None:
    """Refuse a gzip file that unpacks to more than the limit, or else rewind it."""
    # Seeking unpacks without keeping anything, and stops at the end of the file.
    size = file.seek(limits.bytes + 1)
    limits.check_bytes(size)
    file.seek(0)


def is_artifact(path: Path) -> bool:
    """Tell a QIIME 2 artifact from other zip files, such as workbooks."""
    with suppress(*DAMAGE), zipfile.ZipFile(path) as archive:
        is_zip = starts_with(path, ANY_ZIP_MAGIC)
        return is_zip and _artifact_metadata(archive) is not None
    return False


def _artifact_metadata(archive: zipfile.ZipFile) -> str | None:
    """Give the name of an artifact's metadata.yaml, if the archive has one."""
    return next(filter(_ARTIFACT_METADATA.fullmatch, archive.namelist()), None)


def _read_artifact(path: Path, limits: FileLimits, count: int) -> bytes:
    with zipfile.ZipFile(path) as archive:
        name = _artifact_data(archive)
        with archive.open(name) as member:
            size = archive.getinfo(name).file_size
            limits.check_bytes(size)
            return member.read(size if count < 0 else count)


def _artifact_data(archive: zipfile.ZipFile) -> str:
    """Give the name of an artifact's file of data, or refuse its type."""
    metadata = _artifact_metadata(archive) or ""
    for file_name in _ARTIFACT_DATA:
        name = metadata.replace("metadata.yaml", f"data/{file_name}")
        if name in archive.namelist():
            return name

    with archive.open(metadata) as file:
        text = file.read(_METADATA_BYTES).decode(errors="replace")
    declared = re.search(r"^type: *(.*)", text, re.M)
    artifact_type = declared[1] if declared else "unknown"
    raise InvalidInputError(
        f"the QIIME 2 artifact is of the type {quoted(artifact_type)}, which cannot be "
        "read. Send a FeatureTable[Frequency], a FeatureTable[RelativeFrequency] or a "
        "DistanceMatrix."
    )


def is_collection(path: Path) -> bool:
    """Tell a folder, a tar file or a zip file that is no workbook."""
    if path.is_dir():
        return True
    start = read_bytes(path, NO_LIMITS, _TAR_MAGIC_OFFSET + len(_TAR_MAGIC))
    if start[_TAR_MAGIC_OFFSET:] == _TAR_MAGIC:
        return True
    with suppress(*DAMAGE), zipfile.ZipFile(path) as archive:
        is_workbook = "[Content_Types].xml" in archive.namelist()
        return not is_workbook
    # A zip file that cannot be opened still counts, and `members` refuses it.
    return starts_with(path, ZIP_MAGIC)


class _Entry(NamedTuple):
    """An entry of a collection. `read` is None unless it is a plain file."""

    name: str
    size: int
    read: Callable[[], bytes] | None
    is_folder: bool


def members(path: Path, limits: FileLimits) -> Iterator[tuple[str, bytes | None]]:
    """Give the path and content of each file in a collection, one at a time.

    Links and hidden files have None for their content, and gzipped ones are unpacked.
    Nothing is written anywhere.
    """
    total_size = 0
    last_name = path.name
    try:
        for entry in _files(path, limits):
            name = last_name = entry.name
            if entry.read is None:
                yield name, None
                continue
            content = entry.read()
            total_size += len(content)
            if content.startswith(GZIP_MAGIC) and name.endswith(".gz"):
                name = name.removesuffix(".gz")
                content = _gunzipped(content)
                total_size += len(content)
            limits.check_bytes(total_size)
            yield name, content
    except (*DAMAGE, tarfile.TarError) as error:
        raise _damaged(last_name, error) from None


def member_names(path: Path, limits: FileLimits) -> list[str]:
    """Give the paths of the files in a collection that `members` would read."""
    try:
        return [entry.name for entry in _files(path, limits) if entry.read]
    except (*DAMAGE, tarfile.TarError) as error:
        raise _damaged(path.name, error) from None


def _damaged(last_name: str, error: Exception) -> InvalidInputError:
    return InvalidInputError(
        f"the archive is damaged or cut short, at {quoted(last_name)} "
        f"({quoted(error)}). Send it again."
    )


def _files(path: Path, limits: FileLimits) -> Iterator[_Entry]:
    """Check a collection's entries, and give all but its folders and its clutter."""
    total_size = 0
    for count, entry in enumerate(_entries(path), start=1):
        _check_entry(entry, count)
        total_size += entry.size
        limits.check_bytes(total_size)

        steps = _path_steps(entry.name)
        if entry.is_folder or not steps or any(map(_CLUTTER.fullmatch, steps)):
            continue
        is_hidden = any(step.startswith(".") for step in steps)
        read = None if is_hidden else entry.read
        yield entry._replace(name="/".join(steps), read=read)


def _entries(path: Path) -> Iterator[_Entry]:
    """List a folder, a zip file or a tar file. Links are never followed."""
    if path.is_dir():
        return _folder_entries(path)
    if starts_with(path, ANY_ZIP_MAGIC):
        return _zip_entries(path)
    return _tar_entries(path)


def _folder_entries(folder: Path) -> Iterator[_Entry]:
    for file in sorted(folder.rglob("*")):
        is_plain = file.is_file() and not file.is_symlink()
        yield _Entry(
            name=name_as_text(file.relative_to(folder).as_posix()),
            size=file.lstat().st_size,
            read=file.read_bytes if is_plain else None,
            is_folder=file.is_dir() and not file.is_symlink(),
        )


def _zip_entries(path: Path) -> Iterator[_Entry]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            read = None if info.is_dir() else partial(archive.read, info)
            yield _Entry(info.filename, info.file_size, read, info.is_dir())


class _CheckedHeader(tarfile.TarInfo):
    """A tar header that raises where tarfile would take damage for the end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from None


def _tar_entries(path: Path) -> Iterator[_Entry]:
    with tarfile.open(path, tarinfo=_CheckedHeader) as archive:
        for info in archive:
            file = archive.extractfile(info) if info.isreg() else None
            read = file.read if file else None
            yield _Entry(name_as_text(info.name), info.size, read, info.isdir())


def name_as_text(name: str) -> str:
    """Read a file's name as Latin-1 if it is not UTF-8.

    Python keeps the bytes of such a name as surrogates, which no reply can hold.
    """
    stored = name.encode(errors="surrogateescape")
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored.decode("latin-1")


def _check_entry(entry: _Entry, count: int) -> None:
    """Refuse the entry of this number if it is one too many, or too large."""
    if count > MOST_MEMBERS:
        raise LimitExceededError(
            f"the archive has more members than the limit of {MOST_MEMBERS}."
        )
    if entry.size > LARGEST_MEMBER:
        raise LimitExceededError(
            f"unpacked, {quoted(entry.name)} is larger than the limit of "
            f"{LARGEST_MEMBER} bytes."
        )


def _path_steps(name: str) -> list[str]:
    """Split a member's path at either slash, and refuse one that leaves the archive."""
    steps = name.replace("\\", "/").split("/")
    if ".." in steps:
        raise InvalidInputError(
            f"the archive's member {quoted(name)} points outside it. Pack it again."
        )
    return [step for step in steps if step not in ("", ".")]


def _gunzipped(content: bytes) -> bytes:
    """Unpack a member, which is again held to `LARGEST_MEMBER`."""
    unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(LARGEST_MEMBER + 1)
    FileLimits(bytes=LARGEST_MEMBER).check_bytes(len(unpacked))
    return unpacked
