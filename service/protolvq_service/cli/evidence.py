"""Commands that measure a stored model, or change its cut."""

from typing import Annotated

import typer
from protolvq.evaluation.report_types import Figure, Report

from protolvq_service.cli import options as o
from protolvq_service.cli.output import print_table, printable, warn
from protolvq_service.client import Client


def _with_interval(figure: Figure) -> str:
    return "n/a" if figure.value is None else f"{figure.value:.3f} ({figure.low:.3f} to {figure.high:.3f})"


def print_headline(report: Report) -> None:
    source = f"{report.folds}-fold cross-validation" if report.folds else "external cohort"
    about = "mean over classes" if report.positive_class is None else f"positive: {printable(report.positive_class)}"
    print(f"{report.model}: {report.n} objects, {source}, {about}")
    figures = {"AUROC": report.auroc, "sensitivity": report.sensitivity, "specificity": report.specificity}
    figures |= {"accuracy": report.accuracy, "PPV": report.ppv, "NPV": report.npv}
    if stated := report.at_prevalence:
        figures |= {f"PPV at {stated.prevalence:g}": stated.ppv, f"NPV at {stated.prevalence:g}": stated.npv}
    if report.baseline:
        figures["kNN's AUROC"] = report.baseline.auroc
    for name, figure in figures.items():
        print(f"  {name:14}{_with_interval(figure)}")
    print(f"  {'unclassified':14}{report.unclassified_rate:.1%}")
    if report.subgroups:
        rows = [
            [name, str(part.n), *map(_with_interval, (part.auroc, part.sensitivity, part.specificity))]
            for name, part in report.subgroups.items()
        ]
        print_table(["subgroup", "n", "AUROC", "sensitivity", "specificity"], rows)


def evaluate(
    model: o.Ref,
    data: o.DataFile,
    labels: o.LabelsFile = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    subgroup_column: Annotated[str | None, typer.Option(help="Also report by this column, such as the site.")] = None,
    id_column: o.IdColumn = None,
    ids: o.IdsFile = None,
    kind: o.Kind = None,
    vectors: o.Vectors = None,
    covariates: o.CovariatesFile = None,
    prevalence: o.Prevalence = None,
    unclassified_below: o.UnclassifiedBelow = None,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Measure a stored model on another labelled cohort."""
    fields = o.given(
        labels=labels, label_column=label_column, group_column=group_column, subgroup_column=subgroup_column
    )
    fields |= o.given(id_column=id_column, ids=ids, prevalence=prevalence, unclassified_below=unclassified_below)
    with Client(url, api_key) as client:
        fields[o.chosen_kind(kind, vectors) or client.model(model).input] = data
        report = client.evaluate(model, **fields | o.given(covariates=covariates))
    warn(report.warnings)
    if as_json:
        print(report.model_dump_json(indent=2))
    else:
        print_headline(report)


def derive(
    context: typer.Context,
    ref: o.Ref,
    min_sensitivity: o.MinSensitivity = None,
    min_specificity: o.MinSpecificity = None,
    threshold: o.Threshold = None,
    unclassified_below: o.UnclassifiedBelow = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Make a new version with another cut, without retraining."""
    point = o.operating_point(min_sensitivity, min_specificity, threshold)
    print(
        o.connect(context, url, api_key)
        .derive(ref, **o.given(operating_point=point, unclassified_below=unclassified_below))
        .model
    )


def register(app: typer.Typer, models: typer.Typer) -> None:
    """Add these commands to the program, and to its `models` group."""
    app.command()(evaluate)
    models.command()(derive)
