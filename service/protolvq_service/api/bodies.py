"""Receives request bodies, within the limits on size and on silence.

Small ones stay in memory, and the rest go to disk.
"""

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


class BodyStart(NamedTuple):
    """What has been read of a body so far.

    Attributes
    ----------
    has_more : bool
        Whether more of the body follows.
    is_small : bool
        Whether it is whole, at most `SMALL_BYTES` long, and not multipart.
    """

    content: bytes
    has_more: bool
    is_small: bool


class Bodies:
    """Reads bodies. Each upload has a folder for as long as its request lasts."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._scratch = Scratch(settings)
        self._scratch.sweep()

    def _check_size(self, size: int) -> None:
        limit = self._settings.max_upload_bytes
        if size > limit:
            raise LimitExceededError(
                f"The body is over the limit of {limit} bytes. "
                "Send less, or raise PROTOLVQ_MAX_UPLOAD_BYTES."
            )

    async def _next_chunk(self, request: Request) -> tuple[bytes, bool]:
        """Give the next bytes of a body, and whether more follow."""
        seconds = self._settings.max_stall_seconds
        try:
            async with asyncio.timeout(seconds):
                message = await request.receive()
        except TimeoutError:
            raise StalledError(
                f"No more of the body arrived for {seconds:g} seconds "
                "(PROTOLVQ_MAX_STALL_SECONDS). Send it again."
            ) from None
        if message["type"] != "http.request":
            raise ClientDisconnect
        return message.get("body", b""), message.get("more_body", False)

    async def begin(self, request: Request) -> BodyStart:
        """Read a small body whole, and the start of a larger one."""
        headers = dict(request.scope["headers"])
        self._check_size(int(headers.get(b"content-length", 0)))
        if headers.get(b"content-encoding", b"identity") != b"identity":
            raise HTTPException(
                415,
                "Content-Encoding is not supported; "
                "upload gzipped files as multipart parts",
            )
        chunks = []
        size = 0
        has_more = True
        while has_more and size <= SMALL_BYTES:
            chunk, has_more = await self._next_chunk(request)
            chunks.append(chunk)
            size += len(chunk)
            self._check_size(size)
        content_type = headers.get(b"content-type", b"").decode("latin-1")
        is_small = size <= SMALL_BYTES and not is_multipart(content_type)
        return BodyStart(b"".join(chunks), has_more, is_small)

    async def small(self, request: Request) -> bytes:
        """Read a body that has no reason to be large."""
        start = await self.begin(request)
        if len(start.content) > SMALL_BYTES:
            raise LimitExceededError(
                f"This route takes a body of at most {SMALL_BYTES} bytes."
            )
        return start.content

    @asynccontextmanager
    async def _upload_folder(self) -> AsyncIterator[Path]:
        """Give a temporary folder. If it vanishes, any error is blamed on that."""
        with self._scratch.folder() as folder:
            try:
                yield folder
            except Exception:
                if folder.exists():
                    raise
                raise UnavailableError(
                    "Another program deleted the upload's temporary files. "
                    "Send it again."
                ) from None
            finally:
                # Off the event loop, since the files may be large.
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    @asynccontextmanager
    async def spooled(
        self, request: Request, start: BodyStart | None = None
    ) -> AsyncIterator[Payload]:
        """Give the whole body as a file. `start` is what `begin` has already read."""
        if start is None:
            start = await self.begin(request)
        async with self._upload_folder() as folder:
            path = folder / "body"
            with path.open("wb") as file:
                size = file.write(start.content)
                has_more = start.has_more
                while has_more:
                    chunk, has_more = await self._next_chunk(request)
                    size += len(chunk)
                    self._check_size(size)
                    file.write(chunk)
            yield Payload(path, request.headers.get("content-type", ""))
