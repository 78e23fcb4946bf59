"""The train command."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from protolvq.dataset.keys import check_given_once
from protolvq.dataset.options import UnevenTimes, ZeroAllele
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.inputs import METRIC_NAMES
from protolvq.prototypes.table import ALGORITHMS

from protolvq_service.cli import options
from protolvq_service.cli.figures import print_headline
from protolvq_service.cli.output import (
    check_writable,
    emit,
    print_dry_run,
    print_json,
    print_reading,
    progress_bar,
    warn,
)
from protolvq_service.cli.questions import asking_for, column_entries
from protolvq_service.client import Client
from protolvq_service.schemas.replies import DryRun, Job


def _params(pairs: list[str]) -> dict[str, Any]:
    """Read NAME=VALUE pairs. A value is JSON if it can be, and else text."""
    params: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InvalidInputError(
                f"--param {quoted(pair)} needs the form NAME=VALUE, such as sigma=0.1."
            )
        check_given_once([*params, name], "--param")
        try:
            params[name] = json.loads(text)
        except ValueError:
            params[name] = text
    return params


def follow(client: Client, job: Job | str) -> Job:
    """Wait for a job's end, with a progress bar on a terminal."""
    with progress_bar() as show:

        def show_job(current: Job) -> None:
            show(current.progress.fraction, current.progress.stage)

        return client.wait(job, on_progress=show_job)


