"""The pages that show reports: a version's own, a saved evaluation, and a comparison."""

from collections.abc import Sequence

import matplotlib as mpl
from protolvq.answering.query import Target
from protolvq.evaluation.plain import tallies
from protolvq.evaluation.report_types import Comparison, Report

from protolvq_service.pages import model_plots, panel_plots
from protolvq_service.pages.canvas import STYLE
from protolvq_service.pages.differences import differing_pairs
from protolvq_service.pages.features import leading_markers
from protolvq_service.pages.outcomes import (
    commonest_mistakes,
    overall,
    subgroup_warnings,
    verdict,
    warnings_of,
)
from protolvq_service.pages.prototypes import prototype_rows
from protolvq_service.pages.render import render
from protolvq_service.pages.report_plots import compared_roc, report_plots
from protolvq_service.pages.wording import short_names
from protolvq_service.schemas.evidence import SavedEvaluation
from protolvq_service.schemas.replies import ModelInfo


def _figures(report: Report | None) -> dict[str, object]:
    if report is None:
        return {"report": None}
    return {
        "report": report,
        "warnings": warnings_of(report),
        "subgroup_warnings": subgroup_warnings(report),
        "fates": tallies(report.confusion),
        "overall": overall(report),
        "mistakes": commonest_mistakes(report),
        "plots": report_plots(report),
    }


def _model(target: Target, report: Report | None) -> dict[str, object]:
    bundle, model, found = (
        target.bundle,
        target.bundle.model,
        target.bundle.evidence.findings,
    )
    space, stability = (
        model.input_space.describe(),
        report.stability if report else None,
    )
    markers, shows_cases = leading_markers(bundle, space), not target.withholds_cases
    prototypes = prototype_rows(
        target, space, [each.name for each in markers], stability
    )
    # Only the features of vectors and spectra have an order that can mean something.
    ordered = (
        space.relevances
        if "vector" in space.per_prototype and model.algorithm != "panel"
        else None
    )
    names = {each.name for each in markers} | {
        name for each in prototypes for name, _ in each.values
    }
    channels = model_plots.leading_channels(
        space.traces or [], bundle.feature_names, markers
    )
    return {
        "map": model_plots.data_map(bundle, space.axis_shares),
        "is_projection": space.axis_shares is not None,
        "are_cases": model.prototype_indices is not None,
        "withheld": target.withholds_cases and model.space is not None,
        "prototypes": prototypes,
        "traces": model_plots.traces(model, space.traces or [], list(channels))
        if shows_cases
        else {},
        "channels": list(channels.values()),
        "pairs": differing_pairs(bundle, space) if shows_cases else [],
        "has_feature_names": bundle.feature_names is not None,
        "markers": markers,
        "covariate_findings": found.covariates if found else [],
        "short": short_names(names) if model.input_space.kind == "abundances" else {},
        "profiles": None
        if ordered is None
        else model_plots.relevance_profiles(model, ordered, space.spectra),
        "panel_sizes": panel_plots.panel_sizes(found.panel_sizes)
        if found and len(found.panel_sizes) > 1
        else None,
        "spectra": panel_plots.class_spectra(model, space.spectra)
        if space.spectra
        else {},
    }


def render_report(
    info: ModelInfo,
    target: Target,
    report: Report | None,
    evaluations: Sequence[SavedEvaluation] = (),
    home: str | None = "../../",
) -> str:
    """Give `/models/{ref}/report.html`. `evaluations` are those that the reader may open. A file has no `home`."""
    with mpl.rc_context(STYLE):
        values = _figures(report) | _model(target, report)
    return render(
        "report.html", home=home, info=info, evaluations=evaluations, **values
    )


def render_evaluation(info: ModelInfo, saved: SavedEvaluation, report: Report) -> str:
    """Give `/models/{ref}/evaluations/{name}.html`."""
    with mpl.rc_context(STYLE):
        return render(
            "evaluation.html",
            home="../../../",
            info=info,
            saved=saved,
            **_figures(report),
        )


def render_comparison(comparison: Comparison) -> str:
    """Give `/compare.html`. It may be read from a file, so it has no links of its own."""
    with mpl.rc_context(STYLE):
        return render(
            "comparison.html",
            home=None,
            comparison=comparison,
            verdict=verdict,
            roc=compared_roc(comparison.models),
        )
