"""The predict command, against a service or an exported file."""

import json
from pathlib import Path
from typing import Annotated

import protolvq
import typer
from protolvq.answering.reply import Plain
from protolvq.errors import InvalidInputError

from protolvq_service.cli import options as o
from protolvq_service.cli.output import emit, print_table, printable, warn
from protolvq_service.client import Client
from protolvq_service.schemas.csv_text import as_csv, prediction_rows


def _show(reply: Plain, form: str, output: Path | None) -> None:
    warn(reply["warnings"])
    if form != "table":
        emit(
            as_csv(*prediction_rows(reply))
            if form == "csv"
            else json.dumps(reply, indent=2, ensure_ascii=False) + "\n",
            output,
        )
        return
    print(f"Model {reply['model']}")
    print_table(*prediction_rows(reply, in_full=False))
    for each in (each for each in reply["predictions"] if each["reason_detail"]):
        print(printable(f"{each['id']}: {each['reason_detail']}"))
    if "groups" in reply:
        rows = [
            [each[name] for name in ("id", "n", "label", "confidence", "reason")]
            for each in reply["groups"]
        ]
        print_table(["group", "samples", "label", "confidence", "unclassified"], rows)


def predict(
    model: o.RefOrFile,
    data: o.DataFile,
    kind: o.Kind = None,
    covariates: o.CovariatesFile = None,
    labels: Annotated[
        Path | None,
        o.input_file("A table of ids and further columns, such as --group-column."),
    ] = None,
    ids: o.IdsFile = None,
    in_order: o.InOrder = False,
    id_column: o.IdColumn = None,
    value_column: o.ValueColumn = None,
    group_column: o.GroupColumn = None,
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
    unclassified_below: o.UnclassifiedBelow = None,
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
        bool, typer.Option("--fhir", help="Print a FHIR R4 Bundle.")
    ] = False,
    wait: Annotated[
        bool,
        typer.Option(help="With --no-wait, submit a batch and print its job's id."),
    ] = True,
    form: o.Format = None,
    output: o.Output = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Score new objects. DATA holds what the model was trained on, unless --kind says otherwise.

    A MODEL that contains a slash, or is a .json file, is an export and needs no service.
    """
    explained = int(entries) if entries and entries.isdecimal() else entries or explain
    shown = o.output_format(form or ("json" if explained else None), output)
    if explained and shown != "json":
        raise InvalidInputError("--explain needs --format json.")
    if not wait and (output or fhir or o.names_a_file(model)):
        raise InvalidInputError(
            "--no-wait needs a service, and takes neither --output nor --fhir. See `protolvq jobs result`."
        )
    kind = o.chosen_kind(kind)
    fields = o.given(
        covariates=covariates,
        labels=labels,
        ids=ids,
        id_column=id_column,
        in_order=in_order or None,
    )
    fields |= o.given(
        unclassified_below=unclassified_below,
        explain=explained,
        value_column=value_column,
    )
    fields |= o.given(
        group_column=group_column,
        partial=partial or None,
        unavailable=unavailable or None,
    )
    if o.names_a_file(model):
        if fhir:
            raise InvalidInputError("--fhir needs a service.")
        loaded = protolvq.load(model)
        _show(loaded.predict(**fields, **{kind or loaded.input: data}), shown, output)
        return
    with Client(url, api_key) as client:
        fields[kind or client.model(model).input] = data
        if not wait:
            print(client.submit_batch(model, **fields).id)
        elif fhir:
            emit(
                json.dumps(client.predict_fhir(model, **fields), indent=2) + "\n",
                output,
            )
        else:
            _show(
                client.predict(model, **fields).model_dump(exclude_unset=True),
                shown,
                output,
            )
