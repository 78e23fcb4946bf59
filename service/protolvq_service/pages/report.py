"""The pages that show reports: a version's own, a saved evaluation, and a comparison."""

from collections.abc import Sequence

import matplotlib as mpl
from protolvq.evaluation.plain import tallies
from protolvq.evaluation.report_types import Comparison, Report
from protolvq.model.bundle import Bundle

from protolvq_service.pages import model_plots
from protolvq_service.pages.canvas import STYLE
from protolvq_service.pages.differences import differing_pairs
from protolvq_service.pages.features import leading_features
from protolvq_service.pages.outcomes import commonest_mistakes, overall, warnings_of
from protolvq_service.pages.prototypes import prototype_rows
from protolvq_service.pages.render import render
from protolvq_service.pages.report_plots import compared_roc, report_plots
from protolvq_service.schemas.evidence import SavedEvaluation
from protolvq_service.schemas.replies import ModelInfo


def _figures(report: Report | None) -> dict[str, object]:
    if report is None:
        return {"report": None}
    return {
        "report": report,
        "warnings": warnings_of(report),
        "fates": tallies(report.confusion),
        "overall": overall(report),
        "mistakes": commonest_mistakes(report),
        "plots": report_plots(report),
    }


def _model(bundle: Bundle, report: Report | None) -> dict[str, object]:
    space, stability = bundle.model.input_space.describe(), report.stability if report else None
    # Only the features of vectors have an order that can mean something, as in a spectrum.
    ordered = space.relevances if "vector" in space.per_prototype else None
    return {
        "map": model_plots.data_map(bundle, space.axis_shares),
        "is_projection": space.axis_shares is not None,
        "prototypes": prototype_rows(bundle, stability),
        "traces": model_plots.traces(bundle.model, space.traces or []),
        "pairs": differing_pairs(bundle, space),
        "has_feature_names": bundle.feature_names is not None,
        "features": leading_features(bundle, space, stability),
        "profiles": None if ordered is None else model_plots.relevance_profiles(bundle.model, ordered),
    }


def render_report(
    info: ModelInfo, bundle: Bundle, report: Report | None, evaluations: Sequence[SavedEvaluation] = ()
) -> str:
    """Give `/models/{ref}/report.html`. `evaluations` are those that the reader may open."""
    with mpl.rc_context(STYLE):
        values = _figures(report) | _model(bundle, report)
    return render("report.html", home="../../", info=info, evaluations=evaluations, **values)


def render_evaluation(info: ModelInfo, saved: SavedEvaluation, report: Report) -> str:
    """Give `/models/{ref}/evaluations/{name}.html`."""
    with mpl.rc_context(STYLE):
        return render("evaluation.html", home="../../../", info=info, saved=saved, **_figures(report))


def render_comparison(comparison: Comparison) -> str:
    """Give `/compare.html`. It answers a POST and is read from a file, so it has no links."""
    with mpl.rc_context(STYLE):
        return render("comparison.html", home=None, comparison=comparison, roc=compared_roc(comparison.models))
