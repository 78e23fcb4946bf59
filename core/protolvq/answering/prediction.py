"""From a request's fields to its answers.

Every route, the command line and `protolvq.load` come through here.
"""

from dataclasses import replace

import numpy as np

from protolvq.answering.answers import Answers
from protolvq.answering.query import Query
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.answering.total_units import unit_reasons
from protolvq.dataset.arrays import Bools
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import in_wanted_order
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, listing
from protolvq.io.source import NO_LIMITS, FileLimits, Files
from protolvq.measures.description import Admitted
from protolvq.measures.space import ModelNames, Space


def predict(
    query: Query,
    target: Target,
    files: Files | None = None,
    limits: FileLimits = NO_LIMITS,
) -> Plain:
    """Give the whole reply to a prediction request."""
    return ask(query, target, files, limits).reply(explained=query.entries)


def ask(
    query: Query,
    target: Target,
    files: Files | None = None,
    limits: FileLimits = NO_LIMITS,
) -> Answers:
    """Read, check and measure the objects of a prediction request.

    They stand in its fields, or in `files`.
    """
    unavailable = unavailable_prototypes(query, target)
    objects = query.read(target, files or {}, limits)
    return answer(objects, target, query.unclassified_below, unavailable)


def answer(
    objects: Dataset,
    target: Target,
    unclassified_below: float | None = None,
    unavailable: Bools | None = None,
) -> Answers:
    """Check objects that have been read, and measure them against a model.

    `unavailable` is what `unavailable_prototypes` gives. Where it is set, rows of
    dissimilarities may lack cells.
    """
    model = target.bundle.model
    space = target.receiver(objects.kind)
    is_partial = unavailable is not None and space.is_pairwise
    names = target.names
    if space.is_pairwise:
        names = target.names_among(set(objects.columns or ()), partial=is_partial)
    if is_partial:
        values, reasons, warnings = _admit_partial(space, objects, names)
    elif objects.totals is not None:
        # Imported here, since other kinds need no sparse matrices.
        from protolvq.kinds.abundances.assay import admit_with_totals

        values, reasons, warnings = admit_with_totals(space, objects, names)
        reasons = unit_reasons(values, target.bundle) | reasons
    else:
        values, reasons, warnings = space.admit(objects, names)
    dissimilarities = space.measure(values)

    covariates = None
    if model.covariates is not None:
        if objects.covariates is None:
            raise InvalidInputError(
                f"covariates: {target.ref} needs {listing(model.covariates.names)} "
                "for each object."
            )
        covariates = model.covariates.schema.rows(objects.covariates)

    is_measured_here = space is model.space
    return Answers(
        target=target,
        objects=objects,
        dissimilarities=dissimilarities,
        values=values if is_measured_here else None,
        reasons={**reasons, **objects.unusable},
        notes=[*objects.warnings, *warnings],
        unclassified_below=unclassified_below,
        covariates=covariates,
        unavailable=unavailable,
    )


def unavailable_prototypes(query: Query, target: Target) -> Bools | None:
    """Mark the prototypes that a partial request never asks for.

    Any other request gets None.
    """
    listed = [str(name) for name in query.unavailable or ()]
    if not query.partial:
        if listed:
            raise InvalidInputError("unavailable: it needs partial to be true.")
        return None
    if target.bundle.model.profile is None:
        raise InvalidInputError(
            f"partial: {target.ref} was trained by an earlier release, so it has no "
            "profile of its rows from which to estimate missing cells. Train it again, "
            "or send every dissimilarity."
        )
    ids = target.names_among(listed, partial=True).prototypes
    unknown = sorted(set(listed) - set(ids))
    if unknown:
        raise InvalidInputError(
            f"unavailable: {listing(unknown)} is not among the prototypes of "
            f"{target.ref}."
        )
    return np.isin(np.array(ids, object), listed)


def _admit_partial(space: Space, objects: Dataset, names: ModelNames) -> Admitted:
    """Admit rows that may lack cells, which stay NaN."""
    wanted = space.wanted(names)
    assert wanted is not None
    values = in_wanted_order(objects, wanted._replace(optional=True))
    missing = np.isnan(values)
    is_empty = missing.all(axis=1)
    if is_empty.any():
        row_name = name_of(objects.ids, int(is_empty.argmax()))
        raise InvalidInputError(
            f"{objects.kind}: row {row_name} holds no dissimilarity to any of "
            f"{wanted.phrase}. Measure at least one; /prototypes names the best to "
            "start with."
        )

    # With 0 in the gaps, the usual checks run on the cells that were given.
    columns = wanted.names if objects.columns else objects.columns
    filled = replace(objects, values=np.where(missing, 0, values), columns=columns)
    admitted = space.admit(filled, names)
    return admitted._replace(values=values)
