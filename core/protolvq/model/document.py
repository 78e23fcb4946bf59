"""A bundle as a plain dictionary of arrays and built-in values, which outlives refactoring and upgrades."""

import hashlib
import json

import numpy as np
import orjson

from protolvq.errors import DamagedModelError
from protolvq.kinds.inputs import find_kind
from protolvq.measures import panel as panel
from protolvq.model import joint as joint
from protolvq.model.bundle import Bundle
from protolvq.model.legacy.migrations import migrated
from protolvq.model.rule import Model
from protolvq.stored import Document

# The two modules above are imported for their classes, which documents name.
FORMAT_VERSION = 3
EXPORT_FORMAT = "protolvq-model"


def to_document(part: Bundle | Model) -> Document:
    """Write a bundle, or a bare model, in the present format."""
    model = part.model if isinstance(part, Bundle) else part
    return {
        "format_version": FORMAT_VERSION,
        "kind": model.input_space.kind,
    } | part.write()


def check_version(document: Document) -> None:
    """Refuse a document that a newer release wrote."""
    if (version := document.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise DamagedModelError(
            f"The model has format version {version!r}, and this release reads up to version {FORMAT_VERSION}. "
            "If a newer release wrote it, upgrade protolvq."
        )


def from_document(document: Document) -> Bundle:
    """Open any released format. Every shape and range is checked, since an imported document comes from a client."""
    check_version(document)
    try:
        with np.errstate(all="ignore"):
            document = (
                document
                if document["format_version"] == FORMAT_VERSION
                else migrated(document)
            )
            # A kind's classes become known with the kind.
            find_kind(document["kind"])
            return Bundle.read(document)
    except KeyError as error:
        raise DamagedModelError(
            f"The model is damaged: the field {error} is missing."
        ) from None
    except (
        TypeError,
        ValueError,
        OverflowError,
        AttributeError,
        IndexError,
        AssertionError,
    ) as error:
        raise DamagedModelError(
            f"The model is damaged: {str(error).partition(chr(10))[0]}."
        ) from None


def _checksum(content: Document) -> str:
    """Of the values, not their spelling, so that reformatting an export does not count as damage."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def to_export(bundle: Bundle, name: str, version: int | None = None) -> Document:
    """Give JSON values only. `name` and `version` are outside the checksum, so a user may change them."""
    content = orjson.loads(
        orjson.dumps(to_document(bundle), default=lambda value: value.tolist())
    )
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
            "The model is damaged: its content does not match its sha256. Export it again."
        )
    return from_document(content)
