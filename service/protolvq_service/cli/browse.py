"""jobs and models: list them, or act on one."""

import json
import sys
import tempfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import protolvq
import typer
from protolvq.errors import InvalidInputError
from pydantic import BaseModel

from protolvq_service.cli import options as o
from protolvq_service.cli.output import emit, print_table, warn
from protolvq_service.cli.training import follow
from protolvq_service.schemas.csv_text import Cell, as_csv
from protolvq_service.schemas.replies import Prototype, Prototypes

jobs = typer.Typer(invoke_without_command=True)
models = typer.Typer(invoke_without_command=True)
Limit = Annotated[int, typer.Option(min=1, help="How many to list, newest first.")]


def _print_json(items: Iterable[BaseModel]) -> None:
    print(json.dumps([item.model_dump(mode="json") for item in items], indent=2))


@jobs.callback()
def list_jobs(
    context: typer.Context,
    status: Annotated[
        str | None, typer.Option(help="Only jobs with this status.")
    ] = None,
    limit: Limit = 50,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """List jobs, or show, wait for or cancel one."""
    if context.invoked_subcommand is not None:
        return
    found = list(islice(o.connect(context, url, api_key).jobs(status), limit))
    if as_json:
        _print_json(found)
    else:
        rows = [
            [
                job.id,
                job.name,
                job.status,
                f"{job.progress.fraction:.0%}",
                job.error or job.model,
            ]
            for job in found
        ]
        print_table(["id", "name", "status", "progress", "result"], rows)


@jobs.command("show")
def show_job(
    context: typer.Context, job_id: str, url: o.Url = None, api_key: o.ApiKey = None
) -> None:
    """Print a job as JSON."""
    print(o.connect(context, url, api_key).job(job_id).model_dump_json(indent=2))


@jobs.command()
def wait(
    context: typer.Context, job_id: str, url: o.Url = None, api_key: o.ApiKey = None
) -> None:
    """Wait for a job, and print its model."""
    print(follow(o.connect(context, url, api_key), job_id).model)


@jobs.command()
def cancel(
    context: typer.Context, job_id: str, url: o.Url = None, api_key: o.ApiKey = None
) -> None:
    """Cancel a queued or running job."""
    print(o.connect(context, url, api_key).cancel(job_id).status)


@jobs.command()
def result(
    context: typer.Context,
    job_id: str,
    form: o.Format = None,
    output: o.Output = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Wait for a batch, and give its answers as CSV or JSON."""
    client = o.connect(context, url, api_key)
    warn((job := follow(client, job_id)).warnings)
    chosen: Literal["csv", "json"] = (
        "json" if o.output_format(form, output) == "json" else "csv"
    )
    if output is None:
        client.save_result(job, sys.stdout.buffer, format=chosen)
        return
    # A result that breaks off must not pass for a whole one.
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        (whole := Path(folder, "result")).touch(0o600)
        with whole.open("wb") as file:
            client.save_result(job, file, format=chosen)
        whole.replace(output)


@models.callback()
def list_models(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Option(help="Only this model's versions.")
    ] = None,
    limit: Limit = 50,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """List model versions, or act on one."""
    if context.invoked_subcommand is not None:
        return
    found = list(islice(o.connect(context, url, api_key).models(name), limit))
    if as_json:
        _print_json(found)
    else:
        print_table(
            ["model", "aliases", "algorithm", "objects", "prototypes", "AUROC"],
            [
                [
                    each.model,
                    ", ".join(each.aliases),
                    each.algorithm,
                    each.n_objects,
                    each.n_prototypes,
                    each.auroc.value if each.auroc else None,
                ]
                for each in found
            ],
        )


@models.command("show")
def show_model(
    context: typer.Context, ref: o.Ref, url: o.Url = None, api_key: o.ApiKey = None
) -> None:
    """Print a model's description as JSON."""
    print(o.connect(context, url, api_key).model(ref).model_dump_json(indent=2))


def _own_cells(prototype: Prototype) -> list[Cell]:
    if prototype.object is None:
        return [*(prototype.vector or ())]
    return [
        prototype.object
        if isinstance(prototype.object, str)
        else json.dumps(prototype.object)
    ]


def _prototype_rows(listed: Prototypes) -> tuple[list[str], list[list[Cell]]]:
    """Each prototype's fuzzy label, and its features or sequence where the model holds them."""
    first = listed.prototypes[0]
    own = (
        ["object"]
        if first.object is not None
        else (listed.feature_names or [])
        if first.vector
        else []
    )
    rows: list[list[Cell]] = [
        [
            each.id,
            each.label,
            each.undecided,
            *each.fuzzy_label.values(),
            listed.model,
            *_own_cells(each),
        ]
        for each in listed.prototypes
    ]
    return [
        "id",
        "label",
        "undecided",
        *(f"share_{name}" for name in first.fuzzy_label),
        "model",
        *own,
    ], rows


@models.command()
def prototypes(
    context: typer.Context,
    ref: o.RefOrFile,
    as_json: o.Json = False,
    form: o.Format = None,
    output: o.Output = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """List what a new object must be measured against."""
    shown = o.output_format("json" if as_json else form, output)
    if o.names_a_file(ref):
        listed = Prototypes.model_validate(protolvq.load(ref).prototypes())
    else:
        listed = o.connect(context, url, api_key).prototypes(ref)
    if shown == "table":
        print(f"Model {listed.model}")
        rows: list[list[Cell]] = [
            [each.id, each.label, each.fuzzy_label[each.label]]
            for each in listed.prototypes
        ]
        print_table(["id", "label", "share of its label"], rows)
    elif shown == "csv":
        emit(as_csv(*_prototype_rows(listed)), output)
    else:
        emit(listed.model_dump_json(indent=2, exclude_unset=True) + "\n", output)


@models.command()
def alias(
    context: typer.Context,
    ref: o.Ref,
    alias: str,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Point an alias, such as production, at a version. A bare name is its latest."""
    client = o.connect(context, url, api_key)
    # A bare name may mean the version that the alias points to already.
    info = client.model(ref if ":" in ref or "@" in ref else f"{ref}@latest")
    print(
        f"{info.name}@{alias} is {client.set_alias(info.name, alias, info.version).model}"
    )


@models.command()
def delete(
    context: typer.Context, ref: o.Ref, url: o.Url = None, api_key: o.ApiKey = None
) -> None:
    """Delete a pinned version, such as name:3."""
    o.connect(context, url, api_key).delete(ref)


@models.command()
def export(
    context: typer.Context,
    ref: o.Ref,
    output: o.Output = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Print a whole model as JSON. It holds its prototypes' data."""
    emit(json.dumps(o.connect(context, url, api_key).export_model(ref)) + "\n", output)


@models.command("import")
def import_model(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    name: Annotated[
        str | None, typer.Option(help="Instead of the exported name.")
    ] = None,
    redefine: o.Redefine = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Add an exported model."""
    try:
        exported = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInputError(f"{file} is not an exported model ({error}).") from None
    print(
        o.connect(context, url, api_key)
        .import_model(exported, name=name, redefine=redefine)
        .model
    )
