"""True classes, kept for the answers in the log."""

import math
import time
from collections.abc import Mapping
from datetime import datetime

import sqlalchemy as sa

from protolvq_service.schemas.in_use import OutcomesReceipt, Returning
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import SECONDS_BETWEEN_WRITES, storable
from protolvq_service.store.histories import (
    History,
    Kept,
    counted_again,
    read_histories,
)
from protolvq_service.store.returns import Upload
from protolvq_service.store.tables import outcomes

_IDS_PER_TRANSACTION = 2000
# A receipt names no more of the unmatched ids than this.
_MOST_UNMATCHED_LISTED = 100
_CORRECT = (
    outcomes.update()
    .where(
        outcomes.c.object_id == sa.bindparam("its_id"),
        outcomes.c.name == sa.bindparam("its_name"),
        outcomes.c.sent_at == sa.bindparam("its_time"),
    )
    .values(label=sa.bindparam("new_label"), followed=sa.bindparam("new_followed"))
)


class _Writer:
    """Writes one upload's outcomes, and counts them for the receipt."""

    def __init__(self, name: str, upload: Upload) -> None:
        self._name = name
        self._upload = upload
        self._sent_at = time.time()
        self.n_corrected = 0
        self.n_earlier = 0

    def write(
        self, connection: sa.Connection, histories: Mapping[str, History]
    ) -> None:
        """Correct and add the outcomes of these ids."""
        corrections = []
        additions = []
        for object_id, history in histories.items():
            label = self._upload.labels[object_id]
            kept = self._upload.outcome_for(object_id, history)
            if kept and not self._upload.says_the_same(object_id, kept):
                correction = {
                    "its_id": object_id,
                    "its_time": kept.sent_at,
                    "its_name": self._name,
                    "new_label": label,
                    "new_followed": self._upload.times.get(object_id),
                }
                corrections.append(correction)
                self.n_corrected += kept.label is not None
            if kept and not kept.is_current:
                self.n_earlier += 1
            elif label is not None:
                additions += self._new_rows(object_id, history, kept)

        if corrections:
            connection.execute(_CORRECT, corrections)
        if additions:
            connection.execute(outcomes.insert(), additions)

    def _new_rows(
        self, object_id: str, history: History, kept: Kept | None
    ) -> list[dict[str, object]]:
        """Join a label to the last visit's answers, of which `kept` has some."""
        if kept and self._upload.returning != "latest":
            return []
        current = [each for each in history.outcomes if each.is_current]
        covered_versions = {version for each in current for version in each.versions}
        return [
            {
                "object_id": object_id,
                "name": self._name,
                "sent_at": kept.sent_at if kept else self._sent_at,
                "version": answer.version,
                "entry": answer.entry,
                "label": self._upload.labels[object_id],
                "followed": self._upload.times.get(object_id),
            }
            for answer in history.last_visit
            if answer.version not in covered_versions
        ]


class OutcomeRecords:
    """The outcomes of all names."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def knows(self, name: str, object_id: str) -> bool:
        """Tell whether an outcome of this id would find an answer."""
        with self._database.read() as connection:
            return bool(read_histories(connection, name, [object_id]))

    def save(
        self,
        name: str,
        labels: Mapping[str, str | None],
        caller: Caller,
        *,
        times: Mapping[str, float],
        pending: int,
        returning: Returning | None,
        answered_before: datetime | None,
    ) -> OutcomesReceipt:
        """Keep or replace outcomes. Sending them again changes nothing.

        Parameters
        ----------
        labels : mapping
            Each object's true class, by id. None withdraws an outcome.
        times : mapping
            How long each was followed, for a model with a horizon.
        pending : int
            How many rows of the request have no label yet, for the receipt.
        returning : str or None
            Which visit is meant, for an id that has returned since an outcome.
        answered_before : datetime or None
            Later answers are passed over, and the last visit until then is meant.
        """
        labels = {storable(object_id): label for object_id, label in labels.items()}
        times = {storable(object_id): each for object_id, each in times.items()}
        ids = list(labels)
        starts = range(0, len(ids), _IDS_PER_TRANSACTION)
        chunks = [ids[start : start + _IDS_PER_TRANSACTION] for start in starts]
        before = answered_before.timestamp() if answered_before else math.inf
        upload = Upload(labels, times, "latest" if answered_before else returning)
        if upload.returning != "latest":
            self._compare_with_earlier(name, upload, chunks)
            upload.check_is_clear()

        unmatched: list[str] = []
        writer = _Writer(name, upload)
        for number, chunk in enumerate(chunks):
            if number:
                time.sleep(SECONDS_BETWEEN_WRITES)
            with self._database.write() as connection:
                histories = read_histories(connection, name, chunk, before)
                writer.write(connection, histories)
            unmatched += [each for each in chunk if each not in histories]

        n_matched = len(ids) - len(unmatched)
        detail = f"{n_matched} matched, {writer.n_corrected} corrected"
        with self._database.write() as connection:
            record(connection, caller.event("outcomes", name, detail=detail))
        return OutcomesReceipt(
            matched=n_matched,
            unmatched=len(unmatched),
            unmatched_ids=unmatched[:_MOST_UNMATCHED_LISTED],
            corrected=writer.n_corrected,
            earlier=writer.n_earlier,
            pending=pending,
        )

    def _compare_with_earlier(
        self, name: str, upload: Upload, chunks: list[list[str]]
    ) -> None:
        n_ids = sa.func.count(outcomes.c.object_id.distinct()).label("n")
        sizes = (
            sa.select(outcomes.c.sent_at, n_ids)
            .where(outcomes.c.name == name)
            .group_by(outcomes.c.sent_at)
        )
        with self._database.read() as connection:
            for chunk in chunks:
                upload.compare(read_histories(connection, name, chunk))
                upload.counted_again += counted_again(connection, name, chunk)
            if upload.returned:
                upload.sizes = {row.sent_at: row.n for row in connection.execute(sizes)}
