"""Puts a trained model together with its names, its evidence and its provenance."""

from dataclasses import replace
from typing import Any

import numpy as np

from protolvq import __version__
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.dictionary import Column, Dictionary
from protolvq.evaluation.cohort_table import Labelled, cohort_table
from protolvq.evaluation.cross_validation import Study
from protolvq.evaluation.drift import Watched, fit_reference
from protolvq.evaluation.plan import Plan
from protolvq.kinds.table import KINDS
from protolvq.measures.space import ModelNames
from protolvq.measures.table import TableCohort
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.cohort_table import CohortTable
from protolvq.model.evidence.held_out import Evidence
from protolvq.model.evidence.reference import Reference
from protolvq.model.rule import Model
from protolvq.screening.labels import OWN_LABELS
from protolvq.screening.overlap import Fingerprint
from protolvq.workflows.spec import TrainingSpec

# The model or its evidence holds these options, so the provenance does not.
_HELD_ELSEWHERE = {
    "operating_point",
    "unclassified_below",
    "validation",
    "intended_use",
    "coverage",
}


def bundle(
    spec: TrainingSpec, study: Study, plan: Plan, model: Model, evidence: Evidence
) -> Bundle:
    """Make the unit that is stored and served, at the requested operating point."""
    options = spec.options
    prototype_ids = _prototype_ids(spec, model)
    names = ModelNames(ref="", prototypes=prototype_ids, features=spec.feature_names)
    measured = study.cohort.measure(model)
    evidence = replace(
        evidence,
        sites=plan.sites,
        ids=spec.ids if options.keep_ids else None,
        reference=_drift_reference(study, model, names, evidence, measured),
    )
    signatures = model.input_space.signatures(study.cohort.values, measured)
    own_ids = None if spec.ids_generated else spec.ids
    bundled = Bundle(
        model=model,
        prototype_ids=prototype_ids,
        ids_generated=spec.ids_generated or model.prototype_indices is None,
        feature_names=spec.feature_names,
        evidence=evidence.with_coverage(options.coverage, model.positive),
        provenance=_provenance(spec, evidence),
        warnings=spec.warnings,
        prevalence=options.prevalence,
        reading=spec.reading,
        id_column=spec.reading.id_column if spec.reading else None,
        missing_values=options.missing_codes(),
        unused_places=spec.unused_places,
        intended_use=options.intended_use,
        fingerprint=Fingerprint.fit(own_ids, signatures, spec.samples),
        dictionary=_used_columns(spec, model, names),
        label=_label_entry(spec),
        endpoint=spec.endpoint,
    )
    evidence = replace(bundled.evidence, cohort=_training_table(study, bundled))
    bundled = replace(bundled, evidence=evidence)
    return bundled.with_operating_point(options.operating_point)


def _training_table(study: Study, bundled: Bundle) -> CohortTable:
    """Sum up the training objects, with the fields that the model did not keep too."""
    cohort = study.cohort
    # This cohort is all objects, so `values` holds its rows and no others.
    objects = Labelled(
        labels=cohort.labels,
        groups=cohort.groups,
        values=cohort.values,
        covariates=study.recipe.covariates_of(cohort),
        follow_up=cohort.follow_up,
    )
    encoding = cohort.encoding if isinstance(cohort, TableCohort) else None
    return cohort_table(bundled, objects, encoding)


def _prototype_ids(spec: TrainingSpec, model: Model) -> list[str]:
    """Name each prototype after its training object, or number the free ones."""
    if model.prototype_indices is not None:
        return [spec.ids[index] for index in model.prototype_indices]
    count = len(model.prototype_classes)
    return [f"prototype-{number}" for number in range(1, count + 1)]


def _without_observations(column: Column) -> Column:
    """Keep of an entry what holds no patient's value."""
    return column.updated(range=None, categories=None, gaps=None, note=None)


def _label_entry(spec: TrainingSpec) -> Column | None:
    for column in spec.dictionary:
        is_in_request = column.role is None and column.name == OWN_LABELS
        if column.role == "label" or is_in_request:
            return _without_observations(column)
    return None


def _used_columns(spec: TrainingSpec, model: Model, names: ModelNames) -> Dictionary:
    """Give the entries of the ids, the outcome, and the columns that are read."""
    wanted = model.input_space.wanted(names)
    needed = set(wanted.names if wanted else ())
    columns = [
        column
        for column in spec.dictionary
        if column.role in ("id", "label")
        or (column.role == "time" and spec.endpoint is not None)
        or (column.role == "feature" and column.name in needed)
    ]
    columns += [entry.updated(role="covariate") for entry in spec.covariate_dictionary]
    if not KINDS[spec.kind].has_entry_form:
        # A table of records or vectors is read by its features' names, and needs none.
        columns += spec.ignored
    return Dictionary(tuple(map(_without_observations, columns)))


def _provenance(spec: TrainingSpec, evidence: Evidence) -> dict[str, Any]:
    return {
        "data_sha256": spec.data_sha256,
        "protolvq_version": __version__,
        **spec.options.model_dump(exclude=_HELD_ELSEWHERE, exclude_none=True),
        "folds": evidence.validation.folds if evidence.validation else 0,
    }


def _drift_reference(
    study: Study, model: Model, names: ModelNames, evidence: Evidence, measured: Floats
) -> Reference | None:
    """Record how the training objects were spread, to compare new ones with."""
    cohort = study.cohort
    dissimilarities = None
    comparable = _like_new_objects(study, model)
    if comparable is not None:
        cohort = cohort.subset(comparable)
        dissimilarities = measured[comparable]

    values = None if model.space is None else cohort.values[cohort.rows]
    objects = Watched(values, study.recipe.covariates_of(cohort), dissimilarities)
    markers = evidence.findings.markers if evidence.findings else []
    leading = [marker.name for marker in markers]
    return fit_reference(model, names, leading, objects, cohort.labels, cohort.groups)


def _like_new_objects(study: Study, model: Model) -> Ints | None:
    """Find the training objects whose dissimilarities are like those of new ones.

    None where they are fewer than half.
    """
    # A measure or a prototype that was fitted to these very objects lies nearer to them
    # than to new ones.
    if model.prototype_indices is None or model.input_space.is_learned:
        return None
    # So does a prototype to itself, and to the other samples of its patient.
    cohort = study.cohort
    related = cohort.related(np.arange(len(cohort)), model.prototype_indices)
    unrelated = np.flatnonzero(~related.any(axis=1))
    return unrelated if 2 * len(unrelated) >= len(cohort) else None
