"""A request's body, JSON or multipart, as a typed request and named files."""

from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from protolvq.data.problems import as_refusal
from protolvq.errors import InvalidInputError, quoted
from protolvq.spaces.arguments import FILE_FIELDS
from pydantic import BaseModel, ValidationError
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

Request = TypeVar("Request", bound=BaseModel)
Files = dict[str, Path]
_READ_BYTES = 4 << 20


class Payload(NamedTuple):
    """A small JSON body is `content`. Any other is a file, in a folder that is deleted after the request."""

    content: bytes | Path
    content_type: str = ""


def is_multipart(content_type: str) -> bool:
    return content_type[:10].lower() == "multipart/"


def parse_json(kind: type[Request], content: bytes) -> Request:
    try:
        # Windows editors put a byte order mark in front, which RFC 8259 lets a parser ignore.
        return kind.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise as_refusal(error) from None


class _Splitter:
    """Writes each part beside the body, under its own name and never the client's file name."""

    def __init__(self, folder: Path, open_files: ExitStack) -> None:
        self.folder, self.open_files = folder, open_files
        self.files: Files = {}
        self.headers = b""
        self.complete = False
        self.target: IO[bytes]

    def on_header_text(self, data: bytes, start: int, end: int) -> None:
        self.headers += data[start:end]

    def on_header_end(self) -> None:
        self.headers += b"\n"

    def on_headers_finished(self) -> None:
        lines, self.headers = self.headers.splitlines(), b""
        disposition = next((line for line in lines if line.lower().startswith(b"content-disposition")), b"")
        name = parse_options_header(disposition)[1].get(b"name", b"").decode(errors="replace")
        if name not in (*FILE_FIELDS, "options") or name in self.files:
            raise InvalidInputError(
                f"The part {quoted(name)} is unknown or repeated. Send files as {', '.join(FILE_FIELDS)}, "
                "and all other fields as JSON in the part options."
            )
        self.files[name] = self.folder / name
        self.target = self.open_files.enter_context(self.files[name].open("wb"))

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        self.target.write(memoryview(data)[start:end])

    def on_end(self) -> None:
        self.complete = True


def _split_parts(body: Path, content_type: str) -> Files:
    with ExitStack() as open_files, body.open("rb") as source:
        parts = _Splitter(body.parent, open_files)
        try:
            parser = MultipartParser(
                parse_options_header(content_type)[1].get(b"boundary", b""),
                {
                    "on_header_field": parts.on_header_text,
                    "on_header_value": parts.on_header_text,
                    "on_header_end": parts.on_header_end,
                    "on_headers_finished": parts.on_headers_finished,
                    "on_part_data": parts.on_part_data,
                    "on_end": parts.on_end,
                },
            )
            while chunk := source.read(_READ_BYTES):
                parser.write(chunk)
        except FormParserError as error:
            raise InvalidInputError(f"body: this is not valid multipart/form-data ({error}).") from None
    if not parts.complete:
        raise InvalidInputError("body: the multipart/form-data is cut short, or its boundary is wrong.")
    body.unlink()
    return parts.files


def open_payload(kind: type[Request], payload: Payload) -> tuple[Request, Files]:
    content = payload.content
    if isinstance(content, bytes) or not is_multipart(payload.content_type):
        return parse_json(kind, content if isinstance(content, bytes) else content.read_bytes()), {}
    files = _split_parts(content, payload.content_type)
    options = files.pop("options", None)
    request = parse_json(kind, options.read_bytes() if options else b"{}")
    for name in files:
        if name not in kind.model_fields or getattr(request, name) is not None:
            raise InvalidInputError(f"{name}: this part is not used here, or is also given in options. Leave one out.")
    return request, files
