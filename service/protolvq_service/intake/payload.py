"""A request's body, JSON or multipart, as a typed request and named files."""

import os
import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

from protolvq.dataset.keys import check_json_keys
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
# The `content_type` of a multipart body that has been taken apart.
_SPLIT = "split"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# How much of a sender's file name is kept, counted from its end.
_LONGEST_SHOWN_NAME = 200
_LONGEST_DISK_NAME = 60


class Payload(NamedTuple):
    """A body, as a file in a folder of its own that is deleted after the request.

    Attributes
    ----------
    content : Path
        The body. Once it is split, this is the JSON alone.
    files : mapping
        The other parts of a body that is split, by the part's name.
    names : mapping
        What the sender called those files, by the part's name.
    """

    content: Path
    content_type: str = ""
    files: Mapping[str, Path] = {}
    names: Mapping[str, str] = {}


def is_multipart(content_type: str) -> bool:
    """Tell whether a Content-Type is multipart, in any letter case."""
    return content_type[:10].lower() == "multipart/"


def parse_json(kind: type[Request], content: bytes, whole: str = "body") -> Request:
    """Read JSON as a request of this kind. A refusal calls the content `whole`."""
    # Windows editors put a byte order mark in front, which RFC 8259 lets a parser
    # ignore.
    content = content.removeprefix(_BYTE_ORDER_MARK)
    try:
        request = kind.model_validate_json(content)
    except ValidationError as error:
        raise as_refusal(error, whole) from None
    check_json_keys(content, request, whole)
    return request


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def _harmless(file_name: str) -> str:
    """Reduce a sender's file name to what is safe on disk, which may be nothing."""
    plain = re.sub(r"[^\w .+-]", "_", file_name)
    return plain[-_LONGEST_DISK_NAME:].strip(". ")


class _Parts:
    """Takes the parts from the multipart parser, and keeps each as a file in `folder`.

    A page's form has further fields, which gather in `fields`. It also sends the inputs
    that were left empty, as parts with neither content nor a file name.
    """

    def __init__(self, folder: Path, *, is_form: bool) -> None:
        self._folder = folder
        self._is_form = is_form
        self._file_parts = [*FILE_FIELDS, "options"]
        if is_form:
            self._file_parts.append("data")
        self.files: Files = {}
        self.names: dict[str, str] = {}
        self.fields: dict[str, list[str]] = {}
        self.is_complete = False

    def _register(self, name: str, file_name: str = "") -> Path:
        """Note a part and its sender's name for it, and give the path for its file."""
        if name not in self._file_parts or name in self.files:
            raise InvalidInputError(
                f"The part {quoted(name)} is unknown or repeated. "
                f"Send files as {', '.join(FILE_FIELDS)}, "
                "and all other fields as JSON in the part options."
            )
        base_name = file_name.replace("\\", "/").rpartition("/")[2]
        if base_name and name not in (base_name, "options"):
            printable = "".join(filter(str.isprintable, base_name))
            self.names[name] = printable[-_LONGEST_SHOWN_NAME:]

        path = self._folder / name
        if name in KINDS or name == "data":
            # A file of one object, such as a spectrum, gives that object its name.
            path.mkdir()
            path /= _harmless(base_name) or name
        self.files[name] = path
        return path

    def add_field(self, part: Field) -> None:
        """Take a part that has no file name."""
        name = _text(part.field_name)
        if self._is_form and name not in self._file_parts:
            self.fields.setdefault(name, []).append(_text(part.value))
        elif part.value:
            self._register(name).write_bytes(part.value)

    def add_file(self, part: File) -> None:
        """Take a part that the parser has written to a temporary file, unless empty."""
        with closing(part):
            name = _text(part.field_name)
            file_name = _text(part.file_name)
            if part.size:
                temporary = Path(os.fsdecode(part.actual_file_name or b""))
                temporary.rename(self._register(name, file_name))
            elif part.file_name:
                self._register(name, file_name).touch()

    def end(self) -> None:
        """Note that the closing boundary has come."""
        self.is_complete = True


def _read_parts(body: Path, content_type: str, *, is_form: bool) -> _Parts:
    """Parse a multipart body, and leave its parts as files beside it."""
    parts = _Parts(body.parent, is_form=is_form)
    _, parameters = parse_options_header(content_type)
    config = {
        "UPLOAD_DIR": str(body.parent),
        "UPLOAD_DELETE_TMP": False,
        "MAX_MEMORY_FILE_SIZE": 0,
    }
    try:
        parser = FormParser(
            "multipart/form-data",
            on_field=parts.add_field,
            on_file=parts.add_file,
            on_end=parts.end,
            boundary=parameters.get(b"boundary"),
            config=config,
        )
        with body.open("rb") as source:
            while chunk := source.read(_READ_BYTES):
                parser.write(chunk)
    except FormParserError as error:
        # The parser wraps the disk's errors, which are no fault of the body.
        if isinstance(error.__context__, OSError):
            raise error.__context__ from None
        raise InvalidInputError(
            f"body: this is not valid multipart/form-data ({error})."
        ) from None
    if not parts.is_complete:
        raise InvalidInputError(
            "body: the multipart/form-data is cut short, or its boundary is wrong."
        )
    return parts


def split(
    payload: Payload, *, is_form: bool = False
) -> tuple[Payload, dict[str, list[str]]]:
    """Take a multipart body apart, and leave any other as it is.

    Also give the fields of a page's form.
    """
    if not is_multipart(payload.content_type):
        return payload, {}
    body = payload.content
    parts = _read_parts(body, payload.content_type, is_form=is_form)
    options_file = parts.files.pop("options", None)
    options = options_file.read_bytes().strip() if options_file else b""
    body.write_bytes(options or b"{}")
    return Payload(body, _SPLIT, parts.files, parts.names), parts.fields


def open_payload(kind: type[Request], payload: Payload) -> tuple[Request, Files]:
    """Read a body as a request of this kind, and the files that came with it."""
    payload, _ = split(payload)
    whole = "options" if payload.content_type == _SPLIT else "body"
    request = parse_json(kind, payload.content.read_bytes(), whole)
    for name in payload.files:
        # Answers to questions add entries to a dictionary's file.
        is_repeated = name != "dictionary" and getattr(request, name, None) is not None
        if name not in kind.model_fields or is_repeated:
            raise InvalidInputError(
                f"{name}: this part is not used here, or is also given in options. "
                "Leave one out."
            )
    return request, dict(payload.files)
