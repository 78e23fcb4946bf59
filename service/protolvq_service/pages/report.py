"""The pages that show reports: a version's own, a saved evaluation, a comparison."""

from collections.abc import Sequence

import matplotlib as mpl
from protolvq.answering.target import Target
from protolvq.evaluation.plain_words import tallies
from protolvq.evaluation.report_types import Comparison, Report
from protolvq.measures.description import Description
from protolvq.model.bundle import Bundle

from protolvq_service.pages import model_plots, panel_plots, spectrum_plots
from protolvq_service.pages.canvas import STYLE
from protolvq_service.pages.card import card_sheet
from protolvq_service.pages.differences import differing_pairs
from protolvq_service.pages.features import leading_markers
from protolvq_service.pages.follow_up_plots import follow_up_plots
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
    """Give the templates' values about a report."""
    if report is None:
        return {"report": None}
    return {
        "report": report,
        "warnings": warnings_of(report),
        "subgroup_warnings": subgroup_warnings(report),
        "fates": tallies(report.confusion),
        "overall": overall(report),
        "mistakes": commonest_mistakes(report),
        "plots": report_plots(report) | follow_up_plots(report.follow_up),
    }


def _model(target: Target, report: Report | None) -> dict[str, object]:
    """Give the templates' values about the model itself."""
    bundle = target.bundle
    model = bundle.model
    findings = bundle.evidence.findings
    description = model.input_space.describe()
    markers = leading_markers(bundle, description)
    marker_names = [marker.name for marker in markers]
    stability = report.stability if report else None
    prototypes = prototype_rows(target, description, marker_names, stability)

    short = {}
    if model.input_space.kind == "abundances":
        in_table = {name for row in prototypes for name, _ in row.values}
        short = short_names(set(marker_names) | in_table)

    curves = description.traces or []
    channels = model_plots.leading_channels(curves, bundle.feature_names, markers)
    traces = {}
    pairs = []
    if not target.withholds_cases:
        traces = model_plots.traces(model, curves, list(channels))
        pairs = differing_pairs(bundle, description)

    return {
        "sheet": card_sheet(bundle) if model.algorithm == "card" else None,
        "map": model_plots.data_map(bundle, description.axis_shares),
        "is_projection": description.axis_shares is not None,
        "are_cases": model.prototype_indices is not None,
        "withheld": target.withholds_cases,
        "rounds_cases": description.rounds_cases,
        "prototypes": prototypes,
        "traces": traces,
        "channels": list(channels.values()),
        "pairs": pairs,
        "has_feature_names": bundle.feature_names is not None,
        "markers": markers,
        "covariate_findings": findings.covariates if findings else [],
        "short": short,
        **_feature_plots(bundle, description, marker_names),
    }


def _feature_plots(
    bundle: Bundle, description: Description, marker_names: list[str]
) -> dict[str, object]:
    """Draw those plots of the features that this model has the figures for."""
    model = bundle.model
    findings = bundle.evidence.findings
    plots: dict[str, object] = {"profiles": None, "panel_sizes": None, "spectra": None}

    # Only the features of vectors and spectra have an order that can mean something.
    is_ordered = "vector" in description.per_prototype and not model.picks_markers
    if is_ordered and description.relevances is not None:
        if description.spectra:
            profiles = spectrum_plots.peak_relevances(model, description)
        else:
            profiles = model_plots.relevance_profiles(model, description.relevances)
        plots["profiles"] = profiles
    if findings and len(findings.panel_sizes) > 1:
        plots["panel_sizes"] = panel_plots.panel_sizes(findings.panel_sizes)
        plots["has_skills"] = findings.panel_sizes[0].skill is not None
    if description.spectra:
        plots["spectra"] = spectrum_plots.class_spectra(
            model, description, marker_names
        )
    return plots


def render_report(
    info: ModelInfo,
    target: Target,
    report: Report | None,
    evaluations: Sequence[SavedEvaluation] = (),
    home: str | None = "../../",
) -> str:
    """Give `/models/{ref}/report.html`.

    `evaluations` are those that the reader may open. A file has no `home`.
    """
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
            name=saved.name,
            files=saved.files,
            **_figures(report),
        )


def render_evaluation_file(info: ModelInfo, files: list[str], report: Report) -> str:
    """Give the page of an evaluation on these files, without links."""
    with mpl.rc_context(STYLE):
        return render(
            "evaluation.html",
            home=None,
            info=info,
            saved=None,
            name=files[0],
            files=files,
            **_figures(report),
        )


def render_comparison(comparison: Comparison, home: str | None = None) -> str:
    """Give `/compare.html`. A file has no `home`, and so no links."""
    with mpl.rc_context(STYLE):
        return render(
            "comparison.html",
            home=home,
            comparison=comparison,
            verdict=verdict,
            roc=compared_roc(comparison.models),
        )
