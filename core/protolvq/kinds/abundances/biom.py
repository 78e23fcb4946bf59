"""BIOM tables: JSON or HDF5, by themselves, gzipped, or inside a QIIME 2 artifact."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, TYPE_CHECKING

import orjson

from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.source import FileLimits
from protolvq.kinds.abundances.counts import KIND, check_size, taxon_names

if TYPE_CHECKING:
    from biom import Table

_HDF5 = b"\x89HDF"
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_ARTIFACT_NOTE = re.compile(r"[^/]+/metadata\.yaml")
_LARGEST_UNPACKED = 1 << 30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


def _unpacked(file: IO[bytes] | gzip.GzipFile, limits: FileLimits) -> bytes:
    # Measured before it is kept, so that refusing a bomb takes no memory.
    limits.check_bytes(file.seek(limits.bytes + 1))
    file.seek(0)
    return file.read()


def _artifact_table(path: Path, limits: FileLimits) -> bytes | None:
    """None where the archive is no artifact, as a workbook is not."""
    with zipfile.ZipFile(path) as archive:
        if (note := next(filter(_ARTIFACT_NOTE.fullmatch, archive.namelist()), None)) is None:
            return None
        if (member := note.replace("metadata.yaml", "data/feature-table.biom")) not in archive.namelist():
            with archive.open(note) as file:
                found = re.search(r"^type: *(.*)", file.read(4096).decode(errors="replace"), re.M)
            raise InvalidInputError(
                f"the QIIME 2 artifact is of the type {quoted(found[1] if found else 'unknown')}, and holds no table "
                "of counts. Send a FeatureTable[Frequency] or FeatureTable[RelativeFrequency]."
            )
        limits.check_bytes(archive.getinfo(member).file_size)
        with archive.open(member) as file:
            return file.read(limits.bytes)


def _content(path: Path, limits: FileLimits) -> tuple[bytes | None, str]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\x03\x04":
        return _artifact_table(path, limits), "a QIIME 2 artifact"
    with gzip.open(path) if magic.startswith(b"\x1f\x8b") else path.open("rb") as opened:
        start = opened.read(64)
        if not start.startswith(_HDF5) and not _JSON.match(start):
            return None, ""
        limits.check_bytes(path.stat().st_size)
        return (_unpacked(opened, limits) if isinstance(opened, gzip.GzipFile) else path.read_bytes()), "a BIOM table"


def _check_shape(n_taxa: int, n_samples: int, limits: FileLimits) -> None:
    if not n_taxa or not n_samples:
        raise InvalidInputError("the BIOM table is empty. Send one with samples and taxa.")
    limits.check_shape(n_samples, n_taxa)
    check_size(n_samples, n_taxa)


def _from_hdf5(content: bytes, limits: FileLimits) -> "Table":
    import h5py
    from biom import Table

    with h5py.File(io.BytesIO(content)) as file:
        links: dict[str, object] = {}
        file.visititems_links(links.__setitem__)
        # HDF5 can point at other files, which here would be the server's own.
        is_whole = all(isinstance(link, h5py.HardLink) for link in links.values())
        arrays = [file[name] for name in links if is_whole and isinstance(file[name], h5py.Dataset)]
        if not is_whole or any(array.external or array.is_virtual for array in arrays):
            raise InvalidInputError("the BIOM table refers to other files. Write it again with `biom convert`.")
        limits.check_bytes(sum(array.nbytes for array in arrays))
        _check_shape(len(file["observation/ids"]), len(file["sample/ids"]), limits)
        return Table.from_hdf5(file)


def _from_json(content: bytes, limits: FileLimits) -> "Table":
    from biom import Table

    document = orjson.loads(content.removeprefix(b"\xef\xbb\xbf"))
    _check_shape(len(document["rows"]), len(document["columns"]), limits)
    return Table.from_json(document)


def read_biom(path: Path, limits: FileLimits) -> Dataset | None:
    """Read a BIOM table, with taxa named by their ids. None if the file is of another format."""
    limits = FileLimits(min(limits.bytes, _LARGEST_UNPACKED), limits.rows, limits.columns)
    try:
        content, layout = _content(path, limits)
    except _DAMAGE as error:
        raise InvalidInputError(f"the archive is damaged or cut short ({error}). Send it again.") from None
    if content is None:
        return None
    from biom.exception import BiomException

    try:
        table = (_from_hdf5 if content.startswith(_HDF5) else _from_json)(content, limits)
        table.matrix_data.check_format(full_check=True)
    except InvalidInputError:
        raise
    except (*_DAMAGE, BiomException, LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InvalidInputError(
            f"the file is not a readable BIOM table ({quoted(error)}). Check it with `biom validate-table`."
        ) from None
    taxa = taxon_names(table.ids("observation").tolist(), table.shape[0], "the taxa")
    samples = [str(name) for name in table.ids("sample")]
    return Dataset(KIND, table.matrix_data.T.toarray(order="C"), samples, taxa, reading=Reading(layout=layout))
