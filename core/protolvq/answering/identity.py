"""Whether new objects' ids mean them outside of their own request."""

from collections.abc import Sequence
from enum import Enum, auto

from protolvq.answering.query import Query
from protolvq.answering.target import Target
from protolvq.dataset.objects import Dataset
from protolvq.io.id_column import are_row_numbers

_LOGGED_WITHOUT_IDS = (
    "The ids only number the rows, so these answers are logged without them, and no "
    "outcome can join them. If they are patients' numbers, send them in a column "
    "called id, or set row_numbers to false (--no-row-numbers)."
)


class Identity(Enum):
    """How far the ids of one request can be trusted to name patients or samples."""

    NONE = auto()
    """There are none, or they only number the rows."""
    COUNTED = auto()
    """They count from 1, as both rows and a study's patients do. They hold until the
    same id comes with another sample."""
    LASTING = auto()

    @property
    def has_ids(self) -> bool:
        """Whether the ids are kept beyond their request."""
        return self is not Identity.NONE


def identity_of(objects: Dataset, query: Query) -> Identity:
    """Tell ids that name patients or samples from those that only number rows."""
    ids = objects.ids
    if not ids or query.row_numbers:
        return Identity.NONE
    if query.row_numbers is False:
        return Identity.LASTING
    if ids[0].partition("#")[0] == objects.kind:
        # A file that was sent without a name lends its objects that of its field.
        return Identity.NONE

    heading = objects.reading.id_column
    if are_row_numbers(ids, heading, is_chosen=bool(query.id_column)):
        # A program that lists 1, 2, 3 has chosen them, but no patient is number 0.
        is_listed = query.ids is not None and heading is None
        return Identity.COUNTED if is_listed and "0" not in ids else Identity.NONE
    # The spectra of one file are called `plate#1`, `plate#2` and so on.
    are_numbered = any(object_id.endswith("#1") for object_id in ids)
    has_places = are_numbered or objects.ids_are_places
    return Identity.COUNTED if has_places else Identity.LASTING


def identity_of_groups(groups: Sequence[str], query: Query) -> Identity:
    """Tell groups that name patients from those that only number them."""
    names = list(dict.fromkeys(groups))
    heading = query.group_column
    if not are_row_numbers(names, heading, is_chosen=heading is not None):
        return Identity.LASTING
    # The client sets `row_numbers` by a frame's index, which says nothing of groups.
    if "0" in names:
        return Identity.NONE
    return Identity.LASTING if query.row_numbers is False else Identity.COUNTED


def row_number_warnings(objects: Dataset, target: Target) -> list[str]:
    """Give what to tell the sender of objects whose identity is `NONE`."""
    return [_LOGGED_WITHOUT_IDS] if objects.ids and target.is_logged else []
