"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from protolvq.errors import InvalidInputError


def input_file(description: str, *flags: str) -> Any:
    return typer.Option(*flags, exists=True, dir_okay=False, help=description)


Url = Annotated[str | None, typer.Option(envvar="PROTOLVQ_URL", help="The service.  [default: http://127.0.0.1:8000]")]
ApiKey = Annotated[
    str | None,
    typer.Option(envvar="PROTOLVQ_API_KEY", help="Prefer the variable: other users can see flags."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Ref = Annotated[str, typer.Argument(help="name, name:3 or name@alias.")]
DataFile = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="A dissimilarity matrix or a table of vectors.")
]
Vectors = Annotated[bool | None, typer.Option("--vectors/--dissimilarities", help="What the file holds.")]
LabelsFile = Annotated[Path | None, input_file("A table of ids and labels.")]
IdsFile = Annotated[Path | None, input_file("One id a line, for a file that has none.")]
LabelColumn = Annotated[str | None, typer.Option(help="The column of labels.  [default: label]")]
GroupColumn = Annotated[str | None, typer.Option(help="The column of patients, where one has several rows.")]
IdColumn = Annotated[str | None, typer.Option(help="The column of ids.")]
Prevalence = Annotated[float | None, typer.Option(help="Also give PPV and NPV at this prevalence.")]
UnclassifiedBelow = Annotated[float | None, typer.Option(help="Leave objects of lower confidence unclassified.")]
MinSensitivity = Annotated[float | None, typer.Option(help="Cut so as to find this share of positives.")]
MinSpecificity = Annotated[float | None, typer.Option(help="Cut so as to clear this share of negatives.")]
Threshold = Annotated[float | None, typer.Option(help="Cut at this probability.")]


def given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def operating_point(
    min_sensitivity: float | None, min_specificity: float | None, threshold: float | None
) -> dict[str, float] | None:
    point = given(min_sensitivity=min_sensitivity, min_specificity=min_specificity, threshold=threshold)
    if len(point) > 1:
        raise InvalidInputError("Give only one of --min-sensitivity, --min-specificity and --threshold.")
    return point or None
