"""A workbook whose formulas give the answer of a card or a panel.

`form.py` takes and checks a patient's values. `card.py` and `panel.py` work the answer
out from them. Users' text only ever stands in cells, and formulas refer to those.
"""

from io import BytesIO
from typing import cast

from protolvq.answering.listing import list_prototypes
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from xlsxwriter import Workbook

from protolvq_service.errors import ForbiddenError, NotFoundError
from protolvq_service.pages.calculator.card import add_card
from protolvq_service.pages.calculator.form import Form
from protolvq_service.pages.calculator.panel import add_panel
from protolvq_service.pages.markers import markers_of


def calculator(target: Target) -> bytes:
    """Give `/models/{ref}/calculator.xlsx`."""
    listed = cast(Plain, list_prototypes(target))
    _check(target, listed)
    entries = listed["card"]["markers"] if "card" in listed else listed["panel"]
    markers = markers_of(target.bundle, (entry["name"] for entry in entries))

    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        form = Form(book, target, list(markers.values()))
        if "card" in listed:
            add_card(form, listed["card"])
        else:
            add_panel(form, listed, target.bundle)
    return content.getvalue()


def _check(target: Target, listed: Plain) -> None:
    """Refuse a model that has no calculator, or none for this caller."""
    model = target.bundle.model
    if "card" not in listed and "panel" not in listed:
        raise NotFoundError(
            f"{target.ref} has no calculator: its algorithm is {model.algorithm}. Only "
            "a card or a panel has one."
        )
    if model.covariates is not None:
        raise NotFoundError(
            f"{target.ref} has no calculator, because its answers also depend on "
            "covariates. Ask the service, or train without them."
        )
    if "panel" in listed and target.withholds_cases:
        raise ForbiddenError(
            "A panel's calculator holds its cases, so it needs a key with the role "
            "train."
        )
