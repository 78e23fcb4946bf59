"""Drawing pages."""

from protolvq.evaluation.report_types import Report

from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target, own_store


def report_page(ref: Ref, report: Report | None) -> str:
    # Imported here, so that the first upload does not wait for matplotlib.
    from protolvq_service.pages.report import render_report

    target = load_target(ref)
    return render_report(own_store().registry.info(Ref.parse(target.ref)), target.bundle, report)
