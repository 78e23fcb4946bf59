"""The predict command, against a service or an exported file."""

from typing import Annotated

import protolvq
import typer
from protolvq.errors import InvalidInputError

from protolvq_service.cli import options as o
from protolvq_service.cli.output import emit, prediction_rows, print_table, printable, warn
from protolvq_service.client import Client
from protolvq_service.schemas.csv_text import as_csv
from protolvq_service.schemas.replies import Predictions


def predict(
    model: o.RefOrFile,
    data: o.DataFile,
    kind: o.Kind = None,
    covariates: o.CovariatesFile = None,
    ids: o.IdsFile = None,
    id_column: o.IdColumn = None,
    value_column: o.ValueColumn = None,
    group_column: o.GroupColumn = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Allow empty cells, and say what to measure next.")
    ] = False,
    unavailable: Annotated[
        list[str] | None, typer.Option(help="A prototype that cannot be measured. Repeatable.")
    ] = None,
    unclassified_below: o.UnclassifiedBelow = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add explanations; implies JSON.")] = False,
    form: o.Format = None,
    output: o.Output = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Score new objects. DATA holds what the model was trained on, unless --kind says otherwise.

    A MODEL that contains a slash is an exported file, and needs no service.
    """
    shown = o.output_format(form or ("json" if explain else None), output)
    if explain and shown != "json":
        raise InvalidInputError("--explain needs --format json.")
    kind = o.chosen_kind(kind)
    fields = o.given(
        covariates=covariates, ids=ids, id_column=id_column, unclassified_below=unclassified_below, explain=explain
    )
    fields |= o.given(
        value_column=value_column, group_column=group_column, partial=partial or None, unavailable=unavailable or None
    )
    if o.names_a_file(model):
        loaded = protolvq.load(model)
        reply = Predictions.model_validate(loaded.predict(**fields, **{kind or loaded.input: data}))
    else:
        with Client(url, api_key) as client:
            fields[kind or client.model(model).input] = data
            reply = client.predict(model, **fields)
    warn(reply.warnings)
    if shown == "table":
        print(f"Model {reply.model}")
        print_table(*prediction_rows(reply, in_full=False))
        for each in (each for each in reply.predictions if each.reason_detail):
            print(printable(f"{each.id}: {each.reason_detail}"))
        if reply.groups:
            print_table(
                ["group", "samples", "label", "confidence", "unclassified"],
                [[each.id, each.n, each.label, each.confidence, each.reason] for each in reply.groups],
            )
    elif shown == "csv":
        emit(as_csv(*prediction_rows(reply, in_full=True)), output)
    else:
        emit(reply.model_dump_json(indent=2, exclude_unset=True) + "\n", output)
