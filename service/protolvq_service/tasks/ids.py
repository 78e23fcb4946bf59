"""What stored versions know of patients by id."""

from collections.abc import Iterable, Iterator

import numpy as np
from protolvq.errors import DamagedModelError, listing
from protolvq.evaluation.report import fold_outcomes
from protolvq.model.bundle import Bundle

from protolvq_service.errors import NotFoundError
from protolvq_service.schemas.evidence import (
    HeldOutPrediction,
    HeldOutPredictions,
    Holding,
    SearchResult,
)
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import helper_store, load_target

# The limit of a page that holds every version.
_NO_LIMIT = 2**31 - 1


def held_out_predictions(ref: Ref) -> HeldOutPredictions:
    """Give the out-of-fold predictions that the version's report counts."""
    target = load_target(ref)
    bundle = target.bundle
    evidence = bundle.evidence
    validation = evidence.validation
    if evidence.ids is None or validation is None:
        if evidence.recalibration:
            remedy = "Ask the version that it came from."
        else:
            remedy = "Train with keep_ids."
        raise NotFoundError(
            f"{target.ref} keeps no ids, so it has no predictions to list. {remedy}"
        )

    # The predictions are those of the first repeat of the cross-validation.
    repeats = [fold_outcomes(bundle, run) for run in (validation, *evidence.repeats)]
    first = repeats[0]
    share_wrong = np.mean([repeat.labels != repeat.truth for repeat in repeats], axis=0)
    classified = first.classified(bundle.model.unclassified_below)
    is_known = first.is_known

    classes = bundle.model.classes
    predictions = []
    for row, object_id in enumerate(evidence.ids):
        fold = validation.fold_of[row]
        responsibilities = first.responsibilities[row].tolist()
        prediction = HeldOutPrediction(
            id=object_id,
            true_label=classes[first.truth[row]] if is_known[row] else None,
            label=classes[first.labels[row]],
            responsibilities=dict(zip(classes, responsibilities, strict=True)),
            confidence=first.confidence[row],
            unclassified=not classified[row],
            fold=int(fold) + 1,
            site=evidence.sites[fold] if evidence.sites else None,
            wrong_in=share_wrong[row] if is_known[row] else None,
        )
        predictions.append(prediction)
    return HeldOutPredictions(
        model=target.ref, classes=list(classes), predictions=predictions
    )


def _holdings(info: ModelInfo, held: Iterable[str], wanted: set[str]) -> list[Holding]:
    """Give the wanted ids among those that a version holds: one holding, or none."""
    ids = sorted(wanted.intersection(held))
    if not ids:
        return []
    return [Holding(model=info.model, aliases=info.aliases, ids=ids)]


def _not_searched(refs: list[str], why: str) -> str:
    every_ref = listing(refs, len(refs))
    return f"These versions could not be searched, since {why}: {every_ref}."


def stored_versions() -> Iterator[tuple[ModelInfo, Bundle | None]]:
    """Load each version in turn. A damaged one has None for its model."""
    registry = helper_store().registry
    for info in registry.page(_NO_LIMIT, 0).models:
        try:
            version = registry.resolve(Ref.parse(info.model))
            bundle, _ = registry.load(version)
        except NotFoundError:
            continue
        except DamagedModelError:
            bundle = None
        yield info, bundle


def search(ids: list[str], may_train: bool) -> SearchResult:
    """Look for ids in every stored version: among its prototypes, and its kept ids."""
    wanted = set(ids)
    as_prototypes: list[Holding] = []
    as_kept_ids: list[Holding] = []
    without_ids = []
    damaged = []
    withheld = []
    n_searched = 0
    for info, bundle in stored_versions():
        if bundle is None:
            damaged.append(info.model)
            continue
        if bundle.holds_cases and not may_train:
            withheld.append(info.model)
            continue
        # Generated ids are positions, which would match some other patient's number.
        if bundle.ids_generated and bundle.model.prototype_indices is not None:
            without_ids.append(info.model)
            continue
        n_searched += 1
        if not bundle.ids_generated:
            as_prototypes += _holdings(info, bundle.prototype_ids, wanted)
        as_kept_ids += _holdings(info, bundle.evidence.ids or (), wanted)

    warnings = []
    if without_ids:
        warnings.append(_not_searched(without_ids, "they were trained without ids"))
    if withheld:
        warnings.append(_not_searched(withheld, "their cases' ids need the train role"))
    if damaged:
        warnings.append(_not_searched(damaged, "their stored files are damaged"))
    return SearchResult(
        models=as_prototypes,
        kept_ids=as_kept_ids if may_train else None,
        searched=n_searched,
        warnings=warnings,
    )
