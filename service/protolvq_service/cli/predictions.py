"""The predict command, against a service or an exported file."""

import json
from pathlib import Path
from typing import Annotated

import protolvq
import typer
from protolvq.answering.reply import Plain
from protolvq.dataset.follow_up import by_horizon
from protolvq.errors import InvalidInputError
from protolvq.io.csv_text import as_csv

from protolvq_service.cli import options
from protolvq_service.cli.output import emit, print_table, printable, warn
from protolvq_service.cli.questions import asking_for
from protolvq_service.client import Client
from protolvq_service.client.options import FhirSystems
from protolvq_service.schemas.csv_text import as_shown, prediction_rows

_NOT_LINKED = "Without --patient-system, a server links these answers to no patient."


def _show(reply: Plain, form: str, output: Path | None) -> None:
    """Write a reply as CSV or JSON, or print it as tables."""
    warn(reply["warnings"])
    if form == "csv":
        emit(as_csv(*prediction_rows(reply)), output)
    elif form == "json":
        emit(json.dumps(reply, indent=2, ensure_ascii=False) + "\n", output)
    else:
        _print_tables(reply)


def _print_tables(reply: Plain) -> None:
    heading = f"Model {reply['model']}"
    if reply.get("horizon") is not None:
        heading += f": the risk {by_horizon(reply['horizon'], reply['time_unit'])}"
    print(printable(heading))
    print_table(*prediction_rows(reply, in_full=False))
    for answer in reply["predictions"]:
        if answer["reason_detail"]:
            print(printable(f"{answer['id']}: {answer['reason_detail']}"))
    if "groups" in reply:
        fields = ("id", "n", "answer", "label", "confidence", "reason")
        header = ["group", "samples", "answer", "label", "confidence", "unclassified"]
        groups = map(as_shown, reply["groups"])
        print_table(header, [[group[name] for name in fields] for group in groups])


def _explain_field(explain: bool, entries: str | None) -> bool | int | str:
    """Give the field `explain`, from the flags. --entries implies --explain."""
    if not entries:
        return explain
    return int(entries) if entries.isdecimal() else entries


def predict(
    model: options.RefOrFile,
    data: options.DataFile,
    kind: options.Kind = None,
    covariates: options.CovariatesFile = None,
    labels: Annotated[
        Path | None,
        options.input_file(
            "A table of ids and further columns, such as --group-column."
        ),
    ] = None,
    ids: options.IdsFile = None,
    in_order: options.InOrder = False,
    id_column: options.IdColumn = None,
    row_numbers: Annotated[
        bool | None,
        typer.Option(help="Whether the ids only number the rows, for the log."),
    ] = None,
    value_column: options.ValueColumn = None,
    sample_pattern: options.SamplePattern = None,
    sample: options.Sample = None,
    date_order: options.DateOrder = None,
    group_column: options.GroupColumn = None,
    total_column: options.TotalColumn = None,
    partial: Annotated[
        bool,
        typer.Option(
            "--partial", help="Allow empty cells, and say what to measure next."
        ),
    ] = False,
    unavailable: Annotated[
        list[str] | None,
        typer.Option(help="A prototype that cannot be measured. Repeatable."),
    ] = None,
    unclassified_below: options.UnclassifiedBelow = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add explanations; implies JSON.")
    ] = False,
    entries: Annotated[
        str | None,
        typer.Option(
            help="How many entries an explanation lists, or all.  [default: 10]"
        ),
    ] = None,
    fhir: Annotated[
        bool, typer.Option("--fhir", help="Print a FHIR R4 transaction.")
    ] = False,
    patient_system: Annotated[
        str | None,
        typer.Option(help="The URI of the patients' ids in FHIR; implies --fhir."),
    ] = None,
    specimen_system: Annotated[
        str | None,
        typer.Option(help="The same for the samples' ids, with --group-column."),
    ] = None,
    wait: Annotated[
        bool,
        typer.Option(help="With --no-wait, submit a batch and print its job's id."),
    ] = True,
    form: options.Format = None,
    output: options.Output = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Score new objects.

    DATA holds what the model was trained on, unless --kind says otherwise.

    A MODEL that contains a slash, or is a .json file, is an export and needs no
    service.
    """
    if patient_system is not None or specimen_system is not None:
        fhir = True
    if fhir and form not in (None, "json"):
        raise InvalidInputError("--fhir gives JSON. Leave out --format.")
    explained = _explain_field(explain, entries)
    if explained and form is None:
        form = "json"
    shown = options.output_format(form, output)
    if explained and shown != "json":
        raise InvalidInputError("--explain needs --format json.")
    if not wait and (output or fhir or options.names_a_file(model)):
        raise InvalidInputError(
            "--no-wait needs a service, and takes neither --output nor --fhir. "
            "See `protolvq jobs result`."
        )
    kind = options.chosen_kind(kind)
    fields = options.given(
        covariates=covariates,
        labels=labels,
        ids=options.object_ids(ids, sample),
        id_column=id_column,
        row_numbers=row_numbers,
        in_order=in_order or None,
        unclassified_below=unclassified_below,
        explain=explained,
        value_column=value_column,
        sample_pattern=sample_pattern,
        date_order=date_order,
        group_column=group_column,
        total_column=total_column,
        partial=partial or None,
        unavailable=unavailable or None,
    )
    if options.names_a_file(model):
        if fhir:
            raise InvalidInputError("--fhir needs a service.")
        loaded = protolvq.load(model)
        fields[kind or loaded.input] = data
        answers = asking_for(fields, lambda given: loaded.predict(**given))
        _show(answers, shown, output)
        return
    with Client(url, api_key) as client:
        fields[kind or client.model(model).input] = data
        if not wait:
            job = asking_for(fields, lambda given: client.submit_batch(model, **given))
            print(job.id)
        elif fhir:
            systems = FhirSystems(
                patient_system=patient_system, specimen_system=specimen_system
            )
            bundle = client.predict_fhir(model, fhir=systems, **fields)
            if patient_system is None:
                warn([_NOT_LINKED])
            emit(json.dumps(bundle, indent=2) + "\n", output)
        else:
            reply = asking_for(fields, lambda given: client.predict(model, **given))
            _show(reply.model_dump(exclude_unset=True), shown, output)
