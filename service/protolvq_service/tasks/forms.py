"""What the pages with forms need beyond the API's own tasks."""

import base64
from contextlib import suppress
from typing import NamedTuple

from protolvq.answering.reply import Plain
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError
from protolvq.io.columns import LABEL_NAMES, column_names
from protolvq.kinds.table import KINDS

from protolvq_service.intake.answers import Stretches, Tally
from protolvq_service.intake.forms import Form
from protolvq_service.intake.payload import Payload, open_payload, split
from protolvq_service.schemas.csv_text import as_csv, prediction_rows
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.predictions import Who
from protolvq_service.tasks.stores import load_target, own_store

_MOST_COLUMNS = 300
# A browser lays out a longer table too slowly. The download holds them all.
_MOST_SHOWN = 2000


def read_form(payload: Payload) -> Form:
    """Take a form apart."""
    return Form(*split(payload, is_form=True))


def columns(payload: Payload) -> list[str]:
    """Name the columns that a person may choose among: those of the labels file, and those of a table of objects."""
    from protolvq.io.table import read_table

    found = []
    for name in (
        "labels",
        "covariates",
        *(kind for kind, entry in KINDS.items() if entry.has_text_columns),
    ):
        if name in payload.files:
            with suppress(InvalidInputError):
                grid, _ = read_table(
                    payload.files[name],
                    own_store().settings.training_limits,
                    Notes(),
                    LABEL_NAMES,
                )
                names = column_names(grid.header)
                found += (
                    names
                    if len(names) <= _MOST_COLUMNS
                    else names[: _MOST_COLUMNS // 2] + names[-_MOST_COLUMNS // 2 :]
                )
    return list(dict.fromkeys(found))


class Results(NamedTuple):
    """The first answers of a reply, and all of them as CSV."""

    reply: Plain
    total: int
    csv: str


def predict(
    who: Who, payload: Payload, only: str | None
) -> tuple[Tally, Results | str]:
    """Give the table of all objects' answers, or with `only` that object's page."""
    from protolvq_service.pages.patient import render_patient

    request, files = open_payload(PredictRequest, payload)
    request.explain = "all" if only is not None else False
    target = load_target(Ref.parse(request.model), shows_cases=who.shows_cases)
    stretches = Stretches(request, files, target, who.asker(), only)
    reply = stretches.answers.outline(
        [each for stretch in stretches for each in stretch]
    )
    if only is not None:
        return stretches.tally, render_patient(stretches.answers, reply, only)
    table = base64.b64encode(as_csv(*prediction_rows(reply)).encode()).decode()
    return stretches.tally, Results(
        reply | {"predictions": reply["predictions"][:_MOST_SHOWN]},
        stretches.tally.rows,
        table,
    )
