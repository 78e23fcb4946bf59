"""Options that several commands share."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from protolvq.dataset.votes import Voting
from protolvq.errors import InvalidInputError, quoted
from protolvq.io import source
from protolvq.kinds.table import KINDS
from typer.core import TyperCommand

from protolvq_service.client import Client


class Command(TyperCommand):
    """Refuses a flag that is given twice, where the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(parameters).items():
            takes_a_value = not getattr(parameter, "is_flag", True)
            takes_one = takes_a_value and not parameter.multiple
            if count > 1 and takes_one:
                raise InvalidInputError(
                    f"{parameter.opts[0]} is given {count} times, and takes one value. "
                    "Keep one; to use several files, join them first."
                )
        return super().parse_args(ctx, args)


def input_file(description: str, *flags: str) -> Any:
    """Declare an option that names an existing file."""
    return typer.Option(*flags, exists=True, dir_okay=False, help=description)


Url = Annotated[
    str | None,
    typer.Option(
        envvar="PROTOLVQ_URL", help="The service.  [default: http://127.0.0.1:8000]"
    ),
]
ApiKey = Annotated[
    str | None,
    typer.Option(
        envvar="PROTOLVQ_API_KEY",
        help="Prefer the variable: other users can see flags.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Ref = Annotated[str, typer.Argument(help="name, name:3 or name@alias.")]
DataFile = Annotated[
    Path,
    typer.Argument(
        exists=True,
        help="A matrix, a table, a file of raw samples, or a folder of spectra.",
    ),
]
Kind = Annotated[
    str | None, typer.Option(help=f"What the file holds: {', '.join(KINDS)}.")
]
CovariatesFile = Annotated[
    Path | None, input_file("A table of ids and further facts, such as age and sex.")
]
Covariate = Annotated[
    list[str] | None,
    typer.Option(
        help="A column of the covariates file, or else of the labels file. Repeatable."
    ),
]
RefOrFile = Annotated[
    str,
    typer.Argument(
        help="name, name:3 or name@alias; or an exported file, such as ./model.json."
    ),
]
Format = Annotated[
    Literal["table", "csv", "json"] | None,
    typer.Option("--format", help="By default, from --output's ending."),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", dir_okay=False, help="Write to this file."),
]
LabelsFile = Annotated[Path | None, input_file("A table of ids and labels.")]
Ids = Annotated[
    list[str] | None, typer.Argument(help="Ids, as they were sent to the service.")
]
IdList = Annotated[
    Path | None, input_file("One id per line; other users can see arguments.", "--ids")
]
IdsFile = Annotated[
    Path | None, input_file("One id per line, for a file that has none.")
]
LabelColumn = Annotated[
    list[str] | None,
    typer.Option(
        help="The column of labels. Repeat it for raters, or for classes.  "
        "[default: label]"
    ),
]
WeightColumn = Annotated[
    str | None, typer.Option(help="The column of each object's weight.")
]
TimeColumn = Annotated[
    str | None,
    typer.Option(help="The column that says how long each patient was followed."),
]
InOrder = Annotated[
    bool,
    typer.Option(
        "--in-order", help="Files with ids on one side only are in the same order."
    ),
]
KeepOverlap = Annotated[
    bool,
    typer.Option(
        "--keep-overlap", help="Also count objects that the model was trained on."
    ),
]
Redefine = Annotated[
    bool,
    typer.Option(
        "--redefine", help="Allow other classes or input than the name had so far."
    ),
]
GroupColumn = Annotated[
    str | None, typer.Option(help="The column of patients, where one has several rows.")
]
TotalColumn = Annotated[
    str | None,
    typer.Option(
        help="The column or row of each sample's total, where only the model's taxa "
        "were measured."
    ),
]
IdColumn = Annotated[str | None, typer.Option(help="The column of ids.")]
ValueColumn = Annotated[
    str | None,
    typer.Option(
        help="The column of values, in a list of pairs or one sample's counts."
    ),
]
SamplePattern = Annotated[
    str | None,
    typer.Option(
        help="The samples among a table's columns, such as 'LFQ intensity *'."
    ),
]
Sample = Annotated[
    list[str] | None,
    typer.Option(help="One of the samples, among a table's columns. Repeatable."),
]
DateOrder = Annotated[
    source.DateOrder | None,
    typer.Option(help="How a date such as 01/02/2024 is written."),
]
Votes = Annotated[
    Voting | None,
    typer.Option(help="What several columns of labels stand for."),
]
SkipUnlabelled = Annotated[
    bool,
    typer.Option("--skip-unlabelled", help="Leave out the objects without a label."),
]
Prevalence = Annotated[
    float | None, typer.Option(help="Also give PPV and NPV at this prevalence.")
]
UnclassifiedBelow = Annotated[
    float | None, typer.Option(help="Leave objects of lower confidence unclassified.")
]
MinSensitivity = Annotated[
    float | None, typer.Option(help="Cut so as to find this share of positives.")
]
MinSpecificity = Annotated[
    float | None, typer.Option(help="Cut so as to clear this share of negatives.")
]
Threshold = Annotated[float | None, typer.Option(help="Cut at this probability.")]
Confidence = Annotated[
    float | None,
    typer.Option(
        help="Make the sensitivity or specificity hold this surely, such as 0.95."
    ),
]
Coverage = Annotated[
    float | None,
    typer.Option(
        help="Give each prediction a set that holds the true class this often."
    ),
]


def given(**values: object) -> dict[str, Any]:
    """Keep the values that are not None, so that the others keep their defaults."""
    return {name: value for name, value in values.items() if value is not None}


def chosen_kind(kind: str | None) -> str | None:
    """Give the kind of input that --kind names, if any."""
    if kind is not None and kind not in KINDS:
        raise InvalidInputError(
            f"--kind {quoted(kind)} is unknown. Use one of {', '.join(KINDS)}."
        )
    return kind


def names_a_file(ref: str) -> bool:
    """Tell an export's path from a ref, which never holds a slash."""
    if "/" in ref or os.sep in ref:
        return True
    return ref.lower().endswith(".json") and Path(ref).is_file()


def output_format(form: str | None, output: Path | None) -> str:
    """Give the format that --format or the ending of --output asks for."""
    if output and form == "table":
        raise InvalidInputError("--output needs --format csv or json.")
    if form:
        return form
    if output is None:
        return "table"
    return "json" if output.suffix.lower() == ".json" else "csv"


def operating_point(
    min_sensitivity: float | None,
    min_specificity: float | None,
    threshold: float | None,
    confidence: float | None = None,
) -> dict[str, float] | None:
    """Give the field `operating_point` from the flags, or None if none is set."""
    point = given(
        min_sensitivity=min_sensitivity,
        min_specificity=min_specificity,
        threshold=threshold,
    )
    if len(point) > 1:
        raise InvalidInputError(
            "Give only one of --min-sensitivity, --min-specificity and --threshold."
        )
    point |= given(confidence=confidence)
    return point or None


def connect(context: typer.Context, url: str | None, api_key: str | None) -> Client:
    """Give a client, which closes with the command.

    --url and --api-key may stand before the subcommand or after it.
    """
    before = context.parent.params if context.parent else {}
    client = Client(before.get("url") or url, before.get("api_key") or api_key)
    return context.with_resource(client)


def label_column(names: Sequence[str] | None) -> str | list[str] | None:
    """Give the field `label_column`, from the flags."""
    if not names:
        return None
    return names[0] if len(names) == 1 else list(names)


def object_ids(
    file: Path | None, samples: Sequence[str] | None
) -> Path | list[str] | None:
    """Give the field `ids`, from --ids or --sample."""
    if file and samples:
        raise InvalidInputError("Give --ids or --sample, and not both.")
    return list(samples) if samples else file


def listed_ids(ids: list[str] | None, file: Path | None) -> list[str]:
    """Give the ids among the arguments, and those in the file."""
    # Imported here, since most commands need no reader of tables.
    from protolvq.io.metadata import read_ids

    listed = list(ids or ())
    if file:
        listed += read_ids(file)
    if not listed:
        raise InvalidInputError("Give the ids, or a file of them with --ids.")
    return listed
