"""train, predict and evaluate: clients of a running service."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from protolvq.errors import InvalidInputError, quoted
from rich.console import Console
from rich.progress import Progress

from protolvq_service.cli import options as o
from protolvq_service.cli.output import as_csv, prediction_rows, print_headline, print_table, warn
from protolvq_service.client import Client
from protolvq_service.schemas.replies import Job


def _params(pairs: list[str]) -> dict[str, Any]:
    params = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InvalidInputError(f"--param {quoted(pair)} needs the form NAME=VALUE, such as sigma=0.1.")
        try:
            params[name] = json.loads(text)
        except ValueError:
            params[name] = text
    return params


def follow(client: Client, job: Job | str) -> Job:
    """Waits, with a progress bar on a terminal."""
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("queued", total=1)
        return client.wait(
            job,
            on_progress=lambda now: bar.update(task, completed=now.progress.fraction, description=now.progress.stage),
        )


def train(
    data: o.DataFile,
    labels: o.LabelsFile = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    id_column: o.IdColumn = None,
    ids: o.IdsFile = None,
    vectors: o.Vectors = None,
    name: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    positive_class: Annotated[str | None, typer.Option(help="Of two classes, the one to detect.")] = None,
    algorithm: Annotated[
        str | None, typer.Option(help="mroc-lvq, median-glvq, soft-median, snpc, fsnpc, fsnpc-r or auto.")
    ] = None,
    param: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE, such as prototypes_per_class=3. Repeatable.")
    ] = None,
    feature: Annotated[list[str] | None, typer.Option(help="Use only this column of vectors. Repeatable.")] = None,
    metric: Annotated[str | None, typer.Option(help="For median algorithms on vectors.")] = None,
    standardize: Annotated[bool | None, typer.Option(help="Scale each feature.")] = None,
    impute: Annotated[str | None, typer.Option(help="median fills missing features.")] = None,
    calibrate: Annotated[bool, typer.Option(help="Fit probabilities.")] = True,
    min_sensitivity: o.MinSensitivity = None,
    min_specificity: o.MinSpecificity = None,
    threshold: o.Threshold = None,
    unclassified_below: o.UnclassifiedBelow = None,
    prevalence: o.Prevalence = None,
    folds: Annotated[int | None, typer.Option(help="Validation folds; 0 skips it.  [default: 5]")] = None,
    seed: int = 0,
    wait: Annotated[bool, typer.Option(help="With --no-wait, print the job's id and return.")] = True,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Train and validate a model.

    With --labels, DATA is a matrix unless --vectors is given. Without, it is vectors with a column of labels.
    """
    kind = "vectors" if (labels is None if vectors is None else vectors) else "dissimilarities"
    fields = o.given(
        name=name,
        positive_class=positive_class,
        algorithm=algorithm,
        metric=metric,
        standardize=standardize,
        impute=impute,
    )
    fields |= o.given(labels=labels, ids=ids, label_column=label_column, group_column=group_column, id_column=id_column)
    fields |= o.given(calibrate=calibrate, unclassified_below=unclassified_below, prevalence=prevalence, seed=seed)
    fields |= o.given(params=_params(param or []), validation=o.given(folds=folds), **{kind: data})
    fields |= o.given(feature_names=feature or None)
    with Client(url, api_key) as client:
        job = client.submit(operating_point=o.operating_point(min_sensitivity, min_specificity, threshold), **fields)
        job = follow(client, job) if wait else job
        warn(job.warnings)
        if as_json or job.model is None:
            print(job.model_dump_json(indent=2) if as_json else job.id)
            return
        if client.model(job.model).auroc is None:
            print(f"{job.model}: not validated")
        else:
            print_headline(client.report(job.model))
        print(f"Report: {client.report_url(job.model)}")


def _new_data(client: Client, model: str, data: Path, vectors: bool | None) -> dict[str, Any]:
    if vectors is None:
        vectors = client.model(model).input == "vectors"
    return {"vectors" if vectors else "dissimilarities": data}


def predict(
    model: o.Ref,
    data: o.DataFile,
    vectors: o.Vectors = None,
    ids: o.IdsFile = None,
    id_column: o.IdColumn = None,
    unclassified_below: o.UnclassifiedBelow = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add explanations; implies JSON.")] = False,
    form: Annotated[
        Literal["table", "csv", "json"] | None,
        typer.Option("--format", help="By default, from --output's ending."),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", dir_okay=False, help="Write to this file.")] = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Score new objects. DATA holds what the model was trained on, unless a flag says otherwise."""
    form = form or (
        "json" if explain or (output and output.suffix.lower() == ".json") else "csv" if output else "table"
    )
    if (explain and form != "json") or (output and form == "table"):
        raise InvalidInputError("--explain needs --format json, and --output needs csv or json.")
    with Client(url, api_key) as client:
        fields = o.given(ids=ids, id_column=id_column, unclassified_below=unclassified_below, explain=explain)
        reply = client.predict(model, **_new_data(client, model, data, vectors), **fields)
    if form == "table":
        print(f"Model {reply.model}")
        print_table(*prediction_rows(reply, in_full=False))
        return
    text = (
        as_csv(*prediction_rows(reply, in_full=True))
        if form == "csv"
        else reply.model_dump_json(indent=2, exclude_unset=True) + "\n"
    )
    if output:
        output.write_text(text, encoding="utf-8")
    else:
        sys.stdout.write(text)


def evaluate(
    model: o.Ref,
    data: o.DataFile,
    labels: o.LabelsFile = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    subgroup_column: Annotated[str | None, typer.Option(help="Also report by this column, such as the site.")] = None,
    id_column: o.IdColumn = None,
    ids: o.IdsFile = None,
    vectors: o.Vectors = None,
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
        report = client.evaluate(model, **_new_data(client, model, data, vectors), **fields)
    warn(report.warnings)
    if as_json:
        print(report.model_dump_json(indent=2))
    else:
        print_headline(report)
