"""The client's methods for a model in use."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import Any

from protolvq.dataset import frames
from protolvq.dataset.keys import check_given_once
from protolvq.errors import InvalidInputError
from protolvq.evaluation.monitor_types import Monitor
from protolvq.kinds.table import Data

from protolvq_service.client.bodies import (
    Request,
    build_request,
    ids_request,
    index_numbers_rows,
)
from protolvq_service.client.connection import Connection, segment
from protolvq_service.schemas.forgetting import Forgotten
from protolvq_service.schemas.in_use import (
    LogEntry,
    Logging,
    LogPage,
    NewWebhook,
    OutcomesReceipt,
    Returning,
    Webhook,
    Webhooks,
)

Moment = datetime | date | str | None

_LOG_PAGE_SIZE = 1000


def _as_iso(moment: Moment) -> str | None:
    return moment.isoformat() if isinstance(moment, date) else moment


def _by_id(labels: Any) -> dict[str, object]:
    """Key a series of outcomes by its index."""
    if len(labels) and index_numbers_rows(labels):
        raise InvalidInputError(
            "labels: the index only numbers the rows, so it cannot show which answers "
            "are meant. Put the patients' ids in the index, and call it id."
        )
    ids = map(str, labels.index)
    # An id may come again with the same label.
    distinct = list(dict.fromkeys(zip(ids, frames.plain(labels), strict=True)))
    check_given_once((object_id for object_id, _ in distinct), "labels")
    return dict(distinct)


class InUseCalls(Connection):
    """The log, outcomes, the monitor and webhooks."""

    def start_logging(self, name: str, keep_days: int) -> Logging:
        """Keep the answers of all versions of a name.

        Parameters
        ----------
        name : str
            The model's name.
        keep_days : int
            How long each entry stays.

        Returns
        -------
        Logging

        Examples
        --------
        >>> client.start_logging("example", 400).enabled
        True
        """
        body = Request({"keep_days": keep_days}, files={})
        response = self._call("PUT", f"/models/{segment(name)}/logging", body)
        return Logging.model_validate_json(response.content)

    def logging(self, name: str) -> Logging:
        """Tell whether a name's answers are logged.

        Parameters
        ----------
        name : str
            The model's name.

        Returns
        -------
        Logging

        Examples
        --------
        >>> client.logging("example").name
        'example'
        """
        response = self._call("GET", f"/models/{segment(name)}/logging")
        return Logging.model_validate_json(response.content)

    def stop_logging(self, name: str) -> None:
        """Keep no more answers. Those in the log stay until they expire.

        Parameters
        ----------
        name : str
            The model's name.

        Examples
        --------
        >>> client.stop_logging("example")
        """
        self._call("DELETE", f"/models/{segment(name)}/logging")

    def log(
        self,
        ref: str,
        *,
        id: str | None = None,
        since: Moment = None,
        until: Moment = None,
    ) -> Iterator[LogEntry]:
        """List what was answered, newest first.

        Parameters
        ----------
        ref : str
            ``name`` for all versions, or ``name:3`` or ``name@alias`` for one.
        id : str, optional
            Only this object's entries.
        since, until : datetime, date or str, optional
            In UTC, unless they say otherwise. `until` itself is left out.

        Returns
        -------
        iterator of LogEntry

        Examples
        --------
        >>> list(client.log("example", id="nobody"))
        []
        """
        path = f"/models/{segment(ref)}/log"
        before = None
        while True:
            response = self._call(
                "GET",
                path,
                id=id,
                since=_as_iso(since),
                until=_as_iso(until),
                limit=_LOG_PAGE_SIZE,
                before=before,
            )
            page = LogPage.model_validate_json(response.content)
            yield from page.entries
            before = page.next_before
            if before is None:
                return

    def add_outcomes(
        self,
        name: str,
        labels: Data,
        *,
        times: Data = None,
        label_column: str | None = None,
        time_column: str | None = None,
        id_column: str | None = None,
        returning: Returning | None = None,
        answered_before: Moment = None,
    ) -> OutcomesReceipt:
        """Join each true class to the last answer for its id.

        Parameters
        ----------
        name : str
            The model's name.
        labels : dict, series or path
            From id to class, where None withdraws an outcome; or a file with a
            column of each.
        times : dict or series, optional
            For a model with a horizon, how long each id has been followed.
        label_column, time_column, id_column : str, optional
            The file's columns.
        returning : {"earlier", "latest", "latest-if-changed"}, optional
            Which visit is meant, for an id that was answered again since its outcome.
            By default the service tells, or asks.
        answered_before : date, datetime or str, optional
            The outcomes are about each id's last answer before this time.

        Returns
        -------
        OutcomesReceipt

        Examples
        --------
        >>> _ = client.start_logging("example", 400)
        >>> new = {"dissimilarities": new_rows[:1], "columns": ids, "ids": ["new"]}
        >>> _ = client.predict("example:1", **new)
        >>> outcomes = {"new": "target", "other": "clutter"}
        >>> client.add_outcomes("example", outcomes).matched
        1
        """
        if frames.is_series(labels):
            labels = _by_id(labels)
        if frames.is_series(times):
            times = _by_id(times)
        columns = {
            "label_column": label_column,
            "time_column": time_column,
            "id_column": id_column,
        }
        visit = {"returning": returning, "answered_before": _as_iso(answered_before)}
        body = build_request({"labels": labels, "times": times, **columns, **visit})
        response = self._call("POST", f"/models/{segment(name)}/outcomes", body)
        return OutcomesReceipt.model_validate_json(response.content)

    def monitor(
        self,
        ref: str,
        *,
        since: Moment = None,
        until: Moment = None,
        period: str | None = None,
    ) -> Monitor:
        """Sum up one version's answers, drift and outcomes.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.
        since, until : datetime, date or str, optional
            In UTC, unless they say otherwise. `until` itself is left out.
        period : str, optional
            day, week, month (the default), quarter or year.

        Returns
        -------
        Monitor

        Examples
        --------
        >>> client.monitor("example:1").drift.detected
        False
        """
        response = self._call(
            "GET",
            f"/models/{segment(ref)}/monitor",
            since=_as_iso(since),
            until=_as_iso(until),
            period=period,
        )
        return Monitor.model_validate_json(response.content)

    def forget(self, ids: Iterable[str | int]) -> Forgotten:
        """Erase these objects for good, and name the versions that still hold them.

        Parameters
        ----------
        ids : list of str
            As they were given in predicting.

        Returns
        -------
        Forgotten

        Examples
        --------
        >>> client.forget(["nobody"]).entries
        0
        """
        response = self._call("POST", "/log/forget", ids_request(ids))
        return Forgotten.model_validate_json(response.content)

    def create_webhook(
        self, url: str, events: Sequence[str] | None = None
    ) -> NewWebhook:
        """Register a receiver of events.

        Parameters
        ----------
        url : str
            Where to POST them.
        events : list of str, optional
            Of job.succeeded, job.failed, alias.moved and drift.detected; by default
            all.

        Returns
        -------
        NewWebhook
            Its `secret` is never shown again.

        Examples
        --------
        >>> hook = client.create_webhook(client.url + "/health", ["drift.detected"])
        >>> hook.secret[:6]
        'whsec_'
        >>> client.delete_webhook(hook.id)
        """
        body = build_request({"url": url, "events": events})
        response = self._call("POST", "/webhooks", body, repeatable=False)
        return NewWebhook.model_validate_json(response.content)

    def webhooks(self) -> list[Webhook]:
        """List the receivers of events.

        Returns
        -------
        list of Webhook
            One that answered 410 has `stopped_at`, and gets no more events.

        Examples
        --------
        >>> [each.url for each in client.webhooks() if each.last_error]
        []
        """
        response = self._call("GET", "/webhooks")
        return Webhooks.model_validate_json(response.content).webhooks

    def delete_webhook(self, webhook_id: str) -> None:
        """Remove a receiver, and the events that wait for it.

        Parameters
        ----------
        webhook_id : str
            The receiver's id.

        Examples
        --------
        >>> hook = client.create_webhook(client.url + "/health", ["drift.detected"])
        >>> client.delete_webhook(hook.id)
        """
        self._call("DELETE", f"/webhooks/{segment(webhook_id)}", repeatable=False)
