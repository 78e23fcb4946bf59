"""jobs and models: list them, or act on one."""

import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from protolvq.errors import InvalidInputError
from pydantic import BaseModel

from protolvq_service.cli import options as o
from protolvq_service.cli.classify import follow
from protolvq_service.cli.output import print_table
from protolvq_service.client import Client

jobs = typer.Typer(invoke_without_command=True)
models = typer.Typer(invoke_without_command=True)
Limit = Annotated[int, typer.Option(min=1, help="How many to list, newest first.")]


def _client(context: typer.Context, url: str | None, api_key: str | None) -> Client:
    """--url and --api-key may stand before the subcommand or after it."""
    before = context.parent.params if context.parent else {}
    return context.with_resource(Client(before.get("url") or url, before.get("api_key") or api_key))


def _print_json(items: Iterable[BaseModel]) -> None:
    print(json.dumps([item.model_dump(mode="json") for item in items], indent=2))


@jobs.callback()
def list_jobs(
    context: typer.Context,
    status: Annotated[str | None, typer.Option(help="Only jobs with this status.")] = None,
    limit: Limit = 50,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """List training jobs, or show, wait for or cancel one."""
    if context.invoked_subcommand is not None:
        return
    found = list(islice(_client(context, url, api_key).jobs(status), limit))
    if as_json:
        _print_json(found)
    else:
        rows = [[job.id, job.name, job.status, f"{job.progress.fraction:.0%}", job.model or job.error] for job in found]
        print_table(["id", "name", "status", "progress", "result"], rows)


@jobs.command("show")
def show_job(context: typer.Context, job_id: str, url: o.Url = None, api_key: o.ApiKey = None) -> None:
    """Print a job as JSON."""
    print(_client(context, url, api_key).job(job_id).model_dump_json(indent=2))


@jobs.command()
def wait(context: typer.Context, job_id: str, url: o.Url = None, api_key: o.ApiKey = None) -> None:
    """Wait for a job, and print its model."""
    print(follow(_client(context, url, api_key), job_id).model)


@jobs.command()
def cancel(context: typer.Context, job_id: str, url: o.Url = None, api_key: o.ApiKey = None) -> None:
    """Cancel a queued or running job."""
    print(_client(context, url, api_key).cancel(job_id).status)


@models.callback()
def list_models(
    context: typer.Context,
    name: Annotated[str | None, typer.Option(help="Only this model's versions.")] = None,
    limit: Limit = 50,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """List model versions, or act on one."""
    if context.invoked_subcommand is not None:
        return
    found = list(islice(_client(context, url, api_key).models(name), limit))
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
def show_model(context: typer.Context, ref: o.Ref, url: o.Url = None, api_key: o.ApiKey = None) -> None:
    """Print a model's description as JSON."""
    print(_client(context, url, api_key).model(ref).model_dump_json(indent=2))


@models.command()
def prototypes(context: typer.Context, ref: o.Ref, url: o.Url = None, api_key: o.ApiKey = None) -> None:
    """List what a new object must be measured against."""
    listed = _client(context, url, api_key).prototypes(ref)
    print(f"Model {listed.model}")
    print_table(
        ["id", "label", "share of its label"],
        [[each.id, each.label, each.fuzzy_label[each.label]] for each in listed.prototypes],
    )


@models.command()
def alias(context: typer.Context, ref: o.Ref, alias: str, url: o.Url = None, api_key: o.ApiKey = None) -> None:
    """Point an alias, such as production, at a version."""
    client = _client(context, url, api_key)
    info = client.model(ref)
    print(f"{info.name}@{alias} is {client.set_alias(info.name, alias, info.version).model}")


@models.command()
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
        _client(context, url, api_key)
        .derive(ref, **o.given(operating_point=point, unclassified_below=unclassified_below))
        .model
    )


@models.command()
def delete(context: typer.Context, ref: o.Ref, url: o.Url = None, api_key: o.ApiKey = None) -> None:
    """Delete a pinned version, such as name:3."""
    _client(context, url, api_key).delete(ref)


@models.command()
def export(context: typer.Context, ref: o.Ref, url: o.Url = None, api_key: o.ApiKey = None) -> None:
    """Print a whole model as JSON. It holds its prototypes' data."""
    print(json.dumps(_client(context, url, api_key).export_model(ref)))


@models.command("import")
def import_model(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    name: Annotated[str | None, typer.Option(help="Instead of the exported name.")] = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Add an exported model."""
    try:
        exported = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInputError(f"{file} is not an exported model ({error}).") from None
    print(_client(context, url, api_key).import_model(exported, name=name).model)
