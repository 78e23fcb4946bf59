"""The train command."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.inputs import METRIC_NAMES
from protolvq.prototypes.table import ALGORITHMS

from protolvq_service.cli import options as o
from protolvq_service.cli.figures import print_headline
from protolvq_service.cli.output import print_dry_run, print_reading, progress_bar, warn
from protolvq_service.client import Client
from protolvq_service.schemas.replies import Job


def _params(pairs: list[str]) -> dict[str, Any]:
    params = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InvalidInputError(
                f"--param {quoted(pair)} needs the form NAME=VALUE, such as sigma=0.1."
            )
        try:
            params[name] = json.loads(text)
        except ValueError:
            params[name] = text
    return params


def follow(client: Client, job: Job | str) -> Job:
    """Waits, with a progress bar on a terminal."""
    with progress_bar() as show:
        return client.wait(
            job, on_progress=lambda now: show(now.progress.fraction, now.progress.stage)
        )


def train(
    data: o.DataFile,
    labels: o.LabelsFile = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    weight_column: o.WeightColumn = None,
    in_order: o.InOrder = False,
    id_column: o.IdColumn = None,
    value_column: o.ValueColumn = None,
    ids: o.IdsFile = None,
    kind: o.Kind = None,
    covariates: o.CovariatesFile = None,
    covariate: o.Covariate = None,
    name: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    redefine: o.Redefine = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            dir_okay=False,
            help="Train here, with no service, and write the model to this file.",
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False,
            help="Train here, with no service, and write the report's page.",
        ),
    ] = None,
    positive_class: Annotated[
        str | None, typer.Option(help="Of two classes, the one to detect.")
    ] = None,
    algorithm: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(ALGORITHMS)}.")
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(help="NAME=VALUE, such as prototypes_per_class=3. Repeatable."),
    ] = None,
    feature: Annotated[
        list[str] | None, typer.Option(help="Use only this column. Repeatable.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(METRIC_NAMES)}.")
    ] = None,
    standardize: Annotated[
        bool | None, typer.Option(help="Scale each feature.")
    ] = None,
    impute: Annotated[
        str | None, typer.Option(help="median fills missing features.")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        typer.Option(help="A column of records whose numbers are codes. Repeatable."),
    ] = None,
    missing_value: Annotated[
        list[str] | None,
        typer.Option(
            "--missing-value",
            "--missing-values",
            help="A code for a missing cell, such as -999. Repeatable.",
        ),
    ] = None,
    mz_range: Annotated[
        tuple[float, float] | None,
        typer.Option(help="Of spectra, the lowest and highest m/z."),
    ] = None,
    intended_use: Annotated[
        str | None, typer.Option(help="Free text that the model and its report show.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what would be read.")
    ] = False,
    calibrate: Annotated[bool, typer.Option(help="Fit probabilities.")] = True,
    min_sensitivity: o.MinSensitivity = None,
    min_specificity: o.MinSpecificity = None,
    threshold: o.Threshold = None,
    confidence: o.Confidence = None,
    coverage: o.Coverage = None,
    unclassified_below: o.UnclassifiedBelow = None,
    prevalence: o.Prevalence = None,
    folds: Annotated[
        int | None, typer.Option(help="Validation folds; 0 skips it.  [default: 5]")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(help="Repeat the folds, to show the spread.")
    ] = None,
    site_column: Annotated[
        str | None,
        typer.Option(help="Validate by leaving out one of these sites at a time."),
    ] = None,
    keep_ids: Annotated[
        bool,
        typer.Option("--keep-ids", help="Keep ids with the out-of-fold predictions."),
    ] = False,
    seed: int = 0,
    wait: Annotated[
        bool, typer.Option(help="With --no-wait, print the job's id and return.")
    ] = True,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Train and validate a model.

    --kind says what DATA holds. Without it, DATA is a matrix if --labels is given, and otherwise vectors with a
    column of labels. With --output or --report no service is needed.
    """
    fields = o.given(
        **{
            o.chosen_kind(kind)
            or ("vectors" if labels is None else "dissimilarities"): data
        },
        name=name,
        labels=labels,
        label_column=o.label_column(label_column),
        weight_column=weight_column,
        in_order=in_order or None,
        mz_range=mz_range and list(mz_range),
        group_column=group_column,
        id_column=id_column,
        value_column=value_column,
        ids=ids,
        covariates=covariates,
        covariate_columns=covariate or None,
        positive_class=positive_class,
        algorithm=algorithm,
        params=_params(param or []),
        feature_names=feature or None,
        metric=metric,
        standardize=standardize,
        impute=impute,
        categorical=categorical or None,
        missing_values=missing_value or None,
        intended_use=intended_use,
        calibrate=calibrate,
        operating_point=o.operating_point(
            min_sensitivity, min_specificity, threshold, confidence
        ),
        coverage=coverage,
        unclassified_below=unclassified_below,
        prevalence=prevalence,
        validation=o.given(folds=folds, repeats=repeats),
        site_column=site_column,
        keep_ids=keep_ids or None,
        seed=seed,
    )
    if output or report:
        # Imported here, since a client of a service draws no pages.
        from protolvq_service.cli.offline import train_here

        train_here(fields, output, report, dry_run=dry_run, as_json=as_json)
        return
    fields |= o.given(redefine=redefine or None)
    with Client(url, api_key) as client:
        if dry_run:
            print_dry_run(client.dry_run(**fields), as_json=as_json)
            return
        job = client.submit(**fields)
        print_reading(job.reading, sys.stderr)
        warn(early := job.warnings)
        job = follow(client, job) if wait else job
        warn(each for each in job.warnings if each not in early)
        if as_json or job.model is None:
            print(job.model_dump_json(indent=2) if as_json else job.id)
            return
        if client.model(job.model).auroc is None:
            print(f"{job.model}: not validated")
        else:
            print_headline(client.report(job.model))
        print(f"Report: {client.report_url(job.model)}")
