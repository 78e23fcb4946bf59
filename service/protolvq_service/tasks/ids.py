"""What stored versions know of patients by id."""

import numpy as np
from protolvq.errors import DamagedModelError, listing
from protolvq.evaluation.report import fold_outcomes

from protolvq_service.errors import NotFoundError
from protolvq_service.schemas.evidence import (
    HeldOutPrediction,
    HeldOutPredictions,
    Holding,
    SearchResult,
)
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target, own_store

_ALL = 2**31 - 1


def held_out_predictions(ref: Ref) -> HeldOutPredictions:
    """Give the out-of-fold predictions that the version's report counts."""
    bundle, pinned, *_ = load_target(ref)
    evidence, classes, validation = (
        bundle.evidence,
        bundle.model.classes,
        bundle.evidence.validation,
    )
    if evidence.ids is None or validation is None:
        remedy = (
            "Ask the version that it came from."
            if evidence.recalibration
            else "Train with keep_ids."
        )
        raise NotFoundError(
            f"{pinned} keeps no ids, so it has no predictions to list. {remedy}"
        )
    repeats = [fold_outcomes(bundle, each) for each in (validation, *evidence.repeats)]
    own, wrong = (
        repeats[0],
        np.mean([each.labels != each.truth for each in repeats], axis=0),
    )
    classified = own.classified(bundle.model.unclassified_below)
    predictions = [
        HeldOutPrediction(
            id=name,
            true_label=classes[own.truth[i]],
            label=classes[own.labels[i]],
            responsibilities=dict(
                zip(classes, own.responsibilities[i].tolist(), strict=True)
            ),
            confidence=own.confidence[i],
            unclassified=not classified[i],
            fold=int(validation.fold_of[i]) + 1,
            site=evidence.sites[validation.fold_of[i]] if evidence.sites else None,
            wrong_in=wrong[i],
        )
        for i, name in enumerate(evidence.ids)
    ]
    return HeldOutPredictions(
        model=pinned, classes=list(classes), predictions=predictions
    )


def search(ids: list[str], with_kept_ids: bool) -> SearchResult:
    """Look for ids in every stored version."""
    registry, wanted = own_store().registry, set(ids)
    prototypes, kept, nameless, damaged, searched = (
        list[Holding](),
        list[Holding](),
        [],
        [],
        0,
    )
    for info in registry.page(_ALL, 0).models:
        try:
            bundle = registry.load(registry.resolve(Ref.parse(info.model)))[0]
        except NotFoundError:
            continue
        except DamagedModelError:
            damaged.append(info.model)
            continue
        # Generated ids are positions, which would match some other patient's number.
        if bundle.ids_generated and bundle.model.prototype_indices is not None:
            nameless.append(info.model)
            continue
        searched += 1
        as_prototypes = () if bundle.ids_generated else bundle.prototype_ids
        for holdings, held in (
            (prototypes, as_prototypes),
            (kept, bundle.evidence.ids or ()),
        ):
            if found := sorted(wanted.intersection(held)):
                holdings.append(
                    Holding(model=info.model, aliases=info.aliases, ids=found)
                )
    unsearched = {
        "they were trained without ids": nameless,
        "their stored files are damaged": damaged,
    }
    warnings = [
        f"These versions could not be searched, since {why}: {listing(refs, len(refs))}."
        for why, refs in unsearched.items()
        if refs
    ]
    return SearchResult(
        models=prototypes,
        kept_ids=kept if with_kept_ids else None,
        searched=searched,
        warnings=warnings,
    )
