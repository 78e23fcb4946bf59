"""Forgetting patients: what is erased, in which order, and which versions remain."""

from protolvq.model.bundle import Bundle

from protolvq_service.schemas.forgetting import Forgotten, Held, Holder
from protolvq_service.store.audit import Caller
from protolvq_service.store.forgetting import spellings
from protolvq_service.store.mentions import mentions
from protolvq_service.tasks.ids import stored_versions
from protolvq_service.tasks.stores import helper_store


def _cases(bundle: Bundle, ids: frozenset[str]) -> frozenset[str]:
    """Give the ids that are a model's prototypes. Generated ids name no patient."""
    if bundle.ids_generated:
        return frozenset()
    return ids.intersection(bundle.prototype_ids)


def _keeps_an_id(bundle: Bundle, ids: frozenset[str]) -> bool:
    """Tell whether a model lists one of the ids, or names it in a message."""
    messages = list(bundle.warnings)
    if bundle.reading:
        messages += [*bundle.reading.found, *bundle.reading.left_out]
    if any(mentions(message, ids) for message in messages):
        return True
    return not ids.isdisjoint(bundle.evidence.ids or ())


def _has_a_hash(bundle: Bundle, ids: frozenset[str]) -> bool:
    """Tell whether the marks of a model's training or recalibration match an id."""
    fingerprints = [bundle.fingerprint] if bundle.fingerprint else []
    if bundle.evidence.recalibration:
        fingerprints.append(bundle.evidence.recalibration.fingerprint)
    return any(fingerprint.may_hold(list(ids)) for fingerprint in fingerprints)


def _cannot_tell(bundle: Bundle, ids: frozenset[str]) -> bool:
    """Tell whether a model may have been trained on an id that left no mark."""
    if bundle.fingerprint is None:
        return True
    # Ids that number the rows leave none.
    had_ids = bundle.id_column is not None or not bundle.ids_generated
    if bundle.fingerprint.id_marks or not had_ids:
        return False
    row_numbers = map(str, range(len(bundle.evidence.labels) + 1))
    return not ids.isdisjoint(row_numbers)


def _held(bundle: Bundle | None, ids: frozenset[str]) -> Held | None:
    """Say the most that a model holds of any of the ids. A damaged one is None."""
    if bundle is None:
        return "unknown"
    if _cases(bundle, ids):
        return "case"
    if _keeps_an_id(bundle, ids):
        return "id"
    if _has_a_hash(bundle, ids):
        return "hash"
    return "unknown" if _cannot_tell(bundle, ids) else None


def forget(named: list[str], caller: Caller) -> Forgotten:
    """Erase these objects and groups, and name the versions that still hold them."""
    store = helper_store()
    erasure = store.erasure
    ids = spellings(named)
    n_entries, n_outcomes = erasure.erase_from_logs(named, caller)
    # Before the versions are searched, so that no job publishes one unseen.
    stopped_jobs = erasure.stop_training(ids)
    n_records = erasure.clear_jobs(ids) + erasure.clear_evaluations(ids)

    holders = []
    cases_of = {}
    for info, bundle in stored_versions():
        if bundle is not None:
            cases_of[info.model] = _cases(bundle, ids)
        held = _held(bundle, ids)
        if held is not None:
            holders.append(Holder(model=info.model, aliases=info.aliases, holds=held))
    n_answers = erasure.erase_from_results(ids, cases_of)

    pending_batches = store.jobs.active_ids("batch")
    # What ended jobs and killed processes left would otherwise go a moment later.
    store.folders.sweep()
    store.scratch.sweep()
    store.database.purge(ids)
    return Forgotten(
        entries=n_entries,
        outcomes=n_outcomes,
        answers=n_answers,
        records=n_records,
        stopped_jobs=stopped_jobs,
        pending_batches=pending_batches,
        models=holders,
    )
