"""The calculator's first sheet: a patient's values, their checks, and the answer."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from protolvq.answering.target import Target
from xlsxwriter import Workbook

from protolvq_service.pages.calculator.cells import HEADING, Formula, Sheet, Style
from protolvq_service.pages.markers import Marker
from protolvq_service.pages.wording import PEAK_VALUE, exact

# The columns of the first sheet, and their widths in characters.
_TITLE, _VALUE, _HINT, _POINTS, _PROBLEM = range(5)
_WIDTHS = (42, 14, 36, 8, 32)
_ALL_COLUMNS = range(len(_WIDTHS))
# The height of a line in points, and the greatest that Excel allows a row.
_LINE = 15
_TALLEST = 409
_FIRST_RESULT_ROW = 3
# The answer, the message, the label, whether it is withheld, and a free line.
_FIXED_RESULT_ROWS = 5
_MOST_CATEGORIES_IN_HINT = 6
# Rounded percentages may add up to a little more than the whole.
_MOST_OF_A_SAMPLE = 1.005

_NOTE: Style = {"text_wrap": True, "valign": "vcenter", "font_color": "#55606C"}
_NAME: Style = {"text_wrap": True, "valign": "vcenter", "bold": True}
_ALERT: Style = _NAME | {"font_color": "#B3261E"}
_RESULT: Style = {"align": "left", "valign": "vcenter", "bg_color": "#E3EEF6"}
_ANSWER: Style = _RESULT | {"bold": True, "font_size": 16}
_PERCENT: Style = _RESULT | {"num_format": "0.00%"}
_INPUT: Style = {
    "locked": False,
    "border": 1,
    "bg_color": "#FFF9E5",
    "align": "right",
    "valign": "vcenter",
}

_EMPTY_FORM = "Enter the patient's values in the yellow cells."
_NO_ANSWER = "No answer"
_NOT_CHECKED = (
    "This workbook checks each value by itself. The service's other outlier checks "
    "are not in it, so it can answer where the service would not: for a sample that "
    "is unusual as a whole, or whose gaps could turn the label."
)
_HOW_TO_FILL = {
    "abundances": (
        "Give each taxon's percentage of all that the sample holds, not of these taxa "
        "alone. Check what it is read as, above all after pasting. An empty cell is 0%."
    ),
    "spectra": (
        "Give each peak's value, as the service's explanation lists it. "
        f"Every value is needed. {PEAK_VALUE}"
    ),
}


class Entry(NamedTuple):
    """One marker's value, as the addresses that formulas read it from.

    Attributes
    ----------
    row : int
        Its place on the first sheet.
    is_gap : str
        1 where the value is missing, and else 0.
    value : str
        The number, or the category's place among the marker's, counted from 1.
    """

    marker: Marker
    row: int
    is_gap: str
    value: str


class Outcome(NamedTuple):
    """The addresses of an answer. `unclassified` holds 1 or 0."""

    probabilities: Sequence[str]
    label: str
    unclassified: str
    total: str | None = None


class Form:
    """The sheet that people use, and the start of the two behind it.

    Attributes
    ----------
    working, constants : Sheet
        For the steps to the answer, and for the model's numbers.
    entries : dict
        By marker's name.
    classes, positive
        The model's classes, and of two the positive one.
    """

    def __init__(self, book: Workbook, target: Target, markers: list[Marker]) -> None:
        self._bundle = target.bundle
        self._front = Sheet(book, "Calculator")
        self.working = Sheet(book, "Working")
        self.constants = Sheet(book, "Model")
        for sheet in (self.working, self.constants):
            sheet.worksheet.set_column(0, 0, _WIDTHS[_TITLE])
            sheet.worksheet.set_column(1, 40, 14)

        model = target.bundle.model
        self.classes = model.classes
        self.positive = target.bundle.positive_class
        self._is_card = model.algorithm == "card"
        n_result_rows = _FIXED_RESULT_ROWS + len(model.classes)
        if self._is_card:
            # Its total.
            n_result_rows += 1
        self._heading_row = _FIRST_RESULT_ROW + n_result_rows
        self._n_markers = len(markers)

        self._lay_out(target.ref, markers[0])
        first = self.working.start_table(["Marker", "Empty", "Gap", "Value", "Problem"])
        self.constants.start_table(["Marker", "List"])
        self.entries = {
            marker.name: self._add_entry(marker, place)
            for place, marker in enumerate(markers)
        }
        self._add_verdict(first, markers[0])

    def when_ready(self, formula: str) -> Formula:
        """Give a formula that stays blank unless the form can be answered."""
        return Formula(f'IF({self._refusal}="",{formula},"")')

    def show_points(self, entry: Entry, points: str) -> None:
        """Show a marker's points beside its value."""
        style = _NAME | {"align": "center"}
        self._front.put(entry.row, _POINTS, self.when_ready(points), style)

    def show(self, outcome: Outcome) -> None:
        """Show the answer above the values."""
        front = self._front
        front.next_row = _FIRST_RESULT_ROW
        given = f'IF({outcome.unclassified}=1,"unclassified",{outcome.label})'
        answer = Formula(f'IF({self._refusal}="",{given},"{_NO_ANSWER}")', _NO_ANSWER)
        front.worksheet.set_row(front.next_row, 2 * _LINE)
        front.name("answer", self._add_result("Answer", answer, _ANSWER))

        message = Formula(self._message(outcome), _EMPTY_FORM)
        front.worksheet.set_row(front.next_row, 2 * _LINE)
        front.name("message", self._add_result(None, message, _RESULT | _ALERT))

        if outcome.total is not None:
            total = self.when_ready(outcome.total)
            front.name("points", self._add_result("Total points", total, _RESULT))

        classes = self.classes
        front.name("probabilities", front.address(front.next_row, _VALUE, len(classes)))
        endpoint = self._bundle.endpoint
        when = f" {endpoint.when}" if endpoint else ""
        for name, probability in zip(classes, outcome.probabilities, strict=True):
            shown = self.when_ready(probability)
            self._add_result(f"Probability of {name}{when}", shown, _PERCENT)

        label = self.when_ready(outcome.label)
        front.name("label", self._add_result("Label, even if withheld", label, _RESULT))
        withheld = self.when_ready(f'IF({outcome.unclassified}=1,"yes","no")')
        front.name("unclassified", self._add_result("Unclassified", withheld, _RESULT))

    def _add_result(self, title: str | None, result: Formula, style: Style) -> str:
        row = self._front.append([title], _RESULT | _NAME)
        return self._front.put_wide(row, _ALL_COLUMNS[_VALUE:], result, style)

    def _message(self, outcome: Outcome) -> str:
        """Give the formula that says why there is no answer, or what weakens it."""
        too_close = f'IF({outcome.unclassified}=1,"It is too close to call. ","")'
        has_gaps = (
            f'IF({self._n_gaps}>0,"Missing values: "&{self._n_gaps}&". The service '
            'may withhold an answer that depends on them.","")'
        )
        return f'IF({self._refusal}="",{too_close}&{has_gaps},{self._refusal})'

    def _lay_out(self, ref: str, example: Marker) -> None:
        """Write all of the first sheet that is fixed text."""
        front = self._front
        worksheet = front.worksheet
        for column, width in enumerate(_WIDTHS):
            worksheet.set_column(column, column, width)
        worksheet.hide_gridlines(2)
        worksheet.set_paper(9)  # A4
        worksheet.fit_to_pages(1, 0)

        front.put(0, _TITLE, f"Calculator of {ref}", {"bold": True, "font_size": 16})
        self._put_note(1, self._how_to_fill(example))
        headings = ["Marker", "Value", "Unit", "Points" if self._is_card else None]
        front.next_row = self._heading_row
        front.append([*headings, "Check"], HEADING)
        first = self._heading_row + 1
        front.name("inputs", front.address(first, _VALUE, self._n_markers))
        worksheet.set_selection(first, _VALUE, first, _VALUE)

        notes = [self._rule(), _NOT_CHECKED]
        if self._bundle.intended_use:
            notes.insert(0, f"Intended use. {self._bundle.intended_use}")
        if not self._is_card:
            notes.append("The sheet Model holds real patients' rounded positions.")
        for row, note in enumerate(notes, first + self._n_markers + 1):
            self._put_note(row, note)

    def _put_note(self, row: int, text: str) -> None:
        # No program fits the height of merged cells to their text.
        lines = [math.ceil(len(line) / sum(_WIDTHS)) or 1 for line in text.split("\n")]
        self._front.worksheet.set_row(row, min(_LINE * sum(lines) + 6, _TALLEST))
        self._front.put_wide(row, _ALL_COLUMNS, text, _NOTE)

    def _how_to_fill(self, example: Marker) -> str:
        gaps = "Every value is needed."
        if example.allows_gap:
            gaps = "Leave a cell empty where its value is not known."
        usual = f"Give each value in the unit of the training data. {gaps}"
        return _HOW_TO_FILL.get(self._bundle.model.input_space.kind, usual)

    def _rule(self) -> str:
        bundle = self._bundle
        label = "The label is the class with the largest probability."
        if bundle.threshold is not None:
            label = (
                f"The label is {bundle.positive_class} from a probability of "
                f"{exact(bundle.threshold, shift=2)}%."
            )
        least = exact(bundle.model.unclassified_below, shift=2)
        return f"{label} It is withheld where the confidence in it is below {least}%."

    def _add_entry(self, marker: Marker, place: int) -> Entry:
        """Add a marker's cell, and the line of the working that reads it."""
        front = self._front
        row = self._heading_row + 1 + place
        front.put(row, _TITLE, marker.title, _NAME)
        front.put(row, _VALUE, None, _INPUT | {"num_format": _number_format(marker)})

        # A formula that named the cell itself would follow it, if it were cut and
        # pasted beside another marker. This block's ends are locked, and stay.
        block = front.address(self._heading_row, _VALUE, self._n_markers + 2)
        cell = f"INDEX({block},{place + 2})"
        front.put(row, _HINT, _hint(marker, cell), _NOTE | {"indent": 1})

        line = self.working.next_row
        is_empty, is_gap, value, problem = (
            self.working.address(line, column) for column in range(1, 5)
        )
        if marker.categories is None:
            reading = f"IF(ISNUMBER({cell}),{cell},0)"
            fault = _number_fault(marker, cell)
        else:
            reading = self._category_place(marker, row, cell)
            fault = f'IF({value}=0,"Choose a category from the list.","")'

        codes = [f"{value}={exact(code)}" for code in marker.gap_codes]
        gap = f"IF(ISNUMBER({cell}),IF(OR({','.join(codes)}),1,0),{is_empty})"
        if_gap = '""'
        if not marker.allows_gap:
            if_gap = f'IF(COUNTA({block})>1,"This value is needed.","")'
        if marker.is_share:
            check = f'IF({is_empty}=1,"",{fault})'
            gap_formula = Formula("0", 0)
        else:
            check = f"IF({is_gap}=1,{if_gap},{fault})"
            gap_formula = Formula(gap if codes else is_empty, 1)

        self.working.append(
            [
                marker.name,
                Formula(f"IF(ISERROR({cell}),0,IF(LEN({cell})=0,1,0))", 1),
                gap_formula,
                Formula(reading, 0),
                Formula(check),
            ]
        )
        front.put(row, _PROBLEM, Formula(problem), _ALERT)
        return Entry(marker, row, is_gap, value)

    def _category_place(self, marker: Marker, row: int, cell: str) -> str:
        """Offer a field's categories, and give the formula that finds one, or 0."""
        places = _places_by_spelling(marker)
        spellings = self.constants.append_list(marker.name, "written", [*places])
        numbers = self.constants.append_list(marker.name, "is No.", [*places.values()])
        validation = {"validate": "list", "source": f"={spellings}"}
        self._front.worksheet.data_validation(row, _VALUE, row, _VALUE, validation)
        # MATCH and COUNTIF would take * for a wildcard, and <5 for a comparison.
        found = f'SUMPRODUCT(EXACT({spellings},{cell}&"")*{numbers})'
        return f"IF(ISERROR({cell}),0,{found})"

    def _add_verdict(self, first: int, example: Marker) -> None:
        """Add the cell that says why the form cannot be answered, or else is blank."""
        working = self.working
        empty, gaps, values, problems = (
            working.address(first, column, self._n_markers) for column in range(1, 5)
        )
        working.next_row += 1
        n_gaps = Formula(f"SUM({gaps})", 0 if example.is_share else self._n_markers)
        self._n_gaps = working.append_value("Gaps", n_gaps)

        has_no_value = f"MAX(SUM({empty}),{self._n_gaps})={self._n_markers}"
        refusals = {
            has_no_value: _EMPTY_FORM,
            f"SUMPRODUCT(LEN({problems}))>0": "Correct the values that are marked.",
        }
        if example.is_share:
            too_much = f"SUM({values})>{_MOST_OF_A_SAMPLE}"
            refusals[too_much] = "The percentages add up to more than 100%."
        refusal = Formula(_first_that_holds(refusals), _EMPTY_FORM)
        self._refusal = working.append_value("Why there is no answer", refusal)


