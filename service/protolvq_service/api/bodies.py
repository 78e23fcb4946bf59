"""Receives request bodies within the limits on size and silence: small ones in memory, the rest on disk."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from protolvq.errors import LimitExceededError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from protolvq_service.errors import StalledError, UnavailableError
from protolvq_service.intake.payload import Payload, is_multipart
from protolvq_service.settings import Settings
from protolvq_service.store.files import Scratch

SMALL_BYTES = 1 << 20


class Start(NamedTuple):
    """What has been read of a body, whether more follows, and whether it is whole, small and not multipart."""

    content: bytes
    has_more: bool
    is_small: bool


class Bodies:
    """Each upload has a folder for as long as its request lasts."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._scratch = settings, Scratch(settings)
        self._scratch.sweep()

    def _check_size(self, size: int) -> None:
        if size > (limit := self._settings.max_upload_bytes):
            raise LimitExceededError(
                f"The body is over the limit of {limit} bytes. Send less, or raise PROTOLVQ_MAX_UPLOAD_BYTES."
            )

    async def _next(self, request: Request) -> tuple[bytes, bool]:
        try:
            async with asyncio.timeout(seconds := self._settings.max_stall_seconds):
                message = await request.receive()
        except TimeoutError:
            raise StalledError(
                f"No more of the body arrived for {seconds:g} seconds (PROTOLVQ_MAX_STALL_SECONDS). Send it again."
            ) from None
        if message["type"] != "http.request":
            raise ClientDisconnect
        return message.get("body", b""), message.get("more_body", False)

    async def begin(self, request: Request) -> Start:
        """Read a small body whole, and the start of a larger one."""
        headers = dict(request.scope["headers"])
        self._check_size(int(headers.get(b"content-length", 0)))
        if headers.get(b"content-encoding", b"identity") != b"identity":
            raise HTTPException(
                415,
                "Content-Encoding is not supported; upload gzipped files as multipart parts",
            )
        chunks, size, more = [], 0, True
        while more and size <= SMALL_BYTES:
            chunk, more = await self._next(request)
            chunks.append(chunk)
            self._check_size(size := size + len(chunk))
        content_type = headers.get(b"content-type", b"").decode("latin-1")
        return Start(
            b"".join(chunks),
            more,
            size <= SMALL_BYTES and not is_multipart(content_type),
        )

    async def small(self, request: Request) -> bytes:
        """Read a body that has no reason to be large."""
        content = (await self.begin(request)).content
        if len(content) > SMALL_BYTES:
            raise LimitExceededError(
                f"This route takes a body of at most {SMALL_BYTES} bytes."
            )
        return content

    @asynccontextmanager
    async def _own_folder(self) -> AsyncIterator[Path]:
        with self._scratch.folder() as folder:
            try:
                yield folder
            except Exception:
                if folder.exists():
                    raise
                raise UnavailableError(
                    "Another program deleted the upload's temporary files. Send it again."
                ) from None
            finally:
                # Off the event loop, since the files may be large.
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    @asynccontextmanager
    async def spooled(
        self, request: Request, start: Start | None = None
    ) -> AsyncIterator[Payload]:
        """Give the whole body as a file. `start` is what `begin` has already returned."""
        content, more, _ = start or await self.begin(request)
        async with self._own_folder() as folder:
            with (folder / "body").open("wb") as file:
                size = file.write(content)
                while more:
                    chunk, more = await self._next(request)
                    self._check_size(size := size + len(chunk))
                    file.write(chunk)
            yield Payload(folder / "body", request.headers.get("content-type", ""))
