"""jobs and models: list them, or act on one."""

import json
import sys
import tempfile
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import protolvq
import typer
from protolvq.errors import InvalidInputError
from protolvq.io.csv_text import Cell, as_csv

from protolvq_service.cli import options
from protolvq_service.cli.output import (
    check_writable,
    emit,
    emit_bytes,
    print_card,
    print_dictionary,
    print_json,
    print_json_list,
    print_table,
    warn,
)
from protolvq_service.cli.training import follow
from protolvq_service.schemas.replies import ModelDictionary, Prototype, Prototypes

jobs = typer.Typer(invoke_without_command=True)
models = typer.Typer(invoke_without_command=True)
Limit = Annotated[int, typer.Option(min=1, help="How many to list, newest first.")]


@jobs.callback()
def list_jobs(
    context: typer.Context,
    status: Annotated[
        str | None, typer.Option(help="Only jobs with this status.")
    ] = None,
    limit: Limit = 50,
    as_json: options.Json = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """List jobs, or show, wait for or cancel one."""
    if context.invoked_subcommand is not None:
        return
    client = options.connect(context, url, api_key)
    listed = list(islice(client.jobs(status), limit))
    if as_json:
        print_json_list(listed)
        return
    rows = []
    for job in listed:
        progress = f"{job.progress.fraction:.0%}"
        rows.append([job.id, job.name, job.status, progress, job.error or job.model])
    print_table(["id", "name", "status", "progress", "result"], rows)


@jobs.command("show")
def show_job(
    context: typer.Context,
    job_id: str,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Print a job as JSON."""
    client = options.connect(context, url, api_key)
    print_json(client.job(job_id))


@jobs.command()
def wait(
    context: typer.Context,
    job_id: str,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Wait for a job, and print its model."""
    client = options.connect(context, url, api_key)
    print(follow(client, job_id).model)


@jobs.command()
def cancel(
    context: typer.Context,
    job_id: str,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Cancel a queued or running job."""
    client = options.connect(context, url, api_key)
    print(client.cancel(job_id).status)


@jobs.command()
def result(
    context: typer.Context,
    job_id: str,
    form: options.Format = None,
    output: options.Output = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Wait for a batch, and give its answers as CSV or JSON."""
    is_json = options.output_format(form, output) == "json"
    chosen: Literal["csv", "json"] = "json" if is_json else "csv"
    check_writable(output)
    client = options.connect(context, url, api_key)
    job = follow(client, job_id)
    warn(job.warnings)
    if output is None:
        client.save_result(job, sys.stdout.buffer, format=chosen)
        return
    # A result that breaks off must not pass for a whole one.
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        download = Path(folder, "result")
        download.touch(0o600)
        with download.open("wb") as file:
            client.save_result(job, file, format=chosen)
        download.replace(output)


@models.callback()
def list_models(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Option(help="Only this model's versions.")
    ] = None,
    limit: Limit = 50,
    as_json: options.Json = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """List model versions, or act on one."""
    if context.invoked_subcommand is not None:
        return
    client = options.connect(context, url, api_key)
    listed = list(islice(client.models(name), limit))
    if as_json:
        print_json_list(listed)
        return
    rows: list[list[Cell]] = [
        [
            info.model,
            ", ".join(info.aliases),
            info.algorithm,
            info.n_objects,
            info.n_prototypes,
            info.auroc.value if info.auroc else None,
        ]
        for info in listed
    ]
    header = ["model", "aliases", "algorithm", "objects", "prototypes", "AUROC"]
    print_table(header, rows)


@models.command("show")
def show_model(
    context: typer.Context,
    ref: options.Ref,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Print a model's description as JSON."""
    client = options.connect(context, url, api_key)
    print_json(client.model(ref))


def _value_cells(prototype: Prototype) -> list[Cell]:
    """Give a prototype's features as a cell each, or its object as one cell."""
    if prototype.object is None:
        return list(prototype.vector or ())
    if isinstance(prototype.object, str):
        return [prototype.object]
    return [json.dumps(prototype.object)]


def _prototypes_as_csv(listed: Prototypes) -> str:
    """Write each prototype's fuzzy label, and its values where the model holds them."""
    first = listed.prototypes[0]
    shares = [f"share_{name}" for name in first.fuzzy_label]
    header = ["id", "label", "undecided", *shares, "model"]
    if first.object is not None:
        header.append("object")
    elif first.vector:
        header += listed.feature_names or []

    rows: list[list[Cell]] = [
        [
            prototype.id,
            prototype.label,
            prototype.undecided,
            *prototype.fuzzy_label.values(),
            listed.model,
            *_value_cells(prototype),
        ]
        for prototype in listed.prototypes
    ]
    return as_csv(header, rows)


@models.command()
def prototypes(
    context: typer.Context,
    ref: options.RefOrFile,
    as_json: options.Json = False,
    form: options.Format = None,
    output: options.Output = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """List what a new object must be measured against, or a card's points."""
    shown = options.output_format("json" if as_json else form, output)
    is_file = options.names_a_file(ref)
    if is_file:
        model = protolvq.load(ref)
        listed = Prototypes.model_validate(model.prototypes())
    else:
        client = options.connect(context, url, api_key)
        listed = client.prototypes(ref)
    if shown == "table" and listed.card:
        kind = model.input if is_file else client.model(listed.model).input
        print(f"Model {listed.model}")
        print_card(listed.card, kind)
    elif shown == "table":
        print(f"Model {listed.model}")
        rows: list[list[Cell]] = [
            [prototype.id, prototype.label, prototype.fuzzy_label[prototype.label]]
            for prototype in listed.prototypes
        ]
        print_table(["id", "label", "share of its label"], rows)
    elif shown == "csv":
        emit(_prototypes_as_csv(listed), output)
    else:
        emit(listed.model_dump_json(indent=2, exclude_unset=True) + "\n", output)


@models.command()
def dictionary(
    context: typer.Context,
    ref: options.RefOrFile,
    as_json: options.Json = False,
    form: options.Format = None,
    output: options.Output = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """List the columns that a model uses, and how it reads them."""
    shown = options.output_format("json" if as_json else form, output)
    if options.names_a_file(ref):
        listed = ModelDictionary.model_validate(protolvq.load(ref).dictionary())
    else:
        listed = options.connect(context, url, api_key).dictionary(ref)
    if shown == "table":
        print(f"Model {listed.model}")
        print_dictionary(listed.dictionary)
    elif shown == "csv":
        # Imported here, since most commands need no reader of tables.
        from protolvq.io.dictionaries import dictionary_as_csv

        emit(dictionary_as_csv(listed.dictionary), output)
    else:
        emit(listed.model_dump_json(indent=2) + "\n", output)


@models.command()
def card(
    context: typer.Context,
    ref: options.RefOrFile,
    output: options.Output = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Give a card as a page, which prints on one sheet."""
    if options.names_a_file(ref):
        # Imported here, since a client of a service draws no pages.
        from protolvq_service.cli.offline import card_page

        emit(card_page(protolvq.load(ref)), output)
    else:
        emit(options.connect(context, url, api_key).card(ref), output)


@models.command()
def calculator(
    context: typer.Context,
    ref: options.RefOrFile,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", dir_okay=False, help="The .xlsx file to write."),
    ],
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Write a workbook whose formulas give the answer of a card or a panel."""
    if options.names_a_file(ref):
        # Imported here, since a client of a service writes no workbooks.
        from protolvq_service.pages.calculator import calculator as workbook_of

        content = workbook_of(protolvq.load(ref).target)
    else:
        content = options.connect(context, url, api_key).calculator(ref)
    emit_bytes(content, output)


@models.command()
def alias(
    context: typer.Context,
    ref: options.Ref,
    alias: str,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Point an alias, such as production, at a version. A bare name is its latest."""
    client = options.connect(context, url, api_key)
    # A bare name may mean the version that the alias points to already.
    is_bare = ":" not in ref and "@" not in ref
    info = client.model(f"{ref}@latest" if is_bare else ref)
    moved = client.set_alias(info.name, alias, info.version)
    print(f"{info.name}@{alias} is {moved.model}")


@models.command()
def delete(
    context: typer.Context,
    ref: options.Ref,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Delete a pinned version, such as name:3."""
    options.connect(context, url, api_key).delete(ref)


@models.command()
def export(
    context: typer.Context,
    ref: options.Ref,
    output: options.Output = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Print a whole model as JSON. It holds its prototypes' data."""
    client = options.connect(context, url, api_key)
    emit(json.dumps(client.export_model(ref)) + "\n", output)


@models.command("import")
def import_model(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    name: Annotated[
        str | None, typer.Option(help="Instead of the exported name.")
    ] = None,
    redefine: options.Redefine = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Add an exported model."""
    try:
        exported = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInputError(f"{file} is not an exported model ({error}).") from None
    client = options.connect(context, url, api_key)
    info = client.import_model(exported, name=name, redefine=redefine)
    print(info.model)
