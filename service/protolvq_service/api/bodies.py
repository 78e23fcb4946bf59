"""Receives request bodies within the size limit: small ones in memory, the rest on disk."""

import asyncio
import fcntl
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from protolvq.errors import LimitExceededError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from protolvq_service.intake.payload import Payload, is_multipart
from protolvq_service.settings import Settings

SMALL_BYTES = 1 << 20


def _remove_abandoned(root: Path) -> None:
    """A live process locks its folder. A killed one leaves patient data in an unlocked one."""
    for folder in root.iterdir():
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
            finally:
                os.close(descriptor)


class Bodies:
    def __init__(self, settings: Settings) -> None:
        self._limit = settings.max_upload_bytes
        root = settings.data_dir / "uploads"
        root.mkdir(exist_ok=True)
        starting = os.open(root, os.O_RDONLY)
        fcntl.flock(starting, fcntl.LOCK_EX)
        _remove_abandoned(root)
        self._folder = Path(tempfile.mkdtemp(dir=root)).resolve()
        fcntl.flock(os.open(self._folder, os.O_RDONLY), fcntl.LOCK_EX)
        os.close(starting)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise LimitExceededError(
                f"The body is over the limit of {self._limit} bytes. Send less, or raise PROTOLVQ_MAX_UPLOAD_BYTES."
            )

    async def _next(self, request: Request) -> tuple[bytes, bool]:
        message = await request.receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        return message.get("body", b""), message.get("more_body", False)

    async def begin(self, request: Request) -> tuple[bytes, bool]:
        """The body's start, and whether that is all of it and it is small JSON."""
        headers = request.scope["header_values"]
        self._check_size(int(headers.get(b"content-length", 0)))
        if headers.get(b"content-encoding", b"identity") != b"identity":
            raise HTTPException(415, "Content-Encoding is not supported; upload gzipped files as multipart parts")
        chunks, size, more = [], 0, True
        while more and size <= SMALL_BYTES:
            chunk, more = await self._next(request)
            chunks.append(chunk)
            self._check_size(size := size + len(chunk))
        request.scope["more_body"] = more
        content_type = headers.get(b"content-type", b"").decode("latin-1")
        return b"".join(chunks), size <= SMALL_BYTES and not is_multipart(content_type)

    async def small(self, request: Request) -> bytes:
        content, _ = await self.begin(request)
        if len(content) > SMALL_BYTES:
            raise LimitExceededError(f"This route takes a body of at most {SMALL_BYTES} bytes.")
        return content

    @asynccontextmanager
    async def spooled(self, request: Request, start: bytes | None = None) -> AsyncIterator[Payload]:
        """The whole body as a file. `start` is what `begin` has already returned."""
        start = (await self.begin(request))[0] if start is None else start
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        try:
            with (folder / "body").open("wb") as file:
                size, more = file.write(start), request.scope["more_body"]
                while more:
                    chunk, more = await self._next(request)
                    self._check_size(size := size + len(chunk))
                    file.write(chunk)
            yield Payload(folder / "body", request.headers.get("content-type", ""))
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
