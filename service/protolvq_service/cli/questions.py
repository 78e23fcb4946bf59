"""Questions on the command line: asked on a terminal, or shown with their flags."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import typer
from protolvq.dataset.dictionary import FIELDS
from protolvq.dataset.objects import as_text
from protolvq.errors import (
    Choice,
    InvalidInputError,
    Question,
    answered,
    only_asks,
    quoted,
)

from protolvq_service.cli.output import printable
from protolvq_service.client import ServiceError

Result = TypeVar("Result")

_STATED_FIELDS = [*FIELDS[1:], "usual_gaps"]
# A name may hold a colon, as in MDVP:Fo(Hz).
_STATEMENT = re.compile(rf"(.+?):({'|'.join(_STATED_FIELDS)})=(.+)", re.S)
# The flags that are not simply their option's name.
_FLAG_OF = {"missing_values": "--missing-value", "ids": "--sample"}


def column_entries(statements: Iterable[str]) -> list[dict[str, str]]:
    """Read each --column NAME:FIELD=VALUE as an entry of the dictionary."""
    entries = []
    for statement in statements:
        match = _STATEMENT.fullmatch(statement)
        if match is None:
            raise InvalidInputError(
                f"--column {quoted(statement)} needs the form NAME:FIELD=VALUE, such "
                f"as nyha:missing=9. The fields are {', '.join(_STATED_FIELDS)}."
            )
        name, field, value = match.groups()
        entries.append({"name": name, field: value})
    return entries


def flags(answer: Choice) -> str:
    """Write a choice's options as flags, quoted for a shell."""
    words = []
    for name, value in answer["options"].items():
        words += _flags_of(name, value)
    return shlex.join(words)


def _flags_of(name: str, value: Any) -> list[str]:
    if name == "dictionary":
        statements = [
            f"{entry['name']}:{field}={as_text(stated)}"
            for entry in value
            for field, stated in entry.items()
            if field != "name"
        ]
        return [word for each in statements for word in _with_value("--column", each)]
    if name == "unlabelled":
        return ["--skip-unlabelled"]
    if name == "validation" or value is None:
        # The choice's text says which flags to leave out.
        return []
    flag = _FLAG_OF.get(name, "--" + name.replace("_", "-"))
    if value is True:
        return [flag]
    values = value if isinstance(value, list) else [value]
    return [word for each in values for word in _with_value(flag, as_text(each))]


def _with_value(flag: str, value: str) -> list[str]:
    # A value such as -999 would look like a flag.
    return [f"{flag}={value}"] if value.startswith("-") else [flag, value]


def questions_of(error: Exception) -> Sequence[Question]:
    """Give the questions that an error asks, if any."""
    return (
        error.questions if isinstance(error, InvalidInputError | ServiceError) else ()
    )


def print_questions(error: Exception) -> None:
    """Print a refusal's questions, each choice with the flags that give it."""
    questions = questions_of(error)
    lines = []
    if not only_asks(str(error), questions):
        lines.append(f"protolvq: {error}")
    if len(questions) == 1:
        lines.append("protolvq: there is a question. Add the flags of one answer.")
    else:
        lines.append(
            f"protolvq: there are {len(questions)} questions. Add the flags of one "
            "answer to each."
        )
    for asked in questions:
        lines += ["", asked["text"]]
        for answer in asked["choices"]:
            lines += [f"  {answer['text']}", f"      {flags(answer)}"]
    print("\n".join(map(printable, lines)), file=sys.stderr)


def asking_for(
    fields: dict[str, Any], send: Callable[[dict[str, Any]], Result]
) -> Result:
    """Send a request. On a terminal, ask its questions and send it again."""
    while True:
        try:
            return send(dict(fields))
        except (InvalidInputError, ServiceError) as error:
            if not (error.questions and sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            answers = [_ask(asked) for asked in error.questions]
        fields = answered(fields, *answers)
        every_flag = printable(" ".join(map(flags, answers)))
        print(f"\nTo answer the same next time, add: {every_flag}\n", file=sys.stderr)


def _ask(asked: Question) -> Choice:
    """Show a question, and wait for the number of a choice. There is no default."""
    choices = asked["choices"]
    print(f"\n{printable(asked['text'])}", file=sys.stderr)
    for number, answer in enumerate(choices, start=1):
        print(f"  {number}. {printable(answer['text'])}", file=sys.stderr)
    while True:
        typed: int = typer.prompt("Your answer (Ctrl-C stops)", type=int, err=True)
        if 1 <= typed <= len(choices):
            return choices[typed - 1]