def _first_that_holds(messages: dict[str, str]) -> str:
    """Give the formula for the message of the first true condition, or for none."""
    formula = '""'
    for condition, message in reversed(messages.items()):
        formula = f'IF({condition},"{message}",{formula})'
    return formula


def _number_fault(marker: Marker, cell: str) -> str:
    """Give the formula that says what is wrong with a number's cell."""
    faults = {f"NOT(ISNUMBER({cell}))": "Give a number, without its unit."}
    if marker.least is not None:
        least = marker.written(marker.least)
        faults[f"{cell}<{exact(marker.least)}"] = f"Implausible: below {least}."
    if marker.greatest is not None:
        greatest = marker.written(marker.greatest)
        faults[f"{cell}>{exact(marker.greatest)}"] = f"Implausible: above {greatest}."
    return _first_that_holds(faults)


def _places_by_spelling(marker: Marker) -> dict[str, int]:
    """Number a field's categories from 1, by their names and by their codes."""
    by_name = {name: place for place, name in enumerate(marker.categories or (), 1)}
    # As in the service, a code wins over another category's name.
    by_code = {code: by_name.get(name, 0) for code, name in marker.meanings.items()}
    return {text: place for text, place in (by_name | by_code).items() if place}


def _number_format(marker: Marker) -> str:
    if marker.categories is not None:
        # As text, or the code 0389 would become 389, and the grade 1-2 a date.
        return "@"
    # The cell holds the share, so that 5% typed with its sign is not taken for 0.05%.
    return "0.0#######%" if marker.is_share else "General"


def _hint(marker: Marker, cell: str) -> str | Formula:
    """Say what belongs in a marker's cell."""
    if marker.is_share:
        # Pasting can replace the cell's format, and 0.5 would then pass for 0.5%.
        unit = "% of the whole sample"
        read_as = f'IF(ISNUMBER({cell}),"read as "&ROUND(100*{cell},8),"")'
        return Formula(f'{read_as}&"{unit}"', unit)
    if marker.categories is None:
        grades = marker.grades
        if grades and not marker.meanings:
            span = f"{grades[0]} {'or' if len(grades) == 2 else 'to'} {grades[-1]}"
            return ", ".join(filter(None, [span, marker.hint]))
        return marker.hint
    if len(marker.categories) > _MOST_CATEGORIES_IN_HINT:
        return f"one of {len(marker.categories)} categories"
    return " · ".join(map(marker.category, marker.categories))
