"""What the pages with forms need beyond the API's own tasks."""

import base64
from contextlib import suppress
from dataclasses import replace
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


def columns(payload: Payload) -> list[str]:
    """Name the columns that a person may choose among.

    They are those of the files of labels and covariates, and of a table of objects.
    """
    from protolvq.io.table import read_table

    table_kinds = [name for name, kind in KINDS.items() if kind.has_text_columns]
    names = []
    for part in ("labels", "covariates", *table_kinds):
        if part not in payload.files:
            continue
        with suppress(InvalidInputError):
            limits = helper_store().settings.training_limits
            grid, _ = read_table(payload.files[part], limits, Notes(), LABEL_NAMES)
            names += _first_and_last(column_names(grid.header))
    return list(dict.fromkeys(names))


def dictionary_download(columns: list[Column]) -> str:
    """Give a dictionary as CSV, in base64 for a data URL."""
    from protolvq.io.dictionaries import dictionary_as_csv

    return base64.b64encode(dictionary_as_csv(columns).encode()).decode()


class Results(NamedTuple):
    """A reply with its first answers, the number of all, and all as CSV in base64."""

    reply: Plain
    total: int
    csv: str


def _as_download(reply: Plain) -> str:
    """Give all answers as CSV, in base64 for a data URL."""
    header, rows = prediction_rows(reply)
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
    predictions = [answer for chunk in chunks for answer in chunk]
    reply = chunks.answers.outline(predictions)

    content: Results | str
    digests = [payload_digest(payload, [*sender])]
    if only is None:
        first_answers = reply | {"predictions": predictions[:_MOST_SHOWN]}
        content = Results(first_answers, len(predictions), _as_download(reply))
    else:
        content = render_patient(chunks.answers, reply, only)
        digests.insert(0, payload_digest(payload, [*sender, only]))
    log = helper_store().log
    is_new = log.add_once(chunks.tally.entries, digests, has_secret=bool(sender.visit))
    return Shown(content, replace(chunks.tally, entries=[]), is_new)