def train(
    data: options.DataFile,
    labels: options.LabelsFile = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    weight_column: options.WeightColumn = None,
    in_order: options.InOrder = False,
    id_column: options.IdColumn = None,
    value_column: options.ValueColumn = None,
    sample_pattern: options.SamplePattern = None,
    sample: options.Sample = None,
    date_order: options.DateOrder = None,
    votes: options.Votes = None,
    skip_unlabelled: options.SkipUnlabelled = False,
    ids: options.IdsFile = None,
    kind: options.Kind = None,
    dictionary: Annotated[
        Path | None,
        options.input_file("What the columns mean: a CSV or JSON file, or REDCap's."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(help="NAME:FIELD=VALUE, such as nyha:missing=9. Repeatable."),
    ] = None,
    write_dictionary: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, help="With --dry-run, save the dictionary for editing."
        ),
    ] = None,
    covariates: options.CovariatesFile = None,
    covariate: options.Covariate = None,
    name: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    redefine: options.Redefine = False,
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
    card: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, help="Train a card, and write its page for printing."
        ),
    ] = None,
    positive_class: Annotated[
        str | None, typer.Option(help="Of two classes, the one to detect.")
    ] = None,
    time_column: options.TimeColumn = None,
    horizon: Annotated[
        float | None,
        typer.Option(
            help="The time, in that column's unit, by which to give the risk."
        ),
    ] = None,
    censored_class: Annotated[
        list[str] | None,
        typer.Option(help="Beside a competing event, the label for none. Repeatable."),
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
    require: Annotated[
        list[str] | None,
        typer.Option(help="A marker that a card or a panel must hold. Repeatable."),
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
    uneven_times: Annotated[
        UnevenTimes | None,
        typer.Option(
            help="Of series, what to do with times that are not evenly spaced."
        ),
    ] = None,
    zero_allele: Annotated[
        ZeroAllele | None,
        typer.Option(help="Of allele profiles, what 0 stands for."),
    ] = None,
    intended_use: Annotated[
        str | None, typer.Option(help="Free text that the model and its report show.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what would be read.")
    ] = False,
    calibrate: Annotated[bool, typer.Option(help="Fit probabilities.")] = True,
    min_sensitivity: options.MinSensitivity = None,
    min_specificity: options.MinSpecificity = None,
    threshold: options.Threshold = None,
    confidence: options.Confidence = None,
    coverage: options.Coverage = None,
    unclassified_below: options.UnclassifiedBelow = None,
    prevalence: options.Prevalence = None,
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
    as_json: options.Json = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Train and validate a model.

    --kind says what DATA holds. Without it, DATA is a matrix if --labels is given, and
    otherwise vectors with a column of labels. With --output or --report no service is
    needed.
    """
    kind = options.chosen_kind(kind)
    if kind is None:
        kind = "vectors" if labels is None else "dissimilarities"
    if write_dictionary and not dry_run:
        raise InvalidInputError("--write-dictionary needs --dry-run.")
    if card:
        _check_card(algorithm, wait=wait or bool(output or report))
        algorithm = "card"
    check_writable(output, report, card)
    entries = [*filter(None, [dictionary]), *column_entries(column or ())]
    params = _params(param or [])
    point = options.operating_point(
        min_sensitivity, min_specificity, threshold, confidence
    )
    fields = options.given(
        **{kind: data},
        name=name,
        labels=labels,
        label_column=options.label_column(label_column),
        weight_column=weight_column,
        in_order=in_order or None,
        mz_range=None if mz_range is None else list(mz_range),
        group_column=group_column,
        id_column=id_column,
        value_column=value_column,
        sample_pattern=sample_pattern,
        date_order=date_order,
        votes=votes,
        unlabelled="skip" if skip_unlabelled else None,
        dictionary=entries or None,
        uneven_times=uneven_times,
        zero_allele=zero_allele,
        ids=options.object_ids(ids, sample),
        covariates=covariates,
        covariate_columns=covariate or None,
        positive_class=positive_class,
        time_column=time_column,
        horizon=horizon,
        censored_class=censored_class or None,
        algorithm=algorithm,
        params=params,
        feature_names=feature or None,
        required_features=require or None,
        metric=metric,
        standardize=standardize,
        impute=impute,
        categorical=categorical or None,
        missing_values=missing_value or None,
        intended_use=intended_use,
        calibrate=calibrate,
        operating_point=point,
        coverage=coverage,
        unclassified_below=unclassified_below,
        prevalence=prevalence,
        validation=options.given(folds=folds, repeats=repeats),
        site_column=site_column,
        keep_ids=keep_ids or None,
        seed=seed,
    )
    if output or report:
        # Imported here, since a client of a service draws no pages.
        from protolvq_service.cli.offline import dry_run_here, train_here

        if dry_run:
            found = dry_run_here(fields)
            _show_dry_run(found, write_dictionary, as_json=as_json)
        else:
            train_here(fields, output, report, card, as_json=as_json)
        return
    if redefine:
        fields["redefine"] = True
    with Client(url, api_key) as client:
        if dry_run:
            found = asking_for(fields, lambda given: client.dry_run(**given))
            _show_dry_run(found, write_dictionary, as_json=as_json)
        else:
            _train_on_service(client, fields, card, wait=wait, as_json=as_json)


def _check_card(algorithm: str | None, *, wait: bool) -> None:
    """Refuse the options under which --card would have nothing to write."""
    if algorithm not in (None, "card"):
        raise InvalidInputError(
            f"--card needs the algorithm card, and --algorithm is {quoted(algorithm)}. "
            "Leave one of them out."
        )
    if not wait:
        raise InvalidInputError(
            "--card needs the finished model. Leave out --no-wait, or train with "
            "--algorithm card and run `protolvq models card` later."
        )


def _show_dry_run(found: DryRun, file: Path | None, *, as_json: bool) -> None:
    """Say what would be read, and save the dictionary if a `file` is named."""
    print_dry_run(found, as_json=as_json)
    if file is not None:
        # Imported here, since most commands need no reader of tables.
        from protolvq.io.dictionaries import dictionary_as_csv

        emit(dictionary_as_csv(found.dictionary), file)


def _train_on_service(
    client: Client,
    fields: dict[str, Any],
    card: Path | None,
    *,
    wait: bool,
    as_json: bool,
) -> None:
    """Submit a job, and print its model's figures, or its id if it has no model yet."""
    job = asking_for(fields, lambda given: client.submit(**given))
    print_reading(job.reading, sys.stderr)
    early_warnings = job.warnings
    warn(early_warnings)
    if wait:
        job = follow(client, job)
        warn(warning for warning in job.warnings if warning not in early_warnings)
    if card and job.model:
        emit(client.card(job.model), card)

    if as_json:
        print_json(job)
        return
    if job.model is None:
        print(job.id)
        return
    if client.model(job.model).auroc is None:
        print(f"{job.model}: not validated")
    else:
        print_headline(client.report(job.model))
    print(f"Report: {client.report_url(job.model)}")
    if card:
        print(f"Card: {card}")
