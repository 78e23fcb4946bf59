"""Which visit a label is about, where a patient has returned since the last outcome.

A new outcome belongs to the last visit. One that is only sent again stays where it
was. A label cannot show which of the two it is, but its whole upload mostly can. A
label that comes by itself is news, and so is about the last visit.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from protolvq.errors import InvalidInputError, asking, choice, listing, question

from protolvq_service.schemas.in_use import Returning
from protolvq_service.store.histories import History, Kept

_MOST_IDS_IN_QUESTION = 5


@dataclass
class _Shared:
    """What an upload has in common with one earlier upload.

    Attributes
    ----------
    n_ids, n_agreeing : int
        How many ids both have, and for how many of those the same label.
    has_settled : bool
        Whether one of the agreeing ids has not returned. Only a file that repeats
        itself has a reason to list it.
    """

    n_ids: int = 0
    n_agreeing: int = 0
    has_settled: bool = False

    @property
    def mostly_agrees(self) -> bool:
        return 2 * self.n_agreeing > self.n_ids


class Upload:
    """The labels of one request, set against those of earlier uploads.

    Every history goes through `compare` first. Then `outcome_for` can be asked.

    Attributes
    ----------
    labels : mapping
        Each object's true class, by id. None withdraws an outcome.
    times : mapping
        How long each was followed, for a model with a horizon. Otherwise it is empty.
    returning : str or None
        Which visit is meant, where the sender has said so.
    returned : dict
        The histories of the ids that have an outcome for an earlier visit.
    sizes : mapping
        How many ids each earlier upload had, by its time. The caller sets this where
        any id has returned.
    counted_again : list of str
        The ids that may only have numbered the rows of several requests. The caller
        sets this too.
    """

    def __init__(
        self,
        labels: Mapping[str, str | None],
        times: Mapping[str, float],
        returning: Returning | None,
    ) -> None:
        self.labels = labels
        self.times = times
        self.returning = returning
        self._shared: dict[float, _Shared] = defaultdict(_Shared)
        self._n_known = 0
        self.returned: dict[str, History] = {}
        self.sizes: Mapping[float, int] = {}
        self.counted_again: list[str] = []

    def compare(self, histories: Mapping[str, History]) -> None:
        """Note what these ids' labels have in common with their outcomes so far."""
        self._n_known += len(histories)
        for object_id, history in histories.items():
            if history.earlier:
                self.returned[object_id] = history
            for kept in history.outcomes:
                agrees = kept.label == self.labels[object_id]
                shared = self._shared[kept.sent_at]
                shared.n_ids += 1
                shared.n_agreeing += agrees
                shared.has_settled |= agrees and kept.is_current

    def _is_sent_again(self, kept: Kept) -> bool:
        """Tell whether this upload repeats the one that brought an outcome."""
        shared = self._shared[kept.sent_at]
        has_all = shared.n_ids == self.sizes.get(kept.sent_at)
        return shared.mostly_agrees and (has_all or shared.has_settled)

    def _is_corrected_file(self, kept: Kept) -> bool:
        """Tell whether it has the very same ids, though not all have returned."""
        shared = self._shared[kept.sent_at]
        has_same_ids = shared.n_ids == self.sizes.get(kept.sent_at) == self._n_known
        return has_same_ids and shared.has_settled

    def _is_excerpt(self, kept: Kept) -> bool:
        """Tell whether it could be a part of the upload that brought an outcome."""
        shared = self._shared[kept.sent_at]
        return shared.mostly_agrees and shared.n_ids == self._n_known

    def says_the_same(self, object_id: str, kept: Kept) -> bool:
        """Tell whether an id's label and time are those of an outcome that is kept."""
        has_same_time = kept.followed == self.times.get(object_id)
        return has_same_time and kept.label == self.labels[object_id]

    def _repeated(self, object_id: str, history: History) -> Kept | None:
        same = (
            kept for kept in history.outcomes if self.says_the_same(object_id, kept)
        )
        return next(same, None)

    def outcome_for(self, object_id: str, history: History) -> Kept | None:
        """Give the outcome that an id's label replaces, or None if it is a new one."""
        label = self.labels[object_id]
        if not history.earlier or self.returning == "latest":
            return history.current
        if self.returning == "latest-if-changed":
            last = history.outcomes[0]
            return last if label in (last.label, None) else history.current

        repeated = list(filter(self._is_sent_again, history.outcomes))
        if self.returning == "earlier":
            candidates = repeated + history.earlier
            return next(kept for kept in candidates if not kept.is_current)
        if object_id in self.times:
            return self._repeated(object_id, history)
        agreeing = [kept for kept in repeated if kept.label == label]
        if repeated and len(self.labels) > 1:
            return (agreeing or repeated)[0]
        return history.outcomes[0] if label is None else history.current

    def _is_doubtful(self, object_id: str, history: History) -> bool:
        """Tell a label that may as well be of the last visit as of an earlier one."""
        if object_id in self.times:
            # The follow-up of an earlier visit keeps growing, so any other time may be
            # of either visit.
            return self._repeated(object_id, history) is None
        label = self.labels[object_id]
        current = history.current
        if label is None or (current and current.label == label):
            return False
        kept = self.outcome_for(object_id, history)
        if kept is None or kept.is_current:
            same = [each for each in history.earlier if each.label == label]
            return any(map(self._is_excerpt, same))
        if kept.label != label:
            return not self._is_corrected_file(kept)
        # The only label that the log knows may also correct the last visit's outcome.
        return current is not None and self._n_known == 1

    def check_is_clear(self) -> None:
        """Ask where the upload does not show which visits are meant."""
        if self.returning is not None:
            return
        if self.counted_again:
            raise _only_counted(self.counted_again)
        if len(self.labels) == 1 and not self.times:
            return
        doubtful = [
            object_id
            for object_id, history in self.returned.items()
            if self._is_doubtful(object_id, history)
        ]
        if doubtful:
            raise _which_visits(doubtful)


def _only_counted(ids: list[str]) -> InvalidInputError:
    return InvalidInputError(
        f"labels: {listing(ids, _MOST_IDS_IN_QUESTION)} may only number the rows, and "
        "the model has answered several samples under each. Say which are meant with "
        "answered_before (--answered-before). If they are patients' numbers, set "
        "returning to latest, and row_numbers to false when you predict."
    )


def _which_visits(ids: list[str]) -> InvalidInputError:
    text = (
        f"The model has answered {listing(ids, _MOST_IDS_IN_QUESTION)} again since an "
        "earlier outcome, and these outcomes could be about either answer. Which visit "
        "are the labels of returning patients about?"
    )
    choices = (
        choice("The earlier one: they repeat or correct it", returning="earlier"),
        choice("The latest one: they are new outcomes", returning="latest"),
        choice(
            "The latest one where the label has changed", returning="latest-if-changed"
        ),
    )
    return asking(question(None, text, *choices))
