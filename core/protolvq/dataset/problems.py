"""A validation error of pydantic, in the words of the person who sent the data."""

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from protolvq.dataset.ids import NAME_PATTERN, NAME_RULE
from protolvq.errors import InvalidInputError, quoted

_LONGEST_KEY_SHOWN = 80


def as_refusal(error: ValidationError, whole: str = "body") -> InvalidInputError:
    """Name the first field at fault, the place in it, and what is wrong.

    `whole` names the place where the fault is in no single field.
    """
    problem = _main_problem(error)
    steps = [step for step in problem["loc"] if not _is_union_member(step)]
    place = _as_path(steps) or whole
    if problem["type"] == "extra_forbidden":
        return InvalidInputError(
            f"{place}: unknown field. Check its spelling against /docs."
        )
    if problem["type"] == "json_invalid":
        return InvalidInputError(
            f"{place}: {problem['msg']}. "
            "Send JSON nested at most 200 deep, or multipart/form-data."
        )

    is_table_cell = (
        len(steps) == 3 and isinstance(steps[1], int) and steps[0] != "dictionary"
    )
    if is_table_cell:
        field, row, column = steps
        place = f"{field}: row {row}, column {column}"
    value = problem["input"]
    if problem["type"] == "string_pattern_mismatch" and NAME_PATTERN in problem["msg"]:
        return InvalidInputError(
            f"{place}: {quoted(value)} is not allowed; {NAME_RULE}"
        )
    message = problem["msg"].removeprefix("Value error, ")
    if isinstance(value, str | int | float):
        return InvalidInputError(f"{place}: {message}, not {quoted(value)}.")
    return InvalidInputError(f"{place}: {message}.")


def _main_problem(error: ValidationError) -> ErrorDetails:
    """Pick the problem to report, among those of the first field at fault."""
    problems = error.errors(include_url=False)
    field = problems[0]["loc"][:1]
    in_field = [problem for problem in problems if problem["loc"][:1] == field]
    # Of a union's failures, the one that got furthest into the value is the member that
    # was meant.
    return max(in_field, key=lambda problem: len(problem["loc"]))


def _is_union_member(step: int | str) -> bool:
    """Tell a step of an error's location that only names the type that was tried."""
    if not isinstance(step, str):
        return False
    is_scalar_type = step in ("str", "int", "float", "bool")
    return is_scalar_type or step.startswith(("list[", "dict["))


def _as_path(steps: list[int | str]) -> str:
    """Write a location such as `validation.sites[3]`."""
    path = ""
    for step in steps:
        if isinstance(step, int):
            path += f"[{step}]"
        else:
            path += f".{step[:_LONGEST_KEY_SHOWN]}"
    return path.lstrip(".")
