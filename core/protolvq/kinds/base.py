"""What every kind of input provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from pkgutil import resolve_name
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Rows, Wanted, numeric_objects
from protolvq.errors import InvalidInputError
from protolvq.io.source import Source
from protolvq.kinds.table import KINDS, check_suits
from protolvq.measures.cohort import Cohort

if TYPE_CHECKING:
    # A process that only predicts loads no detectors.
    from protolvq.screening.policy import Described, Statements


class Kind(ABC):
    """Reads objects from JSON or files, and makes training objects a cohort.

    The cohort brings the measures and the checks.

    Attributes
    ----------
    name : str
        The request field.
    takes_options : tuple of str
        The fields of `MeasureOptions` that mean something for this kind.
    is_table : bool
        Whether objects are rows of floats. Others reach `from_rows` even from an
        estimator.
    takes_json : bool
        Whether `from_rows` needs built-in values. Otherwise an estimator's objects
        reach it untouched.
    has_text_cells : bool
        Whether a data frame's cells keep their types, and travel as rows keyed by
        column name.
    is_pairwise : bool
        Whether the columns in training are the objects themselves.
    matches_columns : bool
        Whether new objects may have other columns than training had, which are then
        matched by name.
    """

    name: ClassVar[str]
    takes_options: ClassVar[tuple[str, ...]] = ("metric",)
    is_table: ClassVar[bool] = False
    takes_json: ClassVar[bool] = True
    has_text_cells: ClassVar[bool] = False
    is_pairwise: ClassVar[bool] = False
    matches_columns: ClassVar[bool] = False

    def from_rows(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        """Read the request field's JSON.

        `wanted` is None in training, and for a model without named columns.
        """
        return numeric_objects(self.name, rows, ids, columns, wanted)

    def from_rows_for_old_model(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        """Read the JSON by the rules of the time before format version 4."""
        return self.from_rows(rows, ids, columns, wanted)

    def from_file(self, source: Source) -> Dataset:
        """Read the request's file, with `read_file` in the folder's `files.py`.

        That module loads only now, since predicting from memory needs none.
        """
        folder = KINDS[self.name].folder
        read_file = resolve_name(f"protolvq.kinds.{folder}.files:read_file")
        objects: Dataset = read_file(source)
        return objects

    def blanked(self, objects: Dataset, codes: MissingCodes) -> np.ndarray:
        """Give the values, from JSON or a file, with every declared code as missing."""
        return codes.as_nan(objects.values)

    def settle(self, options: MeasureOptions) -> MeasureOptions:
        """Refuse options that do not apply, and fill in defaults that need no data."""
        for option in fields(options):
            if option.name in self.takes_options:
                continue
            if getattr(options, option.name) not in (None, False):
                raise InvalidInputError(
                    f"{option.name}: it does not apply to {self.name}. Leave it out."
                )
        check_suits(options.metric, self.name)
        return options

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        """Name or pick the columns of training objects, before labels are joined."""
        if feature_names is not None:
            raise InvalidInputError(
                f"feature_names: it does not apply to {self.name}. Leave it out."
            )
        return objects

    def describe(self, objects: Dataset, said: "Statements") -> "Described":
        """Give the dictionary of training objects' columns, and the open questions.

        Only a table of features has any.
        """
        from protolvq.screening.policy import Described

        return Described([], [])

    def screen(self, objects: Dataset) -> Dataset:
        """Warn of what looks wrong in training objects, whose labels are settled."""
        return objects

    def sketch(self, objects: Dataset) -> Floats | None:
        """Give objects x numbers, in which repeats of one subject lie close together.

        A plain distance is enough to show them. It learns nothing.
        """
        return None

    def feature_names(self, objects: Dataset) -> list[str] | None:
        """Give the names that a model trained on these objects keeps.

        Its space later receives them as `ModelNames.features`.
        """
        return objects.columns

    @abstractmethod
    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        """Check training objects, and make them a cohort.

        It runs before a job is accepted, so it learns nothing.
        """
