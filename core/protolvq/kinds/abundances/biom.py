"""BIOM tables: JSON or HDF5, by themselves, gzipped, or inside a QIIME 2 artifact."""

import io
import re
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from scipy.sparse import csr_array

from protolvq.dataset.arrays import Floats
from protolvq.dataset.keys import check_json_keys
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.archives import is_artifact, read_bytes
from protolvq.io.source import FileLimits
from protolvq.kinds.abundances.counts import KIND, check_size, taxon_names

_HDF5 = b"\x89HDF"
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
# So many bytes are read to recognise the format.
_SIGNATURE_BYTES = 64
_LARGEST_UNPACKED = 1 << 30
# What reading a damaged table, or another document of the same format, may raise.
_UNREADABLE = (
    OSError,
    RuntimeError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
)


class _Table(NamedTuple):
    """`counts` is samples x taxa."""

    taxa: list[str]
    samples: list[str]
    counts: Floats


def read_biom(path: Path, limits: FileLimits) -> Dataset | None:
    """Read a BIOM table, with taxa named by their ids. None for any other format."""
    limits = replace(limits, bytes=min(limits.bytes, _LARGEST_UNPACKED))
    start = read_bytes(path, limits, _SIGNATURE_BYTES)
    if start.startswith(_HDF5):
        parse = _from_hdf5
    elif _JSON.match(start):
        parse = _from_json
    else:
        return None

    limits.check_bytes(path.stat().st_size)
    try:
        taxa, samples, counts = parse(read_bytes(path, limits), limits)
    except InvalidInputError:
        raise
    except _UNREADABLE as error:
        raise InvalidInputError(
            f"the file is not a readable BIOM table ({quoted(error)}). "
            "Check it with `biom validate-table`."
        ) from None

    layout = "a QIIME 2 artifact" if is_artifact(path) else "a BIOM table"
    names = taxon_names(taxa, len(taxa), "the taxa")
    return Dataset(KIND, counts, samples, names, reading=Reading(layout=layout))


def _check_shape(n_taxa: int, n_samples: int, limits: FileLimits) -> None:
    """Refuse a table that is empty or too large, before its zeros are filled in."""
    if not n_taxa or not n_samples:
        raise InvalidInputError(
            "the BIOM table is empty. Send one with samples and taxa."
        )
    limits.check_shape(n_samples, n_taxa)
    check_size(n_samples, n_taxa)


def _from_hdf5(content: bytes, limits: FileLimits) -> _Table:
    """Read BIOM 2, which holds the counts as compressed sparse rows."""
    import h5py

    with h5py.File(io.BytesIO(content)) as file:
        arrays = _self_contained_arrays(file)
        limits.check_bytes(sum(array.nbytes for array in arrays))
        _check_shape(len(file["observation/ids"]), len(file["sample/ids"]), limits)

        taxa = file["observation/ids"].asstr("utf-8")[:].tolist()
        samples = file["sample/ids"].asstr("utf-8")[:].tolist()
        parts = ("data", "indices", "indptr")
        table = csr_array(
            tuple(file[f"sample/matrix/{part}"][:] for part in parts),
            shape=(len(samples), len(taxa)),
        )
        table.check_format(full_check=True)
        return _Table(taxa, samples, table.toarray().astype(np.float64))


def _self_contained_arrays(file: Any) -> list[Any]:
    """List the arrays of an HDF5 file, and refuse it if it points at other files.

    Those would be the server's own.
    """
    import h5py

    links: dict[str, object] = {}
    file.visititems_links(links.__setitem__)
    # No link is followed until all are known to stay within the file.
    if all(isinstance(link, h5py.HardLink) for link in links.values()):
        arrays = [file[name] for name in links if isinstance(file[name], h5py.Dataset)]
        if not any(array.external or array.is_virtual for array in arrays):
            return arrays
    raise InvalidInputError(
        "the BIOM table refers to other files. Write it again with `biom convert`."
    )


def _from_json(content: bytes, limits: FileLimits) -> _Table:
    """Read BIOM 1, which holds taxa x samples, either whole or cell by cell."""
    content = content.removeprefix(BOM_UTF8)
    document = orjson.loads(content)
    check_json_keys(content, document, "JSON")
    taxa = [str(row["id"]) for row in document["rows"]]
    samples = [str(column["id"]) for column in document["columns"]]
    _check_shape(len(taxa), len(samples), limits)

    data = np.array(document["data"], np.float64)
    if document["matrix_type"] == "dense":
        by_taxon = data.reshape(len(taxa), len(samples))
        return _Table(taxa, samples, np.ascontiguousarray(by_taxon.T))

    taxon_places, sample_places, counts = data.reshape(-1, 3).T
    table = csr_array(
        (counts, (sample_places.astype(int), taxon_places.astype(int))),
        shape=(len(samples), len(taxa)),
    )
    return _Table(taxa, samples, table.toarray())
