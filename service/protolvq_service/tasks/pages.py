"""Drawing pages.

The imports wait for a call, so that the first upload does not wait for matplotlib.
"""

from protolvq.evaluation.monitor_types import Monitor
from protolvq.evaluation.prevalence import with_prevalence
from protolvq.evaluation.report_types import Comparison, Report
from protolvq.model.bundle import Bundle

from protolvq_service.schemas.evidence import SavedEvaluation
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.store.left_out import anonymous_info, anonymous_report
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import helper_store, load_target


def _lacks_threshold_estimate(report: Report, bundle: Bundle) -> bool:
    """Tell whether an earlier release stored this report without `at_threshold`."""
    point = bundle.operating_point
    has_target = point is not None and point.threshold is None
    is_cross_validated = report.source == "cross-validation"
    return is_cross_validated and has_target and report.at_threshold is None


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
    target = load_target(pinned, shows_cases=shows_cases)
    report = helper_store().registry.report(pinned)
    if report is not None:
        if _lacks_threshold_estimate(report, target.bundle):
            # The model can still give it.
            fresh = validation_report(target.bundle)
            report.at_threshold = fresh.at_threshold if fresh else None
        report = with_prevalence(report, prevalence)
    if not shows_cases:
        info = anonymous_info(info)
        report = anonymous_report(report) if report else None
    return render_report(info, target, report, evaluations)


def card_page(info: ModelInfo, standalone: bool) -> str:
    """Draw a card, which shows no patient and so is the same for every key."""
    from protolvq_service.pages.card import render_card

    pinned = Ref.parse(info.model)
    report = helper_store().registry.report(pinned)
    return render_card(load_target(pinned), report, None if standalone else "../../")


def calculator_file(ref: Ref, shows_cases: bool) -> tuple[str, bytes]:
    """Give the pinned ref, and its calculator."""
    from protolvq_service.pages.calculator import calculator

    target = load_target(ref, shows_cases=shows_cases)
    return target.ref, calculator(target)


def evaluation_page(info: ModelInfo, name: str, prevalence: float | None) -> str:
    """Draw a saved evaluation."""
    from protolvq_service.pages.report import render_evaluation

    saved, report = helper_store().evaluations.get(Ref.parse(info.model), name)
    return render_evaluation(info, saved, with_prevalence(report, prevalence))


def comparison_page(comparison: Comparison, standalone: bool = False) -> str:
    """Draw a comparison. One that is `standalone` has no links, to keep as a file."""
    from protolvq_service.pages.report import render_comparison

    return render_comparison(comparison, None if standalone else "./")


def monitor_page(monitor: Monitor) -> str:
    """Draw a monitor."""
    from protolvq_service.pages.monitor import render_monitor

    kind = helper_store().registry.info(Ref.parse(monitor.model)).input
    return render_monitor(monitor, kind)
