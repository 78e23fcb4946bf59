"""A request's files, with all that the sender and the model say about reading them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from protolvq.dataset.dictionary import NO_DICTIONARY, UNUSED_ROLES, Dictionary
from protolvq.dataset.ids import name_key
from protolvq.dataset.options import MeasureOptions
from protolvq.errors import InvalidInputError, LimitExceededError

Files = Mapping[str, Path]
"""By the request field that each file stands for, such as "vectors" or "labels"."""
DateOrder = Literal["day-first", "month-first"]


@dataclass(frozen=True)
class FileLimits:
    """The largest input to accept.

    Attributes
    ----------
    bytes : int
        Of a file, counted after decompression.
    rows, columns, classes : int
        The most objects, features and classes.
    remedies : mapping
        By the name of a limit, how to raise it. The words follow "Send fewer".
    """

    bytes: int = 1 << 33
    rows: int = 10_000_000
    columns: int = 1_000_000
    classes: int = 1_000_000
    remedies: Mapping[str, str] = field(default_factory=dict, compare=False)

    def check_count(
        self, name: Literal["rows", "columns", "classes"], count: int, noun: str
    ) -> None:
        """Refuse a count above the limit `name`. `noun` says what was counted."""
        limit = getattr(self, name)
        if count > limit:
            remedy = self.remedies.get(name, "")
            raise LimitExceededError(
                f"There are {count} {noun}, above the limit of {limit}. "
                f"Send fewer{remedy}."
            )

    def check_bytes(self, size: int) -> None:
        """Refuse a file that unpacks to too many bytes."""
        if size > self.bytes:
            raise LimitExceededError(
                f"unpacked, the file is larger than the limit of {self.bytes} bytes."
            )

    def check_shape(self, rows: int, columns: int) -> None:
        """Refuse a file with too many rows or columns."""
        if rows > self.rows:
            raise LimitExceededError(
                f"the file has more rows than the limit of {self.rows}."
            )
        if columns > self.columns:
            raise LimitExceededError(
                f"the file has more columns than the limit of {self.columns}."
            )


NO_LIMITS = FileLimits()


@dataclass(frozen=True)
class Source:
    """Files, and how to read them.

    Attributes
    ----------
    files : mapping
        The request's files, by field.
    roles : mapping
        From a role, such as "label" or "group", to its column's name. None looks for
        the role's own name.
    id_column : str or None
        The column of ids that the sender named.
    id_column_is_elsewhere : bool
        Whether another file has that column, so that this one may call its ids
        otherwise.
    remembered_id_column : str or None
        The column that held the ids in training. A new file may or may not have it.
    value_column : str or None
        The column that holds the dissimilarity in a list of pairs, if the sender named
        one.
    remembered_value_columns : sequence of str
        The columns that held the values in training.
    known_ids : collection of str
        The objects' ids, where their labels or the request's own fields tell them.
    in_order : bool
        Whether the sender says that files which cannot be joined by id list the objects
        in one order.
    wanted : sequence of str or None
        The only columns to read: a model's, or those that the sender picked.
    missing_values : sequence of str
        Further codes for a missing cell.
    options : MeasureOptions
        How the objects will be compared, which can decide how a table is read.
    training : bool
        Whether the objects are for training, rather than for a trained model.
    dictionary : Dictionary
        What the columns mean: as far as the sender said in training, and else the
        model's.
    sample_pattern : str or None
        Picks the samples among a table's columns, as "LFQ intensity *" does.
    remembered_sample_pattern : str or None
        That of training. A new file may or may not have such columns.
    date_order : {"day-first", "month-first"} or None
        How the sender says that dates such as 01/02/2024 are written.
    skips_unlabelled : bool
        Whether an object may lack its label, and is then left out.
    classes : collection of str
        A trained model's classes, which tell a first row of labels from a header.
    is_for_old_model : bool
        Whether the model is from before format version 4. Its answers must not change,
        so its objects are read by the rules of that time.
    """

    files: Files
    roles: Mapping[str, str | None] = field(default_factory=lambda: {"label": None})
    id_column: str | None = None
    remembered_id_column: str | None = None
    wanted: Sequence[str] | None = None
    missing_values: Sequence[str] = ()
    options: MeasureOptions = field(default_factory=MeasureOptions)
    training: bool = False
    limits: FileLimits = NO_LIMITS
    value_column: str | None = None
    remembered_value_columns: Sequence[str] = ()
    known_ids: Collection[str] = ()
    in_order: bool = False
    id_column_is_elsewhere: bool = False
    dictionary: Dictionary = NO_DICTIONARY
    sample_pattern: str | None = None
    remembered_sample_pattern: str | None = None
    date_order: DateOrder | None = None
    skips_unlabelled: bool = False
    classes: Collection[str] = ()
    is_for_old_model: bool = False

    def unused_names(self) -> list[str]:
        """Name the columns that the dictionary makes no measurement.

        Those include the outcomes, unless the model measures something of that name.
        """
        measured = {*(self.wanted or ()), *self.remembered_value_columns}
        outcomes = self.dictionary.named("label")
        return [
            *self.dictionary.named(*UNUSED_ROLES),
            *(name for name in outcomes if name not in measured),
        ]

    def unused_keys(self) -> set[str]:
        """Give the `name_key` of each of those columns."""
        return set(map(name_key, self.unused_names()))


@contextmanager
def errors_about(part: str) -> Iterator[None]:
    """Say which file an error is about."""
    try:
        yield
    except InvalidInputError as error:
        raise error.reworded(f"{part} file: {error}") from None
