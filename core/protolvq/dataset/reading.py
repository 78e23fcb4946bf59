"""What was read from a training request, so that a person can check it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict, Field

from protolvq.errors import listing

_MOST_COLUMNS_IN_SUMMARY = 8
_MOST_COLUMNS_IN_NOTE = 100


class Reading(BaseModel):
    """What was read from a request.

    It holds names of columns and counts, never an object's id or value.
    """

    model_config = ConfigDict(frozen=True)

    kind: str = Field("", description="The kind of input")
    layout: str = Field("rows in the request", description="The layout that was found")
    n_objects: int = 0
    n_classes: int = 0
    n_features: int | None = None
    classes: dict[str, int] = Field(
        default_factory=dict, description="The number of objects in each class"
    )
    id_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    site_column: str | None = None
    time_column: str | None = None
    follow_up: str | None = Field(None, description="The event and the horizon")
    grouping: str | None = Field(
        None,
        description="Which objects folds keep together, where no groups were given",
    )
    votes: str | None = Field(None, description="How uncertain labels were read")
    value_columns: list[str] = Field(
        default_factory=list, description="The columns that hold the values"
    )
    sample_pattern: str | None = Field(
        None, description="The pattern of the samples' headings, where one picked them"
    )
    covariate_columns: list[str] = Field(default_factory=list)
    join: str | None = Field(None, description="How labels were joined to objects")
    found: list[str] = Field(
        default_factory=list,
        description="What was certain about a column, and so was not asked",
    )
    left_out: list[str] = Field(
        default_factory=list,
        description="Every row or column that was not used, and why",
    )

    def summary(self) -> list[tuple[str, str]]:
        """Give each fact as a heading and a text, for a person to read."""
        classes = [f"{name} ({count})" for name, count in self.classes.items()]
        facts = {
            "Input": f"{self.kind}, as {self.layout}",
            "Objects": str(self.n_objects),
            "Classes": ", ".join(classes),
            "Features": str(self.n_features) if self.n_features else None,
            "Ids from": self.id_column,
            "Samples": self.sample_pattern,
            "Labels from": self.label_column,
            "Times from": self.time_column,
            "Predicts": self.follow_up,
            "Votes": self.votes,
            "Groups from": self.group_column,
            "Sites from": self.site_column,
            "Grouped": self.grouping,
            "Values from": listing(self.value_columns, _MOST_COLUMNS_IN_SUMMARY),
            "Covariates": ", ".join(self.covariate_columns),
            "Joined": self.join,
            "Found": "; ".join(self.found),
            "Left out": "; ".join(self.left_out),
        }
        return [(heading, text) for heading, text in facts.items() if text]


NOTHING_READ = Reading()


def counted(count: int, noun: str) -> str:
    """Give "1 row" or "2 rows"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


@dataclass
class Notes:
    """What a reader passed over on its way through a file.

    It may be stored, so it holds no ids.
    """

    warnings: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[list[str]]:
        """Unpack into the arguments of `Dataset.noting`."""
        return iter((self.warnings, self.left_out))

    def leave_rows(self, count: int, why: str, *, warn: bool = False) -> None:
        """Note rows that were not used.

        `warn` is for rows that could have been objects.
        """
        if not count:
            return
        note = f"{counted(count, 'row')} {why}"
        self.left_out.append(note)
        if warn:
            self.warnings.append(f"Left out {note}.")

    def leave_columns(self, names: Collection[str], why: str) -> None:
        """Note columns that were not used."""
        if not names:
            return
        noun = "columns" if len(names) > 1 else "column"
        shown = listing(names, _MOST_COLUMNS_IN_NOTE)
        self.left_out.append(f"the {noun} {shown} ({why})")
