"""A card's part of the calculator: the points, and the table of totals."""

from protolvq.answering.reply import Plain

from protolvq_service.pages.calculator.form import Entry, Form, Outcome


def add_card(form: Form, card: Plain) -> None:
    """Work out the answer of the `card` that `/prototypes` lists."""
    working = form.working
    first = working.start_table(["Marker", "Points"])
    for listed in card["markers"]:
        entry = form.entries[listed["name"]]
        points = form.when_ready(_points(form, entry, listed))
        form.show_points(entry, working.append_value(listed["name"], points))
    all_points = working.address(first, 1, len(card["markers"]))
    total = working.append_value("Total", form.when_ready(f"SUM({all_points})"))

    # The service's own answers are looked up, so no rounding can turn one.
    constants = form.constants
    headings = ["Total", f"Probability of {form.positive}", "Label", "Unclassified"]
    first = constants.start_table(headings)
    for each in card["totals"]:
        withheld = int(each["unclassified"])
        constants.append([each["total"], each["probability"], each["label"], withheld])
    risk, label, unclassified = (
        f"INDEX({constants.address(first, column, len(card['totals']))},{total}+1)"
        for column in (1, 2, 3)
    )
    probabilities = [
        risk if name == form.positive else f"1-{risk}" for name in form.classes
    ]
    form.show(Outcome(probabilities, label, unclassified, total))


def _points(form: Form, entry: Entry, listed: Plain) -> str:
    """List a marker's points, and give the formula that picks among them."""
    constants = form.constants
    name = listed["name"]
    if "categories" in listed:
        by_place = list(listed["categories"].values())
        place = entry.value
    else:
        by_place = listed["points"]
        row = constants.append([name, "cuts", *listed["cuts"]])
        cuts = [constants.address(row, 2 + n) for n in range(len(listed["cuts"]))]
        # A value that equals a cut is in the higher band.
        place = "+".join(["1", *(f"IF({entry.value}>={cut},1,0)" for cut in cuts)])
    known = f"INDEX({constants.append_list(name, 'points', by_place)},1,{place})"
    if not entry.marker.allows_gap:
        return known
    missing = constants.append_list(name, "points if missing", [listed["missing"]])
    return f"IF({entry.is_gap}=1,{missing},{known})"
