"""A bundle as a plain dictionary of arrays and built-in values.

A document holds no instance of a class, so it outlives upgrades. An export is the same
dictionary as JSON, with a checksum.
"""

import hashlib
import json

import numpy as np
import orjson

from protolvq.errors import DamagedModelError
from protolvq.kinds.inputs import find_kind
from protolvq.measures import panel as panel  # Documents name its classes.
from protolvq.model import joint as joint  # Documents name its class.
from protolvq.model.bundle import Bundle
from protolvq.model.legacy.migrations import migrated
from protolvq.model.rule import Model
from protolvq.stored import Document

FORMAT_VERSION = 4
EXPORT_FORMAT = "protolvq-model"

# What reading raises where a field holds something that it should not.
_MALFORMED_FIELD = (
    TypeError,
    ValueError,
    OverflowError,
    AttributeError,
    IndexError,
    AssertionError,
)


def to_document(part: Bundle | Model) -> Document:
    """Write a bundle, or a bare model, in the present format."""
    model = part.model if isinstance(part, Bundle) else part
    header = {"format_version": FORMAT_VERSION, "kind": model.input_space.kind}
    return header | part.write()


def check_version(document: Document) -> None:
    """Refuse a document that a newer release wrote."""
    version = document.get("format_version")
    if version not in range(1, FORMAT_VERSION + 1):
        raise DamagedModelError(
            f"The model has format version {version!r}, and this release reads up to "
            f"version {FORMAT_VERSION}. If a newer release wrote it, upgrade protolvq."
        )


def from_document(document: Document) -> Bundle:
    """Open a document of any released format.

    Every shape and range is checked, since an imported document comes from a client.
    """
    check_version(document)
    try:
        with np.errstate(all="ignore"):
            if document["format_version"] != FORMAT_VERSION:
                document = migrated(document)
            # A kind's classes become known with the kind.
            find_kind(document["kind"])
            return Bundle.read(document)
    except KeyError as error:
        raise DamagedModelError(
            f"The model is damaged: the field {error} is missing."
        ) from None
    except _MALFORMED_FIELD as error:
        first_line = str(error).partition("\n")[0]
        raise DamagedModelError(f"The model is damaged: {first_line}.") from None


def _checksum(content: Document) -> str:
    """Hash the values and not their spelling, so that reformatting is no damage."""
    values = json.loads(json.dumps(content), parse_int=float)
    canonical = json.dumps(values, sort_keys=True).encode()
    return hashlib.sha256(canonical).hexdigest()


def _as_json_values(document: Document) -> Document:
    """Turn a document's arrays into lists, by way of JSON."""
    text = orjson.dumps(document, default=lambda array: array.tolist())
    values: Document = orjson.loads(text)
    return values


def to_export(bundle: Bundle, name: str, version: int | None = None) -> Document:
    """Write a bundle as an export, which holds JSON values only.

    `name` and `version` are outside the checksum, so a user may change them.
    """
    content = _as_json_values(to_document(bundle))
    return {
        "format": EXPORT_FORMAT,
        "name": name,
        "version": version,
        "sha256": _checksum(content),
        "content": content,
    }


def from_export(content: Document, sha256: str) -> Bundle:
    """Open an export's content, if it matches its checksum."""
    if _checksum(content) != sha256:
        raise DamagedModelError(
            "The model is damaged: its content does not match its sha256. "
            "Export it again."
        )
    return from_document(content)
