"""Settles the event and the horizon of a training request that has times."""

from typing import NamedTuple

from protolvq.dataset import labels
from protolvq.dataset.dictionary import Column
from protolvq.dataset.follow_up import Endpoint
from protolvq.dataset.objects import Dataset, as_text
from protolvq.errors import InvalidInputError, Question, quoted
from protolvq.screening import follow_up
from protolvq.workflows.requests import Training


class Settled(NamedTuple):
    """The endpoint, which is None while there are questions."""

    endpoint: Endpoint | None
    questions: list[Question]


def settle_endpoint(
    objects: Dataset, request: Training, label: Column, time: Column | None
) -> Settled:
    """Read what the labels and the request say of the event and the horizon.

    `label` and `time` are the entries of their columns.
    """
    follow_up.check_plain_labels(objects)
    times = follow_up.read_times(objects.text["time"], objects.names, time)
    cells = objects.text["label"]
    names, _ = labels.encode(cells, objects.names, "labels", classes=cells)

    questions = [follow_up.code_question(times, time) if time else None]
    if request.horizon is None:
        questions.append(follow_up.horizon_question(times, time))

    censored = _censored(request, names, label)
    event = _event(request, names, censored, label)
    others = [name for name in names if name != event]
    if event is None:
        possible = [name for name in names if name not in censored]
        questions.append(follow_up.event_question(possible, label))
    else:
        questions.append(follow_up.censored_question(others, censored, label))

    asked = [each for each in questions if each is not None]
    if asked or event is None or request.horizon is None:
        return Settled(None, asked)
    censored = censored or others
    endpoint = Endpoint(
        horizon=request.horizon,
        unit=follow_up.unit_of(time),
        event=event,
        censored=censored,
        competing=[name for name in others if name not in censored],
    )
    return Settled(endpoint, [])


def _among(names: list[str], named: object, label: Column, field: str) -> str:
    """Find the label that an option names, by its code or by its meaning."""
    name_of = {value.code: value.name for value in label.values}
    text = as_text(named)
    (place,) = labels.encode_as([name_of.get(text, text)], names, field)
    return names[int(place)]


def _censored(request: Training, names: list[str], label: Column) -> list[str]:
    """Give the labels that the request names for no event."""
    named = request.censored_class
    if named is None:
        return []
    stated = named if isinstance(named, list) else [named]
    return [_among(names, each, label, "censored_class") for each in stated]


def _event(
    request: Training, names: list[str], censored: list[str], label: Column
) -> str | None:
    """Give the event's label, or None where that is open."""
    rest = [name for name in names if name not in censored]
    if request.positive_class is not None:
        event = _among(names, request.positive_class, label, "positive_class")
    elif censored and len(rest) == 1:
        event = rest[0]
    elif rest:
        return follow_up.usual_event(names, label)
    else:
        raise InvalidInputError("censored_class: it leaves no label for the event.")
    if event in censored:
        raise InvalidInputError(
            f"censored_class: {quoted(event)} is also the positive class, which is the "
            "event. Name the label for no event."
        )
    follow_up.check_is_event(event)
    return event


def check_needs_no_times(request: Training) -> None:
    """Refuse the options that mean nothing without times."""
    for name in ("horizon", "censored_class"):
        if getattr(request, name) is not None:
            raise InvalidInputError(
                f"times: they are missing, and {name} needs them. Send times, or name "
                "their column in time_column."
            )
