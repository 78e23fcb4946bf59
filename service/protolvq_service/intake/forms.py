"""A page's form, as the body that the API's own route would get."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson
from protolvq.answering.query import Target
from protolvq.dataset.cells import as_number
from protolvq.dataset.objects import as_text
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.inputs import Inputs
from protolvq.kinds.records.schema import Schema
from protolvq.kinds.table import KINDS
from pydantic import BaseModel

from protolvq_service.intake.payload import Payload

_LISTS = ("models", "covariate_columns")
_FLAGS = ("in_order", "redefine", "keep_overlap")
_NUMBERS = {
    "prevalence": None,
    "min_sensitivity": "operating_point",
    "max_features": "params",
}
_ENTRY, _COVARIATE = "value:", "covariate:"


class Form(NamedTuple):
    """The files of a form, and what was entered in its other fields."""

    payload: Payload
    entered: dict[str, list[str]]

    def get(self, name: str) -> str:
        """Give what one field holds, which may be nothing."""
        return self.entered.get(name, [""])[0].strip()

    def _number(self, name: str, text: str) -> float:
        # 1,234 could be either of two numbers.
        if (number := as_number(text)) is None or re.fullmatch(
            r"[-+]?[1-9]\d{0,2},\d{3}", text
        ):
            raise InvalidInputError(
                f"{name}: {quoted(text)} is not a plain number. Write it like 1234.5, without a unit."
            )
        return int(number) if number.is_integer() else number

    def _typed(
        self, prefix: str, *, as_numbers: bool = False
    ) -> list[dict[str, object]] | None:
        """The one object whose values were typed in."""
        cells = {
            name.removeprefix(prefix): self.get(name)
            for name in self.entered
            if name.startswith(prefix)
        }
        if cells and prefix == _ENTRY and not any(cells.values()):
            raise InvalidInputError("No value was entered. Fill in the fields.")
        row = {
            name: None if not text else self._number(name, text) if as_numbers else text
            for name, text in cells.items()
        }
        return [{**row}] if row else None

    def as_payload(self, request: type[BaseModel], **fixed: object) -> Payload:
        """Give the body. The file `data` is of the kind that the field `kind` names."""
        if not self.entered:
            return self.payload
        fields: dict[str, Any] = {}
        for name in (name for name in self.entered if self.get(name)):
            if name in _NUMBERS:
                number, holder = self._number(name, self.get(name)), _NUMBERS[name]
                fields |= {holder: {name: number}} if holder else {name: number}
            elif name in request.model_fields:
                fields[name] = (
                    self.entered[name]
                    if name in _LISTS
                    else name in _FLAGS or self.get(name)
                )
        if (kind := self.get("kind")) not in KINDS and issubclass(request, Inputs):
            raise InvalidInputError("kind: say what the file holds.")
        files = {
            kind if name == "data" else name: path
            for name, path in self.payload.files.items()
        }
        if rows := self._typed(
            _ENTRY, as_numbers=kind in KINDS and KINDS[kind].tensor == "numbers"
        ):
            fields |= {
                kind: rows,
                "covariates": self._typed(_COVARIATE),
                "ids": [self.get("id")] if self.get("id") else None,
            }
        elif (kind or "labels") not in files:
            raise InvalidInputError("data: choose a file.")
        self.payload.content.write_bytes(orjson.dumps(fields | fixed))
        return self.payload._replace(files=files)


class Input(NamedTuple):
    """A field in which one value of an object is typed, or else chosen among `categories`."""

    field: str
    name: str
    categories: list[str] | None


def inputs(target: Target) -> list[Input]:
    """List the fields that a model needs of one object. There are none where they are too many to type."""
    model, space = target.bundle.model, target.bundle.model.input_space
    if (
        not KINDS[space.kind].can_be_typed
        or (wanted := space.wanted(target.names)) is None
        or len(wanted.names) > 100
    ):
        return []

    def listed(prefix: str, names: Sequence[str], encoding: object) -> list[Input]:
        known = (
            dict(zip(encoding.names, encoding.categories, strict=True))
            if isinstance(encoding, Schema)
            else {}
        )
        return [
            Input(
                prefix + name, name, list(map(as_text, known.get(name) or ())) or None
            )
            for name in names
        ]

    term = model.covariates
    return listed(_ENTRY, wanted.names, getattr(space, "encoding", None)) + (
        listed(_COVARIATE, term.names, term.schema) if term else []
    )
