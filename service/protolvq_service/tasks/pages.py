"""Drawing pages. The imports wait for a call, so that the first upload does not wait for matplotlib."""

from protolvq.evaluation.monitor_types import Monitor
from protolvq.evaluation.prevalence import with_prevalence
from protolvq.evaluation.report_types import Comparison

from protolvq_service.schemas.evidence import SavedEvaluation
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target, own_store


def report_page(
    info: ModelInfo,
    evaluations: list[SavedEvaluation],
    prevalence: float | None,
    shows_cases: bool,
) -> str:
    """Draw a version's own report."""
    from protolvq.evaluation.report import validation_report

    from protolvq_service.pages.report import render_report

    pinned = Ref.parse(info.model)
    target, report = (
        load_target(pinned, shows_cases=shows_cases),
        own_store().registry.report(pinned),
    )
    bundle = target.bundle
    has_target = (
        bundle.operating_point is not None and bundle.operating_point.threshold is None
    )
    if (
        report
        and report.source == "cross-validation"
        and has_target
        and report.at_threshold is None
    ):
        # An earlier release stored this report without the second estimate, which its model can still give.
        report.at_threshold = (
            fresh.at_threshold if (fresh := validation_report(bundle)) else None
        )
    return render_report(
        info, target, report and with_prevalence(report, prevalence), evaluations
    )


def evaluation_page(info: ModelInfo, name: str, prevalence: float | None) -> str:
    """Draw a saved evaluation."""
    from protolvq_service.pages.report import render_evaluation

    saved, report = own_store().evaluations.get(Ref.parse(info.model), name)
    return render_evaluation(info, saved, with_prevalence(report, prevalence))


def comparison_page(comparison: Comparison) -> str:
    """Draw a comparison."""
    from protolvq_service.pages.report import render_comparison

    return render_comparison(comparison)


def monitor_page(monitor: Monitor) -> str:
    """Draw a monitor."""
    from protolvq_service.pages.monitor import render_monitor

    return render_monitor(monitor)
