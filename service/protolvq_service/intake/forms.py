"""A page's form, as the body that the API's own route would get."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import orjson
from protolvq.dataset.keys import check_given_once, check_json_keys
from protolvq.errors import Choice, InvalidInputError, answered
from protolvq.kinds.inputs import Inputs
from protolvq.kinds.table import KINDS
from pydantic import BaseModel, TypeAdapter, ValidationError

from protolvq_service.intake.form_fields import FIELDS
from protolvq_service.intake.payload import Payload
from protolvq_service.intake.typed import typed_number

# Fields that may have several values.
_LISTS = ("models", "covariate_columns")
# These options stand within an object of the body.
_HOLDERS = {"min_sensitivity": "operating_point", "max_features": "params"}
# A field of this name, or with a number after it, holds the choice for a question.
ANSWER = "answer"
_REPEATABLE = (*_LISTS, ANSWER, "class")
# Forms have fields of their own for these options.
_COLUMN_FIELDS = (
    "label_column",
    "id_column",
    "group_column",
    "total_column",
    "time_column",
    "horizon",
    "sample_pattern",
)
_DAMAGED_ANSWER = "An answer to a question is damaged. Load the page again."
_CHOICE = TypeAdapter(Choice)


def _parse_choice(text: str) -> Choice:
    try:
        answer = _CHOICE.validate_json(text)
    except ValidationError:
        raise InvalidInputError(_DAMAGED_ANSWER) from None
    check_json_keys(text.encode(), answer, ANSWER)
    return answer


class Form(NamedTuple):
    """The files of a form, and what was entered in its other fields."""

    payload: Payload
    entered: dict[str, list[str]]

    def get(self, name: str) -> str:
        """Give what one field holds, which may be nothing."""
        return self.entered.get(name, [""])[0].strip()

    @property
    def is_typed(self) -> bool:
        """Whether it is the form in which one object is typed in."""
        return "id" in self.entered

    def check_single_values(self) -> None:
        """Refuse a second value in a field that takes one."""
        names = [name for name, values in self.entered.items() for _ in values]
        check_given_once((name for name in names if name not in _REPEATABLE), "form")

    @property
    def answers(self) -> list[Choice]:
        """The choices that were made for questions."""
        texts = [
            text
            for name, values in self.entered.items()
            if name.partition(":")[0] == ANSWER
            for text in values
        ]
        return list(map(_parse_choice, texts))

    def with_answers_shown(self) -> Self:
        """Move each answer that names a column into the form's own field for that.

        The form could otherwise show one column, and use another.
        """
        entered = {
            name: values
            for name, values in self.entered.items()
            if name.partition(":")[0] != ANSWER
        }
        for answer in self.answers:
            options = answer["options"]
            if self.get("horizon"):
                # A choice only suggests one, and must not replace what was typed.
                options.pop("horizon", None)
            for name in _COLUMN_FIELDS:
                if name in options and name in entered:
                    entered[name] = [str(options.pop(name))]
            if options:
                entered.setdefault(ANSWER, []).append(orjson.dumps(answer).decode())
        return self._replace(entered=entered)

    def _option(self, name: str) -> object:
        """Give the value of a field that is filled in, as the API takes it."""
        text = self.get(name)
        control = FIELDS[name].control if name in FIELDS else "text"
        if name in _LISTS:
            return self.entered[name]
        if control == "number":
            return typed_number(name, text)
        if control == "lines":
            lines = map(str.strip, text.splitlines())
            return [line for line in lines if line]
        # A browser sends a checkbox only when it is ticked.
        return True if control == "flag" else text

    def _request_fields(self, request: type[BaseModel]) -> dict[str, Any]:
        """Give the options that were filled in, as fields of this kind of request."""
        fields: dict[str, Any] = {}
        for name in self.entered:
            text = self.get(name)
            if not text:
                continue
            if name in _HOLDERS:
                fields[_HOLDERS[name]] = {name: typed_number(name, text)}
            elif name in request.model_fields:
                fields[name] = self._option(name)
        return fields

    def _with_answers(self, fields: dict[str, Any]) -> dict[str, Any]:
        try:
            return answered(fields, *self.answers)
        except TypeError:
            raise InvalidInputError(_DAMAGED_ANSWER) from None

    def as_payload(self, request: type[BaseModel], **fixed: object) -> Payload:
        """Write the form as the body of this kind of request, and give that body.

        The file `data` is of the kind that the field `kind` names. The fields in
        `fixed` override the form's, and may hold an object in place of a file.
        """
        if not self.entered:
            return self.payload
        fields = self._with_answers(self._request_fields(request))
        kind = self.get("kind")
        if kind not in KINDS and issubclass(request, Inputs):
            raise InvalidInputError("kind: say what the file holds.")
        files = {
            kind if name == "data" else name: path
            for name, path in self.payload.files.items()
        }
        # A form without a kind is about outcomes, whose file is that of labels.
        needed_file = kind or "labels"
        if needed_file not in files and needed_file not in fixed:
            field = "data" if kind else "labels"
            raise InvalidInputError(f"{field}: choose a file.")
        self.payload.content.write_bytes(orjson.dumps(fields | fixed))
        return self.payload._replace(files=files)


def payload_digest(payload: Payload, salt: Sequence[str]) -> str:
    """Hash all that a body asks, whatever the order of its fields."""
    files = {}
    for name, path in payload.files.items():
        with path.open("rb") as file:
            files[name] = [path.name, hashlib.file_digest(file, "sha256").hexdigest()]
    fields = orjson.loads(payload.content.read_bytes())
    whole = orjson.dumps([salt, fields, files], option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(whole).hexdigest()
