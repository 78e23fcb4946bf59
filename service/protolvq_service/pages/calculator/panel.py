"""A panel's part of the calculator, in the steps of the panel's page."""

from protolvq.answering.reply import Plain
from protolvq.dataset.objects import as_text
from protolvq.model.bundle import Bundle
from protolvq.model.rule import Model

from protolvq_service.pages.calculator.form import Entry, Form, Outcome


def add_panel(form: Form, listed: Plain, bundle: Bundle) -> None:
    """Work out the answer of a panel, from the body of its `/prototypes`."""
    positions = _add_positions(form, listed["panel"])
    by_class = _add_dissimilarities(form, listed, positions, bundle)
    probabilities = _add_probabilities(form, listed["calibration"], by_class)
    form.show(_add_decision(form, probabilities, bundle.model))


def _add_positions(form: Form, panel: list[Plain]) -> str:
    """Put the patient on each scale. Gives the address of all positions."""
    working = form.working
    first = working.start_table(["Marker", "Position", "Within scale", "Step"])
    for scale in panel:
        entry = form.entries[scale["name"]]
        steps: list[str] = []
        if "gap" in scale:
            position = entry.is_gap
        elif "category" in scale:
            assert entry.marker.categories is not None
            place = entry.marker.categories.index(as_text(scale["category"])) + 1
            position = f"IF({entry.value}={place},1,0)"
        else:
            position, *steps = _interpolation(form, entry, scale)
        if "fill" in scale and entry.marker.allows_gap:
            fill = form.constants.append_list(scale["name"], "missing", [scale["fill"]])
            position = f"IF({entry.is_gap}=1,{fill},{position})"
        working.append([scale["name"], *map(form.when_ready, [position, *steps])])
    return working.address(first, 1, len(panel))


def _interpolation(form: Form, entry: Entry, scale: Plain) -> list[str]:
    """Give the formulas of `numpy.interp`, for the next line of the working.

    They are the position, the value within the scale's ends, and that value's step.
    """
    values = form.constants.append_list(scale["name"], "values", scale["values"])
    levels = form.constants.append_list(scale["name"], "positions", scale["positions"])
    n_steps = len(scale["values"]) - 1
    if not n_steps:
        return [levels]
    value = form.working.address(form.working.next_row, 2)
    step = form.working.address(form.working.next_row, 3)

    # z = z0 + (z1 - z0) * (x - x0) / (x1 - x0)
    x0, x1 = f"INDEX({values},1,{step})", f"INDEX({values},1,{step}+1)"
    z0, z1 = f"INDEX({levels},1,{step})", f"INDEX({levels},1,{step}+1)"
    return [
        f"{z0}+({z1}-{z0})*({value}-{x0})/({x1}-{x0})",
        f"MAX(MIN({values}),MIN({entry.value},MAX({values})))",
        f"MIN(MATCH({value},{values},1),{n_steps})",
    ]


def _add_dissimilarities(
    form: Form, listed: Plain, positions: str, bundle: Bundle
) -> list[str]:
    """Measure against each case. Gives the address of each class's dissimilarities."""
    constants = form.constants
    # By number, since a workbook travels farther than patients' ids should.
    names = bundle.case_numbers
    headings = [f"{name} {part}" for name in names for part in ("position", "weight")]
    top = constants.start_table(["Marker", *headings])
    for place, scale in enumerate(listed["panel"]):
        numbers = []
        for case in listed["prototypes"]:
            numbers += [case["positions"][place], case["weights"][place]]
        constants.append([scale["name"], *numbers])

    working = form.working
    first = working.start_table(["Case", "Class", "Dissimilarity"])
    n_scales = len(listed["panel"])
    for place, case in enumerate(listed["prototypes"]):
        own = constants.address(top, 1 + 2 * place, n_scales)
        weights = constants.address(top, 2 + 2 * place, n_scales)
        measured = form.when_ready(f"SUMPRODUCT({weights}*ABS({positions}-{own}))")
        working.append([names[place], case["label"], measured])

    rows = range(first, first + len(names))
    by_class = [rows[members] for members in bundle.model.class_slices]
    return [working.address(own[0], 2, len(own)) for own in by_class]


def _add_probabilities(form: Form, calibration: Plain, by_class: list[str]) -> int:
    """Add a line for each class, with its probability. Gives the first one's place."""
    working = form.working
    form.constants.next_row += 1
    slope = form.constants.append_value("Slope", calibration["slope"])
    first = working.start_table(["Class", "Probability", "Score"])
    scores = working.address(first, 2, len(by_class))
    for name, own in zip(form.classes, by_class, strict=True):
        offset = calibration["offsets"][name]
        shift = form.constants.append_value(f"Offset of {name}", offset)
        # The largest term is taken out of each sum, so that none can round to 0.
        log_evidence = f"LN(SUMPRODUCT(EXP(MIN({own})-{own})))-MIN({own})"
        score = working.address(working.next_row, 2)
        share = f"EXP({score}-MAX({scores}))/SUMPRODUCT(EXP({scores}-MAX({scores})))"
        formulas = [share, f"{slope}*({log_evidence})+{shift}"]
        working.append([name, *map(form.when_ready, formulas)])
    return first


def _add_decision(form: Form, first: int, model: Model) -> Outcome:
    """Add the label and the confidence, as `decide` in the core gives them."""
    working = form.working
    rows = range(first, first + len(model.classes))
    names = [working.address(row, 0) for row in rows]
    shares = [working.address(row, 1) for row in rows]
    if model.positive is None:
        all_names = working.address(first, 0, len(rows))
        all_shares = working.address(first, 1, len(rows))
        confidence = f"MAX({all_shares})"
        label = f"INDEX({all_names},MATCH({confidence},{all_shares},0))"
    else:
        positive = model.positive
        negative = 1 - positive
        threshold = form.constants.append_value("Threshold", model.threshold)
        label = (
            f"IF({shares[positive]}>={threshold},{names[positive]},{names[negative]})"
        )
        for_positive = f"{shares[positive]}*(1-{threshold})"
        for_negative = f"{shares[negative]}*{threshold}"
        confidence = (
            f"MAX({for_positive},{for_negative})/({for_positive}+{for_negative})"
        )

    least = form.constants.append_value("Unclassified below", model.unclassified_below)
    working.next_row += 1
    label = working.append_value("Label", form.when_ready(label))
    confidence = working.append_value("Confidence", form.when_ready(confidence))
    is_unsure = form.when_ready(f"IF({confidence}<{least},1,0)")
    return Outcome(shares, label, working.append_value("Unclassified", is_unsure))
