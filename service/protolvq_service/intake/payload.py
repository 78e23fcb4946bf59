"""A request's body, JSON or multipart, as a typed request and named files."""

import os
import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

from protolvq.dataset.problems import as_refusal
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.arguments import FILE_FIELDS
from protolvq.kinds.table import KINDS
from pydantic import BaseModel, ValidationError
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

Request = TypeVar("Request", bound=BaseModel)
Files = dict[str, Path]
_READ_BYTES = 1 << 20
_SPLIT = "split"


class Payload(NamedTuple):
    """A body, as a file in a folder of its own that is deleted after the request.

    Once it is split, `content` is the JSON alone. `files` are then its other parts, and `names` their senders' names.
    """

    content: Path
    content_type: str = ""
    files: Mapping[str, Path] = {}
    names: Mapping[str, str] = {}


def is_multipart(content_type: str) -> bool:
    return content_type[:10].lower() == "multipart/"


def parse_json(kind: type[Request], content: bytes, whole: str = "body") -> Request:
    try:
        # Windows editors put a byte order mark in front, which RFC 8259 lets a parser ignore.
        return kind.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise as_refusal(error, whole) from None


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


class _Parts:
    """Keeps each part beside the body, under its own name. A form's further fields gather in `fields`."""

    def __init__(self, folder: Path, *, is_form: bool) -> None:
        self.folder, self.is_complete = folder, False
        self.known = (*FILE_FIELDS, "options", *["data"] * is_form)
        self.files: Files = {}
        self.names: dict[str, str] = {}
        self.fields: dict[str, list[str]] | None = {} if is_form else None

    def _place(self, name: str, given: str = "") -> Path:
        if name not in self.known or name in self.files:
            raise InvalidInputError(
                f"The part {quoted(name)} is unknown or repeated. Send files as {', '.join(FILE_FIELDS)}, "
                "and all other fields as JSON in the part options."
            )
        given = given.replace("\\", "/").rpartition("/")[2]
        if given and name not in (given, "options"):
            self.names[name] = "".join(filter(str.isprintable, given))[-200:]
        if name not in (*KINDS, "data"):
            return self.files.setdefault(name, self.folder / name)
        # A file of one object, such as a spectrum, gives it its name. Only harmless letters of that name are used.
        (self.folder / name).mkdir()
        return self.files.setdefault(
            name,
            self.folder
            / name
            / (re.sub(r"[^\w .+-]", "_", given)[-60:].strip(". ") or name),
        )

    # A form sends the inputs that were left empty too, as parts with neither content nor a file name.
    def add_field(self, part: Field) -> None:
        name = _text(part.field_name)
        if self.fields is not None and name not in self.known:
            self.fields.setdefault(name, []).append(_text(part.value))
        elif part.value:
            self._place(name).write_bytes(part.value)

    def add_file(self, part: File) -> None:
        with closing(part):
            if part.size:
                Path(os.fsdecode(part.actual_file_name or b"")).rename(
                    self._place(_text(part.field_name), _text(part.file_name))
                )
            elif part.file_name:
                self._place(_text(part.field_name), _text(part.file_name)).touch()

    def end(self) -> None:
        self.is_complete = True


def split(
    payload: Payload, *, is_form: bool = False
) -> tuple[Payload, dict[str, list[str]]]:
    """Take a multipart body apart. Also gives the fields of a page's form."""
    body, content_type = payload[:2]
    if not is_multipart(content_type):
        return payload, {}
    parts, boundary = (
        _Parts(body.parent, is_form=is_form),
        parse_options_header(content_type)[1].get(b"boundary"),
    )
    config = {
        "UPLOAD_DIR": str(body.parent),
        "UPLOAD_DELETE_TMP": False,
        "MAX_MEMORY_FILE_SIZE": 0,
    }
    try:
        parser = FormParser(
            "multipart/form-data",
            parts.add_field,
            parts.add_file,
            parts.end,
            boundary,
            config=config,
        )
        with body.open("rb") as source:
            while chunk := source.read(_READ_BYTES):
                parser.write(chunk)
    except FormParserError as error:
        if isinstance(error.__context__, OSError):
            raise error.__context__ from None
        raise InvalidInputError(
            f"body: this is not valid multipart/form-data ({error})."
        ) from None
    if not parts.is_complete:
        raise InvalidInputError(
            "body: the multipart/form-data is cut short, or its boundary is wrong."
        )
    options = parts.files.pop("options", None)
    body.write_bytes((options and options.read_bytes().strip()) or b"{}")
    return Payload(body, _SPLIT, parts.files, parts.names), parts.fields or {}


def open_payload(kind: type[Request], payload: Payload) -> tuple[Request, Files]:
    """Read a body as a request of this kind, and the files that came with it."""
    content, content_type, files, _ = split(payload)[0]
    request = parse_json(
        kind, content.read_bytes(), "options" if content_type == _SPLIT else "body"
    )
    for name in files:
        if name not in kind.model_fields or getattr(request, name) is not None:
            raise InvalidInputError(
                f"{name}: this part is not used here, or is also given in options. Leave one out."
            )
    return request, dict(files)
