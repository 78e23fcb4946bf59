"""Files in a local folder or an S3 bucket. A write appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from protolvq_service.errors import ConfigurationError, NotFoundError, StorageError
from protolvq_service.logs import log
from protolvq_service.settings import Settings
from protolvq_service.store.files import make_private

# By the words of the system or of S3: the reason, and whether it lasts until the operator acts.
_REASONS = {
    "No space left on device": ("No space left on device", False),
    "File too large": ("File too large", True),
    "Permission denied": ("Permission denied", True),
    "Read-only file system": ("Read-only file system", True),
    "Not a directory": ("Not a directory", True),
    "NoSuchBucket": ("its bucket does not exist", True),
    "InvalidAccessKeyId": ("its access key is unknown", True),
    "SignatureDoesNotMatch": ("its secret key is wrong", True),
    "AccessDenied": ("access to its bucket is denied", True),
}
_PIECE_BYTES = 4 << 20
_OTHER_REASON = ("it cannot be reached, or refuses", False)
# In the order in which AWS's own tools heed them; the last is obstore's.
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")


def _reason(error: BaseException) -> tuple[str, bool]:
    return next(
        (found for words, found in _REASONS.items() if words in str(error)),
        _OTHER_REASON,
    )


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        log("storage failed", "error", reason=str(error).partition("\n")[0])
        reason, is_lasting = _reason(error)
        raise StorageError.of("storage", reason, is_lasting=is_lasting) from error


def _bucket(url: str) -> S3Store:
    """Keys and the endpoint come from the usual AWS_* variables."""
    endpoint = next(filter(None, map(os.environ.get, _ENDPOINT_VARIABLES)), "")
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


class Storage:
    def __init__(self, settings: Settings) -> None:
        url = settings.storage_url or str(settings.data_dir / "storage")
        parts = self._place = urlsplit(url)
        if parts.scheme not in ("", "file", "s3"):
            raise ConfigurationError(
                "PROTOLVQ_STORAGE_URL must be s3://bucket/prefix, file:///folder or a path."
            )
        self._root = (
            None
            if parts.scheme == "s3"
            else Path(unquote(parts.path) if parts.scheme else url).resolve()
        )
        with _outages():
            self._store = (
                _bucket(url)
                if self._root is None
                else LocalStore(self._root, mkdir=True)
            )

    def put(self, key: str, content: bytes | Iterable[bytes]) -> None:
        with _outages():
            obstore.put(self._store, key, content, max_concurrency=4)
            # obstore does not flush, and the registry is about to promise that this file exists.
            for path in (
                [
                    self._root / key,
                    *(self._root / parent for parent in Path(key).parents),
                ]
                if self._root
                else []
            ):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def get(
        self, key: str, start: int | None = None, length: int | None = None
    ) -> bytes:
        with _outages():
            try:
                if start is None:
                    return bytes(obstore.get(self._store, key).bytes())
                return bytes(
                    obstore.get_range(self._store, key, start=start, length=length)
                )
            except FileNotFoundError:
                raise NotFoundError(f"The stored file {key} is missing.") from None

    def put_file(self, key: str, path: Path) -> None:
        with path.open("rb") as file:
            self.put(
                key,
                iter(partial(file.read, _PIECE_BYTES), b"")
                if path.stat().st_size
                else b"",
            )

    def get_file(self, key: str, size: int, path: Path) -> None:
        with path.open("wb") as file:
            for start in range(0, size, _PIECE_BYTES):
                file.write(self.get(key, start, min(_PIECE_BYTES, size - start)))

    def delete_folder(self, folder: str) -> None:
        with _outages(), suppress(FileNotFoundError):
            if self._root is not None:
                # obstore does not list the partial file of a killed write.
                shutil.rmtree(self._root / folder)
            elif keys := [
                entry["path"] for entry in obstore.list(self._store, folder).collect()
            ]:
                obstore.delete(self._store, keys)

    def check(self) -> None:
        """A folder is written to, because a full disk still reads. A bucket is listed: it may keep every version."""
        with _outages():
            if self._root is None:
                obstore.list_with_delimiter(self._store, "probe")
                return
            self._root.mkdir(parents=True, exist_ok=True)
            # It has no name, so not even a kill leaves it behind.
            with tempfile.TemporaryFile(dir=self._root) as probe:
                probe.write(bytes(1 << 16))

    def check_settings(self) -> None:
        """Refuse to start on a fault that will last. An outage is waited out, like any later one."""
        if self._root is not None:
            own = [self._root / name for name in ("models", "inputs", "results")]
            make_private(
                [*own, *(path for folder in own for path in folder.rglob("*"))]
            )
        try:
            self.check()
        except StorageError as error:
            reason, is_lasting = _reason(error.__cause__ or error)
            if is_lasting:
                place = self._root or f"in the bucket {self._place.hostname!r}"
                raise ConfigurationError(
                    f"The storage {place} cannot be used: {reason}. Correct that, or change PROTOLVQ_STORAGE_URL."
                ) from None
