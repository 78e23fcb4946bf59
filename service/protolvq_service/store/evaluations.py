"""Reports on other cohorts, kept under a name with the version that they measured.

Their figures never change. Forgetting a patient erases what names that patient.
"""

import time
from collections.abc import Sequence

import orjson
import sqlalchemy as sa
from protolvq.errors import quoted
from protolvq.evaluation.overlap_warnings import training_overlap
from protolvq.evaluation.report_types import Report

from protolvq_service.errors import ConflictError, NotFoundError
from protolvq_service.schemas.evidence import SavedEvaluation, SavedEvaluations
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.registry import Ref, Registry
from protolvq_service.store.tables import evaluations, versions


def _of_version(pinned: Ref) -> sa.ColumnElement[bool]:
    """Give the condition for all evaluations of a version."""
    has_name = evaluations.c.name == pinned.name
    return has_name & (evaluations.c.version == pinned.version)


def _is_evaluation(pinned: Ref, name: str) -> sa.ColumnElement[bool]:
    """Give the condition for one evaluation of a version."""
    return _of_version(pinned) & (evaluations.c.evaluation == name)


def _not_found(pinned: Ref, name: str) -> NotFoundError:
    return NotFoundError(
        f"{pinned} has no evaluation {quoted(name)}. "
        f"GET /models/{pinned}/evaluations lists them."
    )


def _in_brief(summary: str, report: str) -> SavedEvaluation:
    """Read a stored summary, with what its report warns of an overlap."""
    saved = SavedEvaluation.model_validate_json(summary)
    saved.training_overlap = training_overlap(orjson.loads(report)["warnings"])
    return saved


class Evaluations:
    """The saved evaluations of all versions."""

    def __init__(self, database: Database, registry: Registry) -> None:
        self._database = database
        self._registry = registry

    def _pinned(self, ref: Ref) -> Ref:
        return Ref.parse(self._registry.resolve(ref).ref)

    def save(
        self, name: str, report: Report, caller: Caller, files: Sequence[str] = ()
    ) -> None:
        """Keep a report with the version that it names."""
        pinned = Ref.parse(str(report.model))
        now = time.time()
        about = {"name": name, "actor": caller.actor, "created_at": now, "files": files}
        summary = SavedEvaluation.model_validate(dict(report) | about)
        version = sa.select(versions).where(
            versions.c.name == pinned.name, versions.c.version == pinned.version
        )
        name_is_taken = sa.exists().where(_is_evaluation(pinned, name))
        with self._database.write() as connection:
            if not connection.scalar(sa.select(version.exists())):
                raise NotFoundError(
                    f"{pinned} was deleted while it was being evaluated."
                )
            if connection.scalar(sa.select(name_is_taken)):
                raise ConflictError(
                    f"save_as: {pinned} already has an evaluation {quoted(name)}. "
                    "Choose another name."
                )
            insert = evaluations.insert().values(
                name=pinned.name,
                version=pinned.version,
                evaluation=name,
                summary=summary.model_dump_json(exclude={"training_overlap"}),
                report=report.model_dump_json(),
                created_at=now,
            )
            connection.execute(insert)
            detail = f"evaluation {name}"
            event = caller.event("save-evaluation", str(pinned), detail=detail)
            record(connection, event)

    def list(self, ref: Ref) -> SavedEvaluations:
        """Give a version's evaluations in brief, newest first."""
        pinned = self._pinned(ref)
        query = (
            sa.select(evaluations.c.summary, evaluations.c.report)
            .where(_of_version(pinned))
            .order_by(evaluations.c.created_at.desc())
        )
        with self._database.read() as connection:
            rows = connection.execute(query)
            summaries = [_in_brief(row.summary, row.report) for row in rows]
        return SavedEvaluations(model=str(pinned), evaluations=summaries)

    def get(self, ref: Ref, name: str) -> tuple[SavedEvaluation, Report]:
        """Give one evaluation: who saved it and when, and its report."""
        pinned = self._pinned(ref)
        query = sa.select(evaluations).where(_is_evaluation(pinned, name))
        with self._database.read() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise _not_found(pinned, name)
        summary = _in_brief(row.summary, row.report)
        return summary, Report.model_validate_json(row.report)

    def delete(self, ref: Ref, name: str, caller: Caller) -> None:
        """Remove one evaluation."""
        pinned = self._pinned(ref)
        delete = evaluations.delete().where(_is_evaluation(pinned, name))
        with self._database.write() as connection:
            if not connection.execute(delete).rowcount:
                raise _not_found(pinned, name)
            detail = f"evaluation {name}"
            event = caller.event("delete-evaluation", str(pinned), detail=detail)
            record(connection, event)
        self._database.scrub()
