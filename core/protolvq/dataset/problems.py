"""A validation error of pydantic, in the words of the person who sent the data."""

from pydantic import ValidationError

from protolvq.dataset.ids import NAME_PATTERN, NAME_RULE
from protolvq.errors import InvalidInputError, quoted


def _is_branch(step: object) -> bool:
    """Pydantic puts the union member that it tried into an error's location."""
    return isinstance(step, str) and (
        step in ("str", "int", "float", "bool") or step.startswith(("list[", "dict["))
    )


def as_refusal(error: ValidationError, whole: str = "body") -> InvalidInputError:
    """Name the first field at fault, the place in it, and what is wrong."""
    problems = error.errors(include_url=False)
    field = problems[0]["loc"][:1]
    # Of a union's failures, the one that got furthest into the value is the member that was meant.
    problem = max(
        (each for each in problems if each["loc"][:1] == field),
        key=lambda each: len(each["loc"]),
    )
    steps = [step for step in problem["loc"] if not _is_branch(step)]
    place = (
        "".join(
            f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in steps
        ).lstrip(".")
        or whole
    )
    if problem["type"] == "extra_forbidden":
        return InvalidInputError(
            f"{place}: unknown field. Check its spelling against /docs."
        )
    if problem["type"] == "json_invalid":
        return InvalidInputError(
            f"{place}: {problem['msg']}. Send JSON nested at most 200 deep, or multipart/form-data."
        )
    if len(steps) == 3 and isinstance(steps[1], int):
        place = f"{steps[0]}: row {steps[1]}, column {steps[2]}"
    if problem["type"] == "string_pattern_mismatch" and NAME_PATTERN in problem["msg"]:
        return InvalidInputError(
            f"{place}: {quoted(problem['input'])} is not allowed; {NAME_RULE}"
        )
    problem["msg"] = problem["msg"].removeprefix("Value error, ")
    is_scalar = isinstance(problem["input"], str | int | float)
    return InvalidInputError(
        f"{place}: {problem['msg']}"
        + (f", not {quoted(problem['input'])}." if is_scalar else ".")
    )
