"""Reports and comparisons, printed for a terminal."""

from collections.abc import Iterator, Mapping

from protolvq.evaluation.plain import tallies
from protolvq.evaluation.report_types import (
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
    return f"{figure.value:.3f}" + (
        "" if figure.low is None else f" ({figure.low:.3f} to {figure.high:.3f})"
    )


def _print_parts(noun: str, parts: Mapping[str, Performance]) -> None:
    rows = [
        [
            name,
            str(part.n),
            *map(
                with_interval,
                (part.auroc, part.sensitivity, part.specificity, part.accuracy),
            ),
        ]
        for name, part in parts.items()
    ]
    print_table([noun, "n", "AUROC", "sensitivity", "specificity", "accuracy"], rows)


def _source(report: Report) -> str:
    if report.source == "recalibration":
        return "recalibration cohort"
    if report.sites:
        return f"each of {len(report.sites)} sites left out in turn"
    return (
        f"{report.folds}-fold cross-validation" if report.folds else "external cohort"
    )


def _figures(report: Report) -> dict[str, Figure | None]:
    figures = {
        "AUROC": report.auroc,
        "sensitivity": report.sensitivity,
        "specificity": report.specificity,
    }
    figures |= {"accuracy": report.accuracy, "PPV": report.ppv, "NPV": report.npv}
    if report.pr_auc:
        figures["PR-AUC"] = report.pr_auc
    if stated := report.at_prevalence:
        figures |= {
            f"PPV at {stated.prevalence:g}": stated.ppv,
            f"NPV at {stated.prevalence:g}": stated.npv,
        }
    if report.baseline:
        figures["kNN's AUROC"] = report.baseline.auroc
    return {**figures}


def _remarks(report: Report) -> Iterator[tuple[str, str]]:
    yield "unclassified", f"{report.unclassified_rate:.1%}"
    if report.positive_class is not None:
        cases = tallies(report.confusion)[report.positive_class]
        yield (
            "cases",
            f"{cases.right} found, {cases.wrong} missed, {cases.unclassified} unclassified",
        )
    if own := report.at_threshold:
        rates = f"sensitivity {with_interval(own.sensitivity)}, specificity {with_interval(own.specificity)}"
        yield (
            "at threshold",
            f"{rates}; for the figures above, each fold chose its own threshold",
        )
    if sets := report.prediction_sets:
        yield (
            "sets",
            f"coverage {with_interval(sets.coverage)}, mean size {sets.mean_size:.2f}",
        )
    if patients := report.patients:
        yield (
            "per patient",
            f"AUROC {with_interval(patients.auroc)}, from {patients.n} patients",
        )
    if repeats := report.repeats:
        auroc = repeats.auroc
        yield (
            f"{repeats.count} repeats",
            f"AUROC {auroc.mean:.3f}, from {auroc.lowest:.3f} to {auroc.highest:.3f}",
        )
    if covariates := report.covariates:
        alone, added = (
            with_interval(covariates.alone.auroc),
            with_interval(covariates.added_auroc),
        )
        yield "covariates", f"alone AUROC {alone}; the samples add {added}"
    if report.guarantee:
        yield "guarantee", report.guarantee.statement


def print_headline(report: Report) -> None:
    """Print a report's main figures."""
    about = (
        "mean over classes"
        if report.positive_class is None
        else f"positive: {printable(report.positive_class)}"
    )
    print(f"{report.model}: {report.n} objects, {_source(report)}, {about}")
    for name, text in (
        *((name, with_interval(each)) for name, each in _figures(report).items()),
        *_remarks(report),
    ):
        print(f"  {name:13} {text}")
    if report.sites:
        _print_parts("site", report.sites)
    if report.subgroups:
        _print_parts("subgroup", report.subgroups)


def _difference_rows(pair: PairedDifferences) -> list[list[str]]:
    differences = {
        "AUROC": pair.auroc,
        "sensitivity": pair.sensitivity,
        "specificity": pair.specificity,
    }
    return [
        [
            f"{pair.model} less {pair.against}",
            name,
            with_interval(each),
            "n/a" if each.p_value is None else f"{each.p_value:.2g}",
        ]
        for name, each in (
            differences | {"accuracy": pair.accuracy, "Brier score": pair.brier}
        ).items()
        if each is not None
    ]


def print_comparison(comparison: Comparison) -> None:
    """Print each version's figures, and then their differences."""
    _print_parts("model", {str(report.model): report for report in comparison.models})
    print()
    rows = [row for pair in comparison.differences for row in _difference_rows(pair)]
    print_table(["pair", "figure", "difference", "p"], rows)
