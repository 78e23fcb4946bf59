"""A model's dictionary, and the new objects that bring one of their own."""

from dataclasses import replace

from pydantic import JsonValue

from protolvq.dataset.decoding import recoded, recoded_cells
from protolvq.dataset.dictionary import Column, Dictionary, Role, Value
from protolvq.dataset.objects import Dataset, as_text
from protolvq.io.source import Source, errors_about
from protolvq.kinds.records.schema import Schema
from protolvq.kinds.table import KINDS
from protolvq.model.bundle import Bundle


def dictionary_of(bundle: Bundle) -> Dictionary:
    """Give the columns that a model uses.

    Of a model that was stored without a dictionary, it gives what that model knows.
    """
    if bundle.dictionary:
        return bundle.dictionary
    space = bundle.model.input_space
    columns = []
    if bundle.id_column:
        columns.append(Column(name=bundle.id_column, role="id"))
    wanted = space.wanted(bundle.names())
    if wanted is not None and KINDS[space.kind].has_entry_form:
        encoding = getattr(space, "encoding", None)
        columns += _undescribed(wanted.names, encoding, "feature")
    covariates = bundle.model.covariates
    if covariates is not None:
        columns += _undescribed(covariates.names, covariates.schema, "covariate")
    codes = bundle.missing_values
    return Dictionary(tuple(column.updated(missing=codes) for column in columns))


def _undescribed(names: list[str], encoding: object, role: Role) -> list[Column]:
    categories = {}
    if isinstance(encoding, Schema):
        categories = dict(zip(encoding.names, encoding.categories, strict=True))
    columns = []
    for name in names:
        known = categories.get(name)
        column = Column(name=name, role=role, type="number", usual_gaps=True)
        if known is not None:
            values = tuple(Value(as_text(category)) for category in known)
            column = column.updated(type="category", values=values)
        columns.append(column)
    return columns


def label_entry(bundle: Bundle) -> Column:
    """Say how a model reads the labels of another cohort."""
    classes = tuple(map(Value, bundle.model.classes))
    return bundle.label or Column(name="label", values=classes)


def list_dictionary(bundle: Bundle, ref: str) -> dict[str, JsonValue]:
    """Give the body of `/dictionary`."""
    entries = [column.model_dump() for column in dictionary_of(bundle)]
    return {"model": ref, "dictionary": [*entries]}


def in_models_codes(objects: Dataset, source: Source, bundle: Bundle) -> Dataset:
    """Rewrite the codes of SPSS and Stata files as the model's of the same meaning."""
    from protolvq.io.dictionaries import brought_dictionary

    brought = {}
    for part in (objects.kind, "labels", "covariates"):
        if part in source.files:
            with errors_about(part):
                brought[part] = brought_dictionary(source.files[part], source.limits)
    if not any(brought.values()):
        return objects

    model = dictionary_of(bundle)
    if brought.get(objects.kind) and KINDS[objects.kind].has_entry_form:
        objects = recoded(objects, brought[objects.kind], model)
    # Covariates and labels come from the last of these files that there is.
    own = Dictionary().over(
        column for part in reversed(brought) for column in brought[part]
    )
    if objects.covariates is not None:
        objects = replace(objects, covariates=recoded(objects.covariates, own, model))
    return _with_recoded_labels(objects, own, bundle)


def _with_recoded_labels(objects: Dataset, own: Dictionary, bundle: Bundle) -> Dataset:
    column = own.get(objects.reading.label_column or "")
    if "label" not in objects.text:
        return objects
    cells = recoded_cells(objects.text["label"], column, label_entry(bundle))
    return replace(objects, text={**objects.text, "label": cells})
