"""What the pages with forms need beyond the API's own tasks."""

import base64
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from protolvq.answering.reply import Plain
from protolvq.dataset.dictionary import Column
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError
from protolvq.io.columns import LABEL_NAMES, column_names
from protolvq.io.csv_text import as_csv
from protolvq.kinds.table import KINDS

from protolvq_service.intake.answers import AnswerChunks, Tally
from protolvq_service.intake.forms import Form, payload_digest
from protolvq_service.intake.payload import Payload, open_payload, split
from protolvq_service.schemas.csv_text import prediction_rows
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.predictions import Requester
from protolvq_service.tasks.stores import helper_store, load_target

# Of a wider table, the first and the last columns are offered.
_MOST_COLUMNS = 300
# A browser lays out a longer table too slowly. The download holds them all.
_MOST_SHOWN = 2000


def read_form(payload: Payload) -> Form:
    """Take a form apart."""
    payload, entered = split(payload, is_form=True)
    form = Form(payload, entered)
    form.check_single_values()
    return form.with_answers_shown()


def _first_and_last(names: list[str]) -> list[str]:
    if len(names) <= _MOST_COLUMNS:
        return names
    half = _MOST_COLUMNS // 2
    return names[:half] + names[-half:]


def _columns_of(path: Path) -> dict[str, str]:
    from protolvq.io.first_row import is_surely_an_object
    from protolvq.io.table import read_table

    limits = helper_store().settings.training_limits
    grid, _ = read_table(path, limits, Notes(), LABEL_NAMES)
    if not is_surely_an_object(grid.header, grid.rows):
        return {name: name for name in _first_and_last(column_names(grid.header))}
    numbered = column_names([""] * len(grid.header))
    first_value = dict(zip(numbered, grid.header, strict=True))
    return {
        name: f"{name} ({first_value[name]}, ...)" for name in _first_and_last(numbered)
    }


def columns(form: Form) -> dict[str, str]:
    """Give the columns that a person may choose among, with the words for each.

    They are those of the files of labels and covariates, and of a table of objects.
    Without a header they go by number, and show their first value.
    """
    parts = ["labels", "covariates"]
    kind = KINDS.get(form.get("kind"))
    if kind and kind.has_text_columns:
        parts.append("data")
    offered: dict[str, str] = {}
    for part in parts:
        if part not in form.payload.files:
            continue
        with suppress(InvalidInputError):
            for name, words in _columns_of(form.payload.files[part]).items():
                # Of two files' columns with one number, the earlier file's is shown.
                offered.setdefault(name, words)
    return offered


def dictionary_download(columns: list[Column]) -> str:
    """Give a dictionary as CSV, in base64 for a data URL."""
    from protolvq.io.dictionaries import dictionary_as_csv

    return base64.b64encode(dictionary_as_csv(columns).encode()).decode()


class Results(NamedTuple):
    """A reply with its first answers, the number of all, and all as CSV in base64.

    `groups` has each object's patient, or nothing where the objects are not grouped.
    """

    reply: Plain
    total: int
    csv: str
    groups: list[str]


def _as_download(reply: Plain, groups: list[str]) -> str:
    """Give all answers as CSV, in base64 for a data URL."""
    header, rows = prediction_rows(reply)
    if groups:
        # The ids may only number the rows.
        header.append("group")
        for row, group in zip(rows, groups, strict=True):
            row.append(group)
    table = as_csv(header, rows)
    return base64.b64encode(table.encode()).decode()


class Sender(NamedTuple):
    """What tells a form that is sent again from another with equal data.

    Attributes
    ----------
    visit : str
        The random text that the blank form was given. A script may send none.
    """

    actor: str
    visit: str


class Shown(NamedTuple):
    """What a form that predicts is answered with.

    Attributes
    ----------
    content : Results or str
        The table of all objects' answers, or one object's page.
    is_new : bool
        False where the same form was given these answers before.
    """

    content: Results | str
    tally: Tally
    is_new: bool


def predict(
    requester: Requester, payload: Payload, only: str | None, sender: Sender
) -> Shown:
    """Answer a form, for all its objects or for `only` one, and log what is new.

    A patient's page and a reload send the whole form again, and log nothing.
    """
    from protolvq_service.pages.patient import render_patient

    request, files = open_payload(PredictRequest, payload)
    request.explain = "all" if only is not None else False
    target = load_target(Ref.parse(request.model), shows_cases=requester.shows_cases)
    # The entries gather in the tally, until it is known whether they are new.
    context = requester.reply_context()._replace(commit=None)
    chunks = AnswerChunks(request, files, target, context, only)
    predictions = list(chunks.one_by_one())
    reply = chunks.answers.outline(predictions)

    content: Results | str
    digests = [payload_digest(payload, [*sender])]
    if only is None:
        first_answers = reply | {"predictions": predictions[:_MOST_SHOWN]}
        groups = chunks.answers.objects.text.get("group", [])
        download = _as_download(reply, groups)
        content = Results(first_answers, len(predictions), download, groups)
    else:
        content = render_patient(chunks.answers, reply, only)
        digests.insert(0, payload_digest(payload, [*sender, only]))
    log = helper_store().log
    is_new = log.add_once(chunks.tally.entries, digests, has_secret=bool(sender.visit))
    return Shown(content, replace(chunks.tally, entries=[]), is_new)
