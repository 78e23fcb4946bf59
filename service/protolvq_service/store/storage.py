"""Files in a local folder or an S3 bucket. A write appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from protolvq_service.errors import ConfigurationError, NotFoundError, StorageError
from protolvq_service.logs import log
from protolvq_service.settings import Settings
from protolvq_service.store.files import make_private


class _Fault(NamedTuple):
    """Why the storage fails, and whether that lasts until the operator acts."""

    reason: str
    is_lasting: bool


# By the words in the message of the system or of S3.
_FAULTS = {
    "No space left on device": _Fault("No space left on device", is_lasting=False),
    "File too large": _Fault("File too large", is_lasting=True),
    "Permission denied": _Fault("Permission denied", is_lasting=True),
    "Read-only file system": _Fault("Read-only file system", is_lasting=True),
    "Not a directory": _Fault("Not a directory", is_lasting=True),
    "NoSuchBucket": _Fault("its bucket does not exist", is_lasting=True),
    "InvalidAccessKeyId": _Fault("its access key is unknown", is_lasting=True),
    "SignatureDoesNotMatch": _Fault("its secret key is wrong", is_lasting=True),
    "AccessDenied": _Fault("access to its bucket is denied", is_lasting=True),
}
_OTHER_FAULT = _Fault("it cannot be reached, or refuses", is_lasting=False)
# A local file is copied this much at a time.
_PIECE_BYTES = 4 << 20
# What `check` writes to a local folder.
_PROBE_BYTES = 1 << 16
# In the order in which AWS's own tools heed them; the last is obstore's.
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")


def _fault_of(error: BaseException) -> _Fault:
    message = str(error)
    for words, fault in _FAULTS.items():
        if words in message:
            return fault
    return _OTHER_FAULT


@contextmanager
def _translate_outages() -> Iterator[None]:
    """Log the errors of obstore and of the system, and raise `StorageError`."""
    try:
        yield
    except (BaseError, OSError) as error:
        log("storage failed", "error", reason=str(error).partition("\n")[0])
        reason, is_lasting = _fault_of(error)
        raise StorageError.of("storage", reason, is_lasting=is_lasting) from error


def _endpoint() -> str:
    """Give the S3 endpoint that the environment names, or an empty string."""
    for variable in _ENDPOINT_VARIABLES:
        endpoint = os.environ.get(variable)
        if endpoint:
            return endpoint
    return ""


def _open_bucket(url: str) -> S3Store:
    """Open a bucket, with the keys and the endpoint of the usual AWS_* variables."""
    endpoint = _endpoint()
    return S3Store.from_url(
        url,
        config={"endpoint": endpoint} if endpoint else None,
        client_options={
            "allow_http": endpoint.startswith("http://"),
            "connect_timeout": "3s",
            "timeout": "120s",
        },
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
    )


def _local_root(url: str) -> Path | None:
    """Give the folder that a storage URL names, or None if it names a bucket."""
    parts = urlsplit(url)
    match parts.scheme:
        case "s3":
            return None
        case "file":
            return Path(unquote(parts.path)).resolve()
        case "":
            return Path(url).resolve()
    raise ConfigurationError(
        "PROTOLVQ_STORAGE_URL must be s3://bucket/prefix, file:///folder or a path."
    )


def _flush(path: Path) -> None:
    """Force a file or a folder's entries onto the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Storage:
    """Files by key, such as `models/ID/model.joblib`."""

    def __init__(self, settings: Settings) -> None:
        self._url = settings.storage_url or str(settings.data_dir / "storage")
        self._root = _local_root(self._url)
        self._store: S3Store | LocalStore
        with _translate_outages():
            if self._root is None:
                self._store = _open_bucket(self._url)
            else:
                self._store = LocalStore(self._root, mkdir=True)

    def put(self, key: str, content: bytes | Iterable[bytes | memoryview]) -> None:
        """Write a file durably."""
        with _translate_outages():
            obstore.put(self._store, key, content, max_concurrency=4)
            if self._root is not None:
                # obstore does not flush, and the registry is about to promise that
                # this file exists.
                _flush(self._root / key)
                for parent in Path(key).parents:
                    _flush(self._root / parent)

    def get(
        self, key: str, start: int | None = None, length: int | None = None
    ) -> bytes:
        """Read a whole file, or `length` bytes of it from `start`."""
        with _translate_outages():
            try:
                if start is None:
                    return bytes(obstore.get(self._store, key).bytes())
                piece = obstore.get_range(self._store, key, start=start, length=length)
                return bytes(piece)
            except FileNotFoundError:
                raise NotFoundError(f"The stored file {key} is missing.") from None

    def put_file(self, key: str, path: Path) -> None:
        """Copy a local file into the storage, piece by piece."""
        with path.open("rb") as file:
            if path.stat().st_size:
                pieces = iter(partial(file.read, _PIECE_BYTES), b"")
                self.put(key, pieces)
            else:
                self.put(key, b"")

    def get_file(self, key: str, size: int, path: Path) -> None:
        """Copy a stored file of `size` bytes to a local one, piece by piece."""
        with path.open("wb") as file:
            for start in range(0, size, _PIECE_BYTES):
                length = min(_PIECE_BYTES, size - start)
                file.write(self.get(key, start, length))

    def delete_folder(self, folder: str) -> None:
        """Delete all files in a folder, which need not exist."""
        with _translate_outages(), suppress(FileNotFoundError):
            if self._root is not None:
                # obstore does not list the partial file of a killed write.
                shutil.rmtree(self._root / folder)
                return
            listed = obstore.list(self._store, folder).collect()
            keys = [entry["path"] for entry in listed]
            if keys:
                obstore.delete(self._store, keys)

    def delete_partial_files(self, folder: str) -> None:
        """Delete what killed writes left in a folder. In a bucket they leave none."""
        if self._root is None:
            return
        with _translate_outages():
            # obstore writes to `name#1`, and then renames that.
            for path in (self._root / folder).glob("*#*"):
                path.unlink(missing_ok=True)

    def check(self) -> None:
        """Raise `StorageError` unless the storage works.

        A folder is written to, because a full disk still reads. A bucket is only
        listed, because it may keep every version of what is written.
        """
        with _translate_outages():
            if self._root is None:
                obstore.list_with_delimiter(self._store, "probe")
                return
            self._root.mkdir(parents=True, exist_ok=True)
            # It has no name, so not even a kill leaves it behind.
            with tempfile.TemporaryFile(dir=self._root) as probe:
                probe.write(bytes(_PROBE_BYTES))

    def check_settings(self) -> None:
        """Make local files private, and refuse to start on a fault that will last.

        An outage is waited out, like any later one.
        """
        if self._root is not None:
            folders = [self._root / name for name in ("models", "inputs", "results")]
            contents = [path for folder in folders for path in folder.rglob("*")]
            make_private(folders + contents)
        try:
            self.check()
        except StorageError as error:
            reason, is_lasting = _fault_of(error.__cause__ or error)
            if is_lasting:
                place = self._root or f"in the bucket {urlsplit(self._url).hostname!r}"
                raise ConfigurationError(
                    f"The storage {place} cannot be used: {reason}. "
                    "Correct that, or change PROTOLVQ_STORAGE_URL."
                ) from None
