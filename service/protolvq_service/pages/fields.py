"""The fields of one patient's record or vector, and the covariates."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from protolvq.answering.answers import Answers
from protolvq.answering.dictionary import dictionary_of
from protolvq.dataset.arrays import Floats
from protolvq.dataset.dictionary import Column, Dictionary
from protolvq.dataset.objects import Dataset, as_text
from protolvq.kinds.records.schema import UNSEEN, Schema
from protolvq.kinds.vectors.space import VectorSpace
from protolvq.measures.table import TableSpace
from pydantic import JsonValue


class Field(NamedTuple):
    """A column that the model reads, with the patient's value.

    Attributes
    ----------
    place : int
        In the admitted row of the features, or of the covariates.
    value : float, str or None
        A number, a category, or None for a gap.
    categories : sequence or None
        Those of training, in the order of their codes. None for a number.
    """

    column: Column
    place: int
    value: float | str | None
    categories: Sequence[JsonValue] | None = None
    is_covariate: bool = False


def fields_of(answers: Answers) -> list[Field]:
    """List the first object's covariates, and then its fields if it has any."""
    bundle = answers.target.bundle
    dictionary = dictionary_of(bundle)
    fields = []
    term = bundle.model.covariates
    if term is not None:
        assert answers.covariates is not None
        sent = answers.objects.covariates
        assert sent is not None
        entries = dictionary.of_covariates()
        covariates = _of_record(term.schema, answers.covariates[0], sent, entries)
        fields += [field._replace(is_covariate=True) for field in covariates]
    if answers.values is None:
        return fields

    space = bundle.model.input_space
    row = answers.values[0]
    if isinstance(space, TableSpace) and isinstance(space.encoding, Schema):
        fields += _of_record(space.encoding, row, answers.objects, dictionary)
    elif isinstance(space, TableSpace) and space.kind == "vectors":
        places = range(len(row)) if space.compared is None else space.compared.tolist()
        names = {place: space.encoding.names[place] for place in places}
        fields += _of_vector(names, row, dictionary)
    elif isinstance(space, VectorSpace):
        names = dict(enumerate(space.marker_names(answers.target.names)))
        fields += _of_vector(names, row, dictionary)
    return fields


def _of_record(
    schema: Schema, row: Floats, sent: Dataset, dictionary: Dictionary
) -> list[Field]:
    fields = []
    cells = schema.cells_in_use(sent)[0]
    for place, cell in zip(schema.fields, cells, strict=True):
        categories = schema.categories[place]
        value: float | str | None = _number(row[place])
        if categories is not None and value is not None:
            # The row no longer holds a category that training did not see.
            value = as_text(cell if value == UNSEEN else schema.cell(row, place))
        column = _column(schema.names[place], dictionary)
        fields.append(Field(column, place, value, categories))
    return fields


def _of_vector(
    names: dict[int, str], row: Floats, dictionary: Dictionary
) -> list[Field]:
    return [
        Field(_column(name, dictionary), place, _number(row[place]))
        for place, name in names.items()
    ]


def _column(name: str, dictionary: Dictionary) -> Column:
    return dictionary.get(name) or Column(name=name)


def _number(cell: float) -> float | None:
    return None if math.isnan(cell) else float(cell)
