"""The rule that a name's versions take the same input and have the same classes."""

from typing import NamedTuple, Self

import sqlalchemy as sa
from protolvq.errors import listing, quoted

from protolvq_service.errors import ConflictError
from protolvq_service.schemas.replies import ModelSummary
from protolvq_service.store.tables import versions


class Question(NamedTuple):
    """What a model is asked. A name's callers count on its versions agreeing in it."""

    input: str
    classes: list[str]
    positive_class: str | None
    horizon: float | None = None

    @classmethod
    def of(cls, summary: ModelSummary) -> Self:
        """Give the question that a model answers."""
        return cls(
            summary.input, summary.classes, summary.positive_class, summary.horizon
        )

    def __str__(self) -> str:
        text = f"takes {self.input} and has the classes {listing(self.classes)}"
        if self.positive_class is not None:
            text += f", with {quoted(self.positive_class)} positive"
        if self.horizon is not None:
            text += f" at the horizon {self.horizon:g}"
        return text


def check_question(connection: sa.Connection, name: str, question: Question) -> None:
    """Refuse a version that answers another question than the name's latest."""
    query = (
        sa.select(versions.c.version, versions.c.summary)
        .where(versions.c.name == name)
        .order_by(versions.c.version.desc())
        .limit(1)
    )
    row = connection.execute(query).first()
    if row is None:
        return
    latest = Question.of(ModelSummary.model_validate_json(row.summary))
    if latest != question:
        raise ConflictError(
            f"redefine: {name}:{row.version} {latest}, but this model {question}. "
            "Choose another name, or set redefine (--redefine) if the name's callers "
            "expect the change."
        )
