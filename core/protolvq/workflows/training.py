"""From an spec to a model with its evidence."""

from dataclasses import replace

import numpy as np

from protolvq import __version__
from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError
from protolvq.evaluation.drift import fit_reference
from protolvq.evaluation.plan import Plan, plan_validation
from protolvq.evaluation.validation import train_with_evidence
from protolvq.learn.recipe import Recipe
from protolvq.measures.cohort import Cohort
from protolvq.measures.space import ModelNames
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.findings import Findings
from protolvq.model.evidence.held_out import NO_SETS
from protolvq.model.evidence.operating_point import check_guarantee
from protolvq.model.evidence.reference import Reference
from protolvq.model.rule import Model
from protolvq.runtime.context import Runtime
from protolvq.screening.overlap import Fingerprint
from protolvq.workflows.spec import TrainingSpec


def plan_study(spec: TrainingSpec, cohort: Cohort) -> Plan:
    """Plan the folds, and refuse what they could not deliver. It trains nothing."""
    options, validation = spec.options, spec.options.validation
    plan = plan_validation(
        cohort, validation.folds, validation.repeats, spec.sites, options.seed
    )
    check_guarantee(
        options.operating_point, cohort.labels == spec.positive, cohort.groups
    )
    if options.coverage is not None and not plan.splits:
        raise InvalidInputError(" ".join([NO_SETS, *plan.warnings]))
    if options.keep_ids and not plan.splits:
        refusal = "keep_ids: without validation there are no out-of-fold predictions to keep. Leave it out."
        raise InvalidInputError(" ".join([refusal, *plan.warnings]))
    return plan


def _reference(
    model: Model,
    names: ModelNames,
    findings: Findings | None,
    cohort: Cohort,
    recipe: Recipe,
    rows: Floats,
) -> Reference | None:
    """Prototypes and their repeats are left out, since a new object is never as near to them."""
    cases = (
        np.empty(0, np.int64)
        if model.prototype_indices is None
        else model.prototype_indices
    )
    kept = np.flatnonzero(~cohort.related(np.arange(len(cohort)), cases).any(axis=1))
    # A measure or a prototype that was fitted to these very objects lies nearer to them than to new ones.
    is_fair = (
        len(cases) and not model.input_space.is_learned and 2 * len(kept) >= len(cohort)
    )
    part = cohort.subset(kept) if is_fair else cohort
    values = None if model.space is None else part.values[part.rows]
    leading = [each.name for each in findings.markers] if findings else []
    objects = values, recipe.covariates_of(part), rows[kept] if is_fair else None
    return fit_reference(model, names, leading, objects, part.labels, part.groups)


def build(spec: TrainingSpec, values: np.ndarray, runtime: Runtime) -> Bundle:
    """Train and validate as the spec says."""
    cohort, options, recipe = spec.cohort(values), spec.options, spec.recipe()
    runtime = replace(runtime, seed=options.seed)
    plan = plan_study(spec, cohort)
    model, evidence = train_with_evidence(
        cohort,
        recipe,
        plan.splits,
        runtime,
        repeats=plan.repeats,
        feature_names=spec.feature_names,
        point=options.operating_point,
    )
    indices, rows = model.prototype_indices, cohort.measure(model)
    numbered = [
        f"prototype-{number + 1}" for number in range(len(model.prototype_classes))
    ]
    prototype_ids = (
        numbered if indices is None else [spec.ids[index] for index in indices]
    )
    names = ModelNames("", prototype_ids, spec.feature_names)
    reference = _reference(model, names, evidence.findings, cohort, recipe, rows)
    evidence = replace(
        evidence,
        sites=plan.sites,
        ids=spec.ids if options.keep_ids else None,
        reference=reference,
    )
    bundle = Bundle(
        model=model,
        prototype_ids=prototype_ids,
        ids_generated=spec.ids_generated or indices is None,
        feature_names=spec.feature_names,
        evidence=evidence.covering(options.coverage, model.positive),
        provenance={
            "data_sha256": spec.data_sha256,
            "protolvq_version": __version__,
            **options.model_dump(
                exclude={
                    "operating_point",
                    "unclassified_below",
                    "validation",
                    "intended_use",
                    "coverage",
                },
                exclude_none=True,
            ),
            "folds": evidence.validation.folds if evidence.validation else 0,
        },
        warnings=spec.warnings,
        prevalence=options.prevalence,
        reading=spec.reading,
        id_column=spec.reading.id_column if spec.reading else None,
        missing_values=options.missing_codes(),
        unused_places=spec.unused_places,
        intended_use=options.intended_use,
        fingerprint=Fingerprint.fit(None if spec.ids_generated else spec.ids, rows),
    )
    return bundle.at(options.operating_point)
