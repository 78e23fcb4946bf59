"""Whether new objects' ids mean them outside of their own request."""

from protolvq.answering.query import Query, Target
from protolvq.dataset.objects import Dataset
from protolvq.io.id_column import are_row_numbers

_LOGGED_WITHOUT_IDS = (
    "The ids only number the rows, so these answers are logged without them, and no "
    "outcome can join them. If they are patients' numbers, send them in a column "
    "called id, or set row_numbers to false (--no-row-numbers)."
)


def has_lasting_ids(objects: Dataset, query: Query) -> bool:
    """Tell ids that name patients or samples from those that only number rows."""
    if not objects.ids:
        return False
    if query.row_numbers is not None:
        return not query.row_numbers
    if objects.ids[0].partition("#")[0] == objects.kind:
        # A file that was sent without a name lends its objects that of its field.
        return False
    heading = objects.reading.id_column
    return not are_row_numbers(objects.ids, heading, is_chosen=bool(query.id_column))


def row_number_warnings(objects: Dataset, target: Target) -> list[str]:
    """Give what to tell the sender of objects that have no lasting ids."""
    return [_LOGGED_WITHOUT_IDS] if objects.ids and target.is_logged else []
