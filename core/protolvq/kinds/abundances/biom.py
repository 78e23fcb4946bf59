"""BIOM tables: JSON or HDF5, by themselves, gzipped, or inside a QIIME 2 artifact."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import orjson
from scipy.sparse import csr_array

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.archives import is_artifact, read_bytes
from protolvq.io.source import FileLimits
from protolvq.kinds.abundances.counts import KIND, check_size, taxon_names

_HDF5 = b"\x89HDF"
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_LARGEST_UNPACKED = 1 << 30


def _check_shape(n_taxa: int, n_samples: int, limits: FileLimits) -> None:
    if not n_taxa or not n_samples:
        raise InvalidInputError(
            "the BIOM table is empty. Send one with samples and taxa."
        )
    limits.check_shape(n_samples, n_taxa)
    check_size(n_samples, n_taxa)


def _from_hdf5(
    content: bytes, limits: FileLimits
) -> tuple[list[str], list[str], Floats]:
    import h5py

    with h5py.File(io.BytesIO(content)) as file:
        links: dict[str, object] = {}
        file.visititems_links(links.__setitem__)
        # HDF5 can point at other files, which here would be the server's own.
        is_whole = all(isinstance(link, h5py.HardLink) for link in links.values())
        arrays = [
            file[name]
            for name in links
            if is_whole and isinstance(file[name], h5py.Dataset)
        ]
        if not is_whole or any(array.external or array.is_virtual for array in arrays):
            raise InvalidInputError(
                "the BIOM table refers to other files. Write it again with `biom convert`."
            )
        limits.check_bytes(sum(array.nbytes for array in arrays))
        _check_shape(len(file["observation/ids"]), len(file["sample/ids"]), limits)
        taxa, samples = (
            file[f"{axis}/ids"].asstr("utf-8")[:].tolist()
            for axis in ("observation", "sample")
        )
        table = csr_array(
            tuple(
                file[f"sample/matrix/{part}"][:]
                for part in ("data", "indices", "indptr")
            ),
            (len(samples), len(taxa)),
        )
        table.check_format(full_check=True)
        return taxa, samples, table.toarray().astype(np.float64)


def _from_json(
    content: bytes, limits: FileLimits
) -> tuple[list[str], list[str], Floats]:
    document = orjson.loads(content.removeprefix(b"\xef\xbb\xbf"))
    taxa, samples = (
        [str(each["id"]) for each in document[axis]] for axis in ("rows", "columns")
    )
    _check_shape(len(taxa), len(samples), limits)
    data = np.array(document["data"], np.float64)
    if document["matrix_type"] == "dense":
        return (
            taxa,
            samples,
            np.ascontiguousarray(data.reshape(len(taxa), len(samples)).T),
        )
    rows, columns, counts = data.reshape(-1, 3).T
    return (
        taxa,
        samples,
        csr_array(
            (counts, (columns.astype(int), rows.astype(int))), (len(samples), len(taxa))
        ).toarray(),
    )


def read_biom(path: Path, limits: FileLimits) -> Dataset | None:
    """Read a BIOM table, with taxa named by their ids. None if the file is of another format."""
    limits = replace(limits, bytes=min(limits.bytes, _LARGEST_UNPACKED))
    if not (start := read_bytes(path, limits, 64)).startswith(
        _HDF5
    ) and not _JSON.match(start):
        return None
    limits.check_bytes(path.stat().st_size)
    try:
        taxa, samples, counts = (_from_hdf5 if start.startswith(_HDF5) else _from_json)(
            read_bytes(path, limits), limits
        )
    except InvalidInputError:
        raise
    except (
        OSError,
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
    ) as error:
        raise InvalidInputError(
            f"the file is not a readable BIOM table ({quoted(error)}). Check it with `biom validate-table`."
        ) from None
    reading = Reading(
        layout="a QIIME 2 artifact" if is_artifact(path) else "a BIOM table"
    )
    return Dataset(
        KIND, counts, samples, taxon_names(taxa, len(taxa), "the taxa"), reading=reading
    )
