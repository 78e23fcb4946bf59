"""A request's body, JSON or multipart, as a typed request and named files."""

import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

from protolvq.dataset.problems import as_refusal
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.arguments import FILE_FIELDS
from pydantic import BaseModel, ValidationError
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

Request = TypeVar("Request", bound=BaseModel)
Files = dict[str, Path]
_READ_BYTES = 1 << 20


class Payload(NamedTuple):
    """A body, as a file in a folder of its own that is deleted after the request."""

    content: Path
    content_type: str = ""


def is_multipart(content_type: str) -> bool:
    return content_type[:10].lower() == "multipart/"


def parse_json(kind: type[Request], content: bytes) -> Request:
    try:
        # Windows editors put a byte order mark in front, which RFC 8259 lets a parser ignore.
        return kind.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise as_refusal(error) from None


class _Parts:
    """Keeps each part beside the body, under its own name and never the client's file name."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.is_complete = folder, False
        self.files: Files = {}

    def _place(self, part: Field | File) -> Path:
        name = (part.field_name or b"").decode(errors="replace")
        if name not in (*FILE_FIELDS, "options") or name in self.files:
            raise InvalidInputError(
                f"The part {quoted(name)} is unknown or repeated. Send files as {', '.join(FILE_FIELDS)}, "
                "and all other fields as JSON in the part options."
            )
        return self.files.setdefault(name, self.folder / name)

    # A form sends the inputs that were left empty too, as parts with neither content nor a file name.
    def add_field(self, part: Field) -> None:
        if part.value:
            self._place(part).write_bytes(part.value)

    def add_file(self, part: File) -> None:
        with closing(part):
            if part.size:
                Path(os.fsdecode(part.actual_file_name or b"")).rename(self._place(part))
            elif part.file_name:
                self._place(part).touch()

    def end(self) -> None:
        self.is_complete = True


def _split_parts(body: Path, content_type: str) -> Files:
    parts, boundary = _Parts(body.parent), parse_options_header(content_type)[1].get(b"boundary")
    config = {"UPLOAD_DIR": str(body.parent), "UPLOAD_DELETE_TMP": False, "MAX_MEMORY_FILE_SIZE": 0}
    try:
        parser = FormParser("multipart/form-data", parts.add_field, parts.add_file, parts.end, boundary, config=config)
        with body.open("rb") as source:
            while chunk := source.read(_READ_BYTES):
                parser.write(chunk)
    except FormParserError as error:
        if isinstance(error.__context__, OSError):
            raise error.__context__ from None
        raise InvalidInputError(f"body: this is not valid multipart/form-data ({error}).") from None
    if not parts.is_complete:
        raise InvalidInputError("body: the multipart/form-data is cut short, or its boundary is wrong.")
    body.unlink()
    return parts.files


def open_payload(kind: type[Request], payload: Payload) -> tuple[Request, Files]:
    """Read a body as a request of this kind, and the files that came with it."""
    if not is_multipart(payload.content_type):
        return parse_json(kind, payload.content.read_bytes()), {}
    files = _split_parts(*payload)
    options = files.pop("options", None)
    request = parse_json(kind, (options and options.read_bytes().strip()) or b"{}")
    for name in files:
        if name not in kind.model_fields or getattr(request, name) is not None:
            raise InvalidInputError(f"{name}: this part is not used here, or is also given in options. Leave one out.")
    return request, files
