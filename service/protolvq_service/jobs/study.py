"""The validation that an order asks for, and the evidence that it keeps."""

from dataclasses import replace

from protolvq.dataset.runtime import Runtime
from protolvq.errors import InvalidInputError
from protolvq.evaluation.plan import Plan, plan_validation
from protolvq.evaluation.validation import train_with_evidence
from protolvq.measures.cohort import Cohort
from protolvq.model.evidence import NO_SETS, Evidence
from protolvq.model.operating_point import check_guarantee
from protolvq.model.rule import Model

from protolvq_service.jobs.order import Order


def plan_study(order: Order, cohort: Cohort) -> Plan:
    """Plan the folds, and refuse what they could not deliver. It trains nothing."""
    options, validation = order.options, order.options.validation
    plan = plan_validation(cohort, validation.folds, validation.repeats, order.sites, options.seed)
    check_guarantee(options.operating_point, cohort.labels == order.positive, cohort.groups)
    if options.coverage is not None and not plan.splits:
        raise InvalidInputError(" ".join([NO_SETS, *plan.warnings]))
    if options.keep_ids and not plan.splits:
        refusal = "keep_ids: without validation there are no out-of-fold predictions to keep. Leave it out."
        raise InvalidInputError(" ".join([refusal, *plan.warnings]))
    return plan


def run_study(order: Order, cohort: Cohort, runtime: Runtime) -> tuple[Model, Evidence]:
    """Train and validate as the order says."""
    plan, options = plan_study(order, cohort), order.options
    model, evidence = train_with_evidence(
        cohort,
        order.recipe(),
        plan.splits,
        runtime,
        repeats=plan.repeats,
        feature_names=order.feature_names,
        point=options.operating_point,
    )
    evidence = replace(evidence, sites=plan.sites, ids=order.ids if options.keep_ids else None)
    return model, evidence.covering(options.coverage, model.positive)
