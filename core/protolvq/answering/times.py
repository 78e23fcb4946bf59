"""What a model needs of the times in another cohort, or in outcomes."""

from protolvq.dataset.dictionary import Column
from protolvq.errors import InvalidInputError, choice, question, quoted
from protolvq.model.bundle import Bundle
from protolvq.screening.headings import time_unit


def _in_training(bundle: Bundle) -> Column | None:
    names = bundle.dictionary.named("time")
    return bundle.dictionary.get(names[0]) if names else None


def check_times_suit(bundle: Bundle, ref: str, *, has_times: bool) -> None:
    """Refuse labels without times for a model with a horizon, and the reverse."""
    endpoint = bundle.endpoint
    if endpoint is None and has_times:
        raise InvalidInputError(
            f"times: {ref} was trained without them, so it has no horizon. Leave them "
            "out, or train a model with times and horizon."
        )
    if endpoint is None or has_times:
        return
    refusal = InvalidInputError(
        f"times: they are missing. {ref} gives the risk {endpoint.when}, and a label "
        "alone does not say who had the event by then. Send times, or name their "
        "column in time_column."
    )
    column = _in_training(bundle)
    if column is not None:
        same = choice(f"{quoted(column.name)}, as in training", time_column=column.name)
        text = "Which column says how long each patient was followed?"
        refusal.questions.append(question(column.name, text, same))
    raise refusal


def time_entry(bundle: Bundle, column: str | None) -> Column | None:
    """Say how a model reads times. Refuses a `column` that is named in another unit."""
    assert bundle.endpoint is not None
    trained_in = time_unit(bundle.endpoint.unit or "")
    entry = _in_training(bundle)
    is_same_column = entry is not None and entry.name == column
    named_in = None if is_same_column else time_unit(column or "")
    if trained_in and named_in and trained_in != named_in:
        raise InvalidInputError(
            f"time_column: {quoted(column)} is in {named_in} by its name, and the "
            f"model's times are in {trained_in}. Send a column in {trained_in}."
        )
    return entry
