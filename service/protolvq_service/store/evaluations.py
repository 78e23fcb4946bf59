"""Reports on other cohorts, kept under a name with the version that they measured. They never change."""

import time
from collections.abc import Sequence

import sqlalchemy as sa
from protolvq.errors import quoted
from protolvq.evaluation.report_types import Report

from protolvq_service.errors import ConflictError, NotFoundError
from protolvq_service.schemas.evidence import SavedEvaluation, SavedEvaluations
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.registry import Ref, Registry
from protolvq_service.store.tables import evaluations, versions


def _of(pinned: Ref, name: str | None = None) -> sa.ColumnElement[bool]:
    of_version = (evaluations.c.name == pinned.name) & (
        evaluations.c.version == pinned.version
    )
    return (
        of_version if name is None else of_version & (evaluations.c.evaluation == name)
    )


def _missing(pinned: Ref, name: str) -> NotFoundError:
    return NotFoundError(
        f"{pinned} has no evaluation {quoted(name)}. GET /models/{pinned}/evaluations lists them."
    )


class Evaluations:
    """The saved evaluations of all versions."""

    def __init__(self, database: Database, registry: Registry) -> None:
        self._database, self._registry = database, registry

    def _pinned(self, ref: Ref) -> Ref:
        return Ref.parse(self._registry.resolve(ref).ref)

    def save(
        self, name: str, report: Report, caller: Caller, files: Sequence[str] = ()
    ) -> None:
        """Keep a report with the version that it names."""
        pinned, now = Ref.parse(str(report.model)), time.time()
        summary = SavedEvaluation.model_validate(
            dict(report)
            | {"name": name, "actor": caller.actor, "created_at": now, "files": files}
        )
        version = sa.select(versions).where(
            versions.c.name == pinned.name, versions.c.version == pinned.version
        )
        with self._database.write() as connection:
            if not connection.scalar(sa.select(version.exists())):
                raise NotFoundError(
                    f"{pinned} was deleted while it was being evaluated."
                )
            if connection.scalar(sa.select(sa.exists().where(_of(pinned, name)))):
                raise ConflictError(
                    f"save_as: {pinned} already has an evaluation {quoted(name)}. Choose another name."
                )
            connection.execute(
                evaluations.insert().values(
                    name=pinned.name,
                    version=pinned.version,
                    evaluation=name,
                    summary=summary.model_dump_json(),
                    report=report.model_dump_json(),
                    created_at=now,
                )
            )
            record(
                connection,
                caller.did("save-evaluation", str(pinned), detail=f"evaluation {name}"),
            )

    def list(self, ref: Ref) -> SavedEvaluations:
        """Give a version's evaluations in brief, newest first."""
        pinned = self._pinned(ref)
        query = (
            sa.select(evaluations.c.summary)
            .where(_of(pinned))
            .order_by(evaluations.c.created_at.desc())
        )
        with self._database.read() as connection:
            found = [
                SavedEvaluation.model_validate_json(each)
                for each in connection.scalars(query)
            ]
        return SavedEvaluations(model=str(pinned), evaluations=found)

    def get(self, ref: Ref, name: str) -> tuple[SavedEvaluation, Report]:
        """Give one evaluation: who saved it and when, and its report."""
        pinned = self._pinned(ref)
        with self._database.read() as connection:
            row = connection.execute(
                sa.select(evaluations).where(_of(pinned, name))
            ).first()
        if row is None:
            raise _missing(pinned, name)
        return SavedEvaluation.model_validate_json(
            row.summary
        ), Report.model_validate_json(row.report)

    def delete(self, ref: Ref, name: str, caller: Caller) -> None:
        """Remove one evaluation."""
        pinned = self._pinned(ref)
        with self._database.write() as connection:
            if not connection.execute(
                evaluations.delete().where(_of(pinned, name))
            ).rowcount:
                raise _missing(pinned, name)
            record(
                connection,
                caller.did(
                    "delete-evaluation", str(pinned), detail=f"evaluation {name}"
                ),
            )
        self._database.scrub()
