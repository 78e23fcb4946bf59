"""Files in a local folder or an S3 bucket. A write appears whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote, urlsplit

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from protolvq_service.errors import ConfigurationError, NotFoundError, UnavailableError
from protolvq_service.logs import log
from protolvq_service.settings import Settings

_REASONS = (
    "No space left on device",
    "File too large",
    "Permission denied",
    "Read-only file system",
    "Not a directory",
)


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        log("storage failed", "error", reason=str(error).partition("\n")[0])
        reason = next((known for known in _REASONS if known in str(error)), "it cannot be reached, or refuses")
        raise UnavailableError(f"The storage is unavailable ({reason}). Try again shortly.") from None


def _bucket(url: str) -> S3Store:
    """Keys and the endpoint come from the usual AWS_* variables."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
    return S3Store.from_url(
        url,
        client_options={
            "allow_http": endpoint.startswith("http://"),
            "connect_timeout": "3s",
            "timeout": "120s",
        },
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
    )


class Storage:
    def __init__(self, settings: Settings) -> None:
        url = settings.storage_url or str(settings.data_dir / "storage")
        parts = urlsplit(url)
        if parts.scheme not in ("", "file", "s3"):
            raise ConfigurationError("PROTOLVQ_STORAGE_URL must be s3://bucket/prefix, file:///folder or a path.")
        self._root = None if parts.scheme == "s3" else Path(unquote(parts.path) if parts.scheme else url).resolve()
        with _outages():
            self._store = _bucket(url) if self._root is None else LocalStore(self._root, mkdir=True)

    def put(self, key: str, content: bytes | Iterable[bytes]) -> None:
        with _outages():
            obstore.put(self._store, key, content, max_concurrency=4)
            # obstore does not flush, and the registry is about to promise that this file exists.
            for path in (
                [self._root / key, *(self._root / parent for parent in Path(key).parents)] if self._root else []
            ):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def get(self, key: str, start: int | None = None, length: int | None = None) -> bytes:
        with _outages():
            try:
                if start is None:
                    return bytes(obstore.get(self._store, key).bytes())
                return bytes(obstore.get_range(self._store, key, start=start, length=length))
            except FileNotFoundError:
                raise NotFoundError(f"The stored file {key} is missing.") from None

    def delete_folder(self, folder: str) -> None:
        with _outages(), suppress(FileNotFoundError):
            if self._root is not None:
                # obstore does not list the partial file of a killed write.
                shutil.rmtree(self._root / folder)
            elif keys := [entry["path"] for entry in obstore.list(self._store, folder).collect()]:
                obstore.delete(self._store, keys)

    def check(self) -> None:
        """Writes, because a full disk still reads."""
        key = f"probe-{uuid.uuid4().hex}"
        with _outages():
            obstore.put(self._store, key, bytes(1 << 16))
            obstore.delete(self._store, key)
