"""Reports and comparisons, printed for a terminal."""

from collections.abc import Mapping

from protolvq.dataset.follow_up import by_horizon
from protolvq.evaluation.plain_words import tallies
from protolvq.evaluation.report_types import (
    Comparator,
    Comparison,
    Figure,
    PairedDifferences,
    Performance,
    Report,
)

from protolvq_service.cli.output import print_table, printable


def with_interval(figure: Figure | None) -> str:
    """Write a figure and its interval, as far as they are known."""
    if figure is None or figure.value is None:
        return "n/a"
    if figure.low is None:
        return f"{figure.value:.3f}"
    return f"{figure.value:.3f} ({figure.low:.3f} to {figure.high:.3f})"


def print_headline(report: Report) -> None:
    """Print a report's main figures."""
    if report.positive_class is None:
        about = "mean over classes"
    else:
        about = f"positive: {printable(report.positive_class)}"
    if report.follow_up:
        when = by_horizon(report.follow_up.horizon, report.follow_up.time_unit)
        about += f" {printable(when)}"
    print(f"{report.model}: {report.n} objects, {_source(report)}, {about}")

    lines = {name: with_interval(figure) for name, figure in _figures(report).items()}
    for name, text in (lines | _remarks(report)).items():
        print(f"  {name:13} {text}")
    for other in report.comparators or ():
        print(f"  {'compared':13} {_comparison(other)}")
    if report.sites:
        _print_performances("site", report.sites)
    if report.subgroups:
        _print_performances("subgroup", report.subgroups)


def _source(report: Report) -> str:
    """Say on which objects the figures were measured."""
    if report.source == "recalibration":
        return "recalibration cohort"
    if report.sites:
        return f"each of {len(report.sites)} sites left out in turn"
    if report.folds:
        return f"{report.folds}-fold cross-validation"
    return "external cohort"


def _figures(report: Report) -> dict[str, Figure | None]:
    """Give the figures that take a line each, by their headings."""
    figures: dict[str, Figure | None] = {
        "AUROC": report.auroc,
        "sensitivity": report.sensitivity,
        "specificity": report.specificity,
        "accuracy": report.accuracy,
        "PPV": report.ppv,
        "NPV": report.npv,
    }
    if report.pr_auc:
        figures["PR-AUC"] = report.pr_auc
    if report.at_prevalence:
        prevalence = report.at_prevalence.prevalence
        figures[f"PPV at {prevalence:g}"] = report.at_prevalence.ppv
        figures[f"NPV at {prevalence:g}"] = report.at_prevalence.npv
    if report.calibration.slope_interval:
        figures["calib. slope"] = report.calibration.slope_interval
    if report.follow_up:
        figures["concordance"] = report.follow_up.concordance
        figures["observed risk"] = report.follow_up.observed_risk
        figures["over expected"] = report.follow_up.observed_over_expected
    if report.baseline:
        figures["kNN's AUROC"] = report.baseline.auroc
    return figures


def _remarks(report: Report) -> dict[str, str]:
    """Give the lines that follow the figures, by their headings."""
    remarks = {"unclassified": f"{report.unclassified_rate:.1%}"}
    if report.positive_class is not None:
        cases = tallies(report.confusion)[report.positive_class]
        remarks["cases"] = (
            f"{cases.right} found, {cases.wrong} missed, "
            f"{cases.unclassified} unclassified"
        )
    if report.follow_up:
        seen = report.follow_up
        remarks["follow-up"] = (
            f"{seen.events} events, {seen.competing} competing, {seen.censored} "
            f"censored before the horizon; mean predicted risk {seen.expected_risk:.3f}"
        )
        if seen.censored:
            remarks["cases"] += ", as estimated with the censored"
    if report.at_threshold:
        sensitivity = with_interval(report.at_threshold.sensitivity)
        specificity = with_interval(report.at_threshold.specificity)
        remarks["at threshold"] = (
            f"sensitivity {sensitivity}, specificity {specificity}; for the figures "
            "above, each fold chose its own threshold"
        )
    if report.prediction_sets:
        coverage = with_interval(report.prediction_sets.coverage)
        mean_size = report.prediction_sets.mean_size
        remarks["sets"] = f"coverage {coverage}, mean size {mean_size:.2f}"
    if report.patients:
        auroc = with_interval(report.patients.auroc)
        remarks["per patient"] = f"AUROC {auroc}, from {report.patients.n} patients"
    if report.repeats:
        spread = report.repeats.auroc
        remarks[f"{report.repeats.count} repeats"] = (
            f"AUROC {spread.mean:.3f}, from {spread.lowest:.3f} to {spread.highest:.3f}"
        )
    if report.covariates:
        alone = with_interval(report.covariates.alone.auroc)
        added = with_interval(report.covariates.added_auroc)
        remarks["covariates"] = f"alone AUROC {alone}; the samples add {added}"
    if report.events_per_marker:
        ratio = report.events_per_marker
        remarks["events"] = (
            f"{ratio.value:.2f} per candidate marker: {ratio.events} for "
            f"{ratio.candidates}"
        )
    if report.guarantee:
        remarks["guarantee"] = report.guarantee.statement
    return remarks


def _comparison(other: Comparator) -> str:
    """Give another model's AUROC, and the model's lead over it."""
    auroc = with_interval(other.auroc)
    lead = with_interval(other.auroc_difference)
    return f"{printable(other.name)}: AUROC {auroc}; the model's lead {lead}"


def _print_performances(noun: str, performances: Mapping[str, Performance]) -> None:
    """Print a row for each site, subgroup or model. `noun` heads their names."""
    rows = [
        [
            name,
            str(performance.n),
            with_interval(performance.auroc),
            with_interval(performance.sensitivity),
            with_interval(performance.specificity),
            with_interval(performance.accuracy),
        ]
        for name, performance in performances.items()
    ]
    print_table([noun, "n", "AUROC", "sensitivity", "specificity", "accuracy"], rows)


def _difference_rows(pair: PairedDifferences) -> list[list[str]]:
    differences = {
        "AUROC": pair.auroc,
        "sensitivity": pair.sensitivity,
        "specificity": pair.specificity,
        "accuracy": pair.accuracy,
        "Brier score": pair.brier,
    }
    models = f"{pair.model} less {pair.against}"
    rows = []
    for name, difference in differences.items():
        if difference is None:
            continue
        p_value = "n/a" if difference.p_value is None else f"{difference.p_value:.2g}"
        rows.append([models, name, with_interval(difference), p_value])
    return rows


def print_comparison(comparison: Comparison) -> None:
    """Print each version's figures, and then their differences."""
    reports = {str(report.model): report for report in comparison.models}
    _print_performances("model", reports)
    print()
    rows = [row for pair in comparison.differences for row in _difference_rows(pair)]
    print_table(["pair", "figure", "difference", "p"], rows)
