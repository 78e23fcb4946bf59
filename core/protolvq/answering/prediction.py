"""From a request's fields to its answers. Every route, the command line and `protolvq.load` come through here."""

from dataclasses import replace

import numpy as np

from protolvq.answering.answers import Answers
from protolvq.answering.query import Query, Target
from protolvq.answering.reply import Plain
from protolvq.dataset.arrays import Bools
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import in_wanted_order
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, listing
from protolvq.io.source import NO_LIMITS, FileLimits, Files
from protolvq.measures.description import Admitted
from protolvq.measures.space import Space


def _admit_partial(space: Space, objects: Dataset, target: Target) -> Admitted:
    """The usual checks run on the cells that were given."""
    wanted = space.wanted(target.names)
    assert wanted is not None
    values = in_wanted_order(objects, wanted._replace(optional=True))
    if (empty := (missing := np.isnan(values)).all(axis=1)).any():
        raise InvalidInputError(
            f"{objects.kind}: row {name_of(objects.ids, int(empty.argmax()))} holds no dissimilarity to any of "
            f"{wanted.phrase}. Measure at least one; /prototypes names the best to start with."
        )
    given = replace(
        objects,
        values=np.where(missing, 0, values),
        columns=objects.columns and wanted.names,
    )
    return space.admit(given, target.names)._replace(values=values)


def unavailable_prototypes(query: Query, target: Target) -> Bools | None:
    """Mark the prototypes that a partial request never asks for. None for any other request."""
    listed, ids = (
        [str(name) for name in query.unavailable or ()],
        target.bundle.prototype_ids,
    )
    if not query.partial:
        if listed:
            raise InvalidInputError("unavailable: it needs partial to be true.")
        return None
    if target.bundle.model.profile is None:
        raise InvalidInputError(
            f"partial: {target.ref} was trained by an earlier release, so it has no profile of its rows from which to "
            "estimate missing cells. Train it again, or send every dissimilarity."
        )
    if unknown := sorted(set(listed) - set(ids)):
        raise InvalidInputError(
            f"unavailable: {listing(unknown)} is not among the prototypes of {target.ref}."
        )
    return np.isin(np.array(ids, object), listed)


def answer(
    objects: Dataset,
    target: Target,
    unclassified_below: float | None = None,
    unavailable: Bools | None = None,
) -> Answers:
    """Check objects that have been read, and measure them against a model. `unavailable` is as in `Answers`."""
    model, names, space = (
        target.bundle.model,
        target.names,
        target.receiver(objects.kind),
    )
    is_partial = unavailable is not None and space.is_pairwise
    values, reasons, warnings = (
        _admit_partial(space, objects, target)
        if is_partial
        else space.admit(objects, names)
    )
    own, covariates, dissimilarities = (
        (values if space is model.space else None),
        None,
        space.measure(values),
    )
    if model.covariates is not None:
        if objects.covariates is None:
            raise InvalidInputError(
                f"covariates: {target.ref} needs {listing(model.covariates.names)} for each object."
            )
        covariates = model.covariates.schema.rows(objects.covariates)
    notes = [*objects.warnings, *warnings]
    return Answers(
        target,
        objects,
        dissimilarities,
        own,
        reasons,
        notes,
        unclassified_below,
        covariates,
        unavailable,
    )


def ask(
    query: Query,
    target: Target,
    files: Files | None = None,
    limits: FileLimits = NO_LIMITS,
) -> Answers:
    """Read, check and measure a prediction request, whose objects stand in its fields or in `files`."""
    unavailable = unavailable_prototypes(query, target)
    return answer(
        query.read(target, files or {}, limits),
        target,
        query.unclassified_below,
        unavailable,
    )


def predict(
    query: Query,
    target: Target,
    files: Files | None = None,
    limits: FileLimits = NO_LIMITS,
) -> Plain:
    """Answer a prediction request."""
    return ask(query, target, files, limits).reply(explained=query.entries)
