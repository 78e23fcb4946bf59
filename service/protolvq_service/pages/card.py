"""A card as it is printed: bands in the data's units, and the risk for each total."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from protolvq.answering.card import list_card
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.dataset.objects import as_text
from protolvq.evaluation.report_types import Report
from protolvq.kinds.table import KINDS
from protolvq.model.bundle import Bundle

from protolvq_service.errors import NotFoundError
from protolvq_service.pages.fitting import Fit, Texts, fit
from protolvq_service.pages.markers import Marker, markers_of
from protolvq_service.pages.render import render
from protolvq_service.pages.spectrum_plots import PATIENTS_ASPECT
from protolvq_service.pages.wording import (
    GIVEN_DIGITS,
    PEAK_VALUE,
    exact,
    risk,
    rounded,
    threshold_percent,
)

# The sheet has room for so many characters of the intended use.
_LONGEST_USE = 600
# In em: what a patient's verdict, warnings and values add, and a plot's caption.
_PATIENTS_EXTRA = 9
_CAPTION_HEIGHT = 3
# A share or a peak's value has at least so many digits, and no float has more.
_FEWEST_DIGITS = 4
_MOST_DIGITS = 17


class Band(NamedTuple):
    """Values or categories that give the same points. `is_own` marks a patient's."""

    text: str
    points: int
    is_own: bool = False


class Row(NamedTuple):
    """One marker's line of the card.

    Attributes
    ----------
    gap : Band or None
        None where a value cannot be missing.
    value, points
        A patient's, where the card is filled in.
    """

    marker: Marker
    bands: list[Band]
    gap: Band | None
    value: str | None = None
    points: int | None = None


class Risk(NamedTuple):
    """Neighbouring totals whose risks are printed alike."""

    totals: range
    text: str


class Zone(NamedTuple):
    """Neighbouring totals with one answer. `label` is None where it is withheld."""

    totals: range
    label: str | None
    risks: list[Risk]


class Sheet(NamedTuple):
    """All that the card's macros show.

    Attributes
    ----------
    outcome : str
        What the risk is of, in quotes and with its horizon.
    first_positive : int or None
        The lowest total with the positive label, if there is one.
    """

    kind: str
    outcome: str
    positive: str
    negative: str
    threshold: str
    rounds_threshold: bool
    first_positive: int | None
    rows: list[Row]
    zones: list[Zone]
    fit: Fit

    @property
    def n_bands(self) -> int:
        """The most bands that a number has, and so the columns that they need."""
        numbers = [row for row in self.rows if row.marker.categories is None]
        return max((len(row.bands) for row in numbers), default=1)

    def risk_of(self, total: int) -> str:
        """Give the risk that is printed for a total."""
        risks = (each for zone in self.zones for each in zone.risks)
        return next(each.text for each in risks if total in each.totals)


def card_sheet(
    bundle: Bundle,
    features: Sequence[Plain] = (),
    unclassified_below: float | None = None,
    remarks: str = "",
) -> Sheet:
    """Lay out a card.

    Parameters
    ----------
    bundle : Bundle
        A model whose algorithm is the card.
    features : sequence of dict
        A patient's explained features, which fill it in.
    unclassified_below : float, optional
        In place of the model's own.
    remarks : str
        What a patient's page says beside the card, and so needs room for.
    """
    model = bundle.model
    if unclassified_below is not None:
        model = replace(model, unclassified_below=unclassified_below)
    card = list_card(model)
    markers = markers_of(bundle, (entry["name"] for entry in card["markers"]))
    own = {term["name"]: term for term in features if "points" in term}
    is_given = KINDS[model.input_space.kind].has_entry_form
    digits = GIVEN_DIGITS if is_given else _FEWEST_DIGITS
    rows = []
    for entry in card["markers"]:
        row = _row(markers[entry["name"]], entry)
        if entry["name"] in own:
            row = _filled(row, entry, own[entry["name"]], digits)
        rows.append(row)

    assert model.positive is not None
    positive = model.classes[model.positive]
    positives = (each["total"] for each in card["totals"] if each["label"] == positive)
    zones = _zones(card["totals"], model.threshold)
    threshold = threshold_percent(model.threshold)
    return Sheet(
        kind=model.input_space.kind,
        outcome=_outcome(bundle, positive),
        positive=positive,
        negative=model.classes[1 - model.positive],
        threshold=threshold,
        rounds_threshold=threshold != f"{exact(model.threshold, shift=2)}%",
        first_positive=next(positives, None),
        rows=rows,
        zones=zones,
        fit=_fit(bundle, rows, zones, remarks),
    )


def _outcome(bundle: Bundle, positive: str) -> str:
    column = bundle.reading and bundle.reading.label_column
    # A bare code says nothing to the card's reader.
    name = f"{column} = {positive}" if column and positive.isdecimal() else positive
    return f"“{name}” {bundle.endpoint.when}" if bundle.endpoint else f"“{name}”"


def check_is_card(target: Target) -> None:
    """Refuse a model that has no card."""
    algorithm = target.bundle.model.algorithm
    if algorithm != "card":
        raise NotFoundError(
            f"{target.ref} is not a card: its algorithm is {algorithm}. To get one, "
            "train with the algorithm card."
        )


def render_card(target: Target, report: Report | None, home: str | None) -> str:
    """Give `/models/{ref}/card.html`. A file has no `home`."""
    check_is_card(target)
    return render(
        "card.html",
        home=home,
        ref=target.ref,
        sheet=card_sheet(target.bundle),
        intended_use=target.bundle.intended_use,
        longest_use=_LONGEST_USE,
        report=report,
    )


def _row(marker: Marker, entry: Plain) -> Row:
    """Give the blank line for one of the markers that `list_card` lists."""
    if "categories" in entry:
        bands = _category_bands(marker, entry["categories"])
    else:
        texts = _band_texts(marker, entry["cuts"])
        bands = [Band(*pair) for pair in zip(texts, entry["points"], strict=True)]
    gap = Band("missing", entry["missing"]) if marker.allows_gap else None
    return Row(marker, bands, gap)


def _category_bands(marker: Marker, points_of: dict[str, int]) -> list[Band]:
    """Group a field's categories by their points, the fewest first."""
    bands = []
    for points in sorted(set(points_of.values())):
        names = [name for name in points_of if points_of[name] == points]
        bands.append(Band(" · ".join(map(marker.category, names)), points))
    return bands


def _band_texts(marker: Marker, cuts: list[float]) -> list[str]:
    """Write a number's bands. A value that equals a cut is in the higher one."""
    if not cuts:
        return ["any value"]
    if marker.grades and all(cut in marker.grades[1:] for cut in cuts):
        return _grade_texts(marker, marker.grades, [int(cut) for cut in cuts])
    between = [
        f"{marker.digits(low)} to <{marker.written(high)}"
        for low, high in pairwise(cuts)
    ]
    return [f"<{marker.written(cuts[0])}", *between, f"≥{marker.written(cuts[-1])}"]


def _grade_texts(marker: Marker, grades: range, cuts: list[int]) -> list[str]:
    """Write the bands of whole numbers, such as "1" and "2 to 3"."""
    firsts = [grades[0], *cuts]
    lasts = [*(cut - 1 for cut in cuts), grades[-1]]
    texts = [
        str(first) if first == last else f"{first} to {last}"
        for first, last in zip(firsts, lasts, strict=True)
    ]
    # An end stays open where the service would answer a grade beyond it.
    if marker.least is None or marker.least < grades[0]:
        texts[0] = f"{lasts[0]} or less"
    if marker.greatest is None or marker.greatest >= grades[-1] + 1:
        texts[-1] = f"{firsts[-1]} or more"
    return texts


def _filled(row: Row, entry: Plain, term: Plain, digits: int) -> Row:
    """Write a patient's value and points into a line, and mark the band."""
    value = term["value"]
    row = row._replace(points=term["points"])
    if value is None:
        gap = row.gap and row.gap._replace(is_own=True)
        return row._replace(value="missing", gap=gap)

    if "categories" in entry:
        own = [band.points for band in row.bands].index(term["points"])
        text = as_text(value)
    else:
        own = bisect_right(entry["cuts"], value)
        text = row.marker.written(_rounded_in_band(value, entry["cuts"], digits))
    bands = [*row.bands]
    bands[own] = bands[own]._replace(is_own=True)
    return row._replace(value=text, bands=bands)


def _rounded_in_band(value: float, cuts: list[float], fewest: int) -> float:
    """Round a value to the `fewest` digits or more, but never into another band."""
    band = bisect_right(cuts, value)
    roundings = (rounded(value, digits) for digits in range(fewest, _MOST_DIGITS + 1))
    return next(each for each in roundings if bisect_right(cuts, each) == band)


def _zones(totals: list[Plain], threshold: float) -> list[Zone]:
    """Group the totals by their answer, and within that by their printed risk."""

    def answer(total: Plain) -> str | None:
        return None if total["unclassified"] else str(total["label"])

    def printed(total: Plain) -> str:
        return risk(total["probability"], threshold)

    zones = []
    for label, group in groupby(totals, answer):
        alike = list(group)
        risks = [Risk(_span([*same]), text) for text, same in groupby(alike, printed)]
        zones.append(Zone(_span(alike), label, risks))
    return zones


def _span(totals: list[Plain]) -> range:
    return range(totals[0]["total"], totals[-1]["total"] + 1)


def _fit(bundle: Bundle, rows: list[Row], zones: list[Zone], remarks: str) -> Fit:
    texts = [
        Texts(
            title=row.marker.title,
            hint=row.marker.hint,
            bands=[band.text for band in row.bands],
            flow=row.marker.categories is not None,
        )
        for row in rows
    ]
    is_of_spectra = bundle.model.input_space.kind == "spectra"
    prose = (bundle.intended_use or "")[:_LONGEST_USE] + remarks
    if is_of_spectra:
        prose += PEAK_VALUE

    is_filled = rows[0].value is not None
    extra = _PATIENTS_EXTRA if is_filled else 0
    plot_aspect = 0.0
    if is_filled and is_of_spectra:
        extra += _CAPTION_HEIGHT
        plot_aspect = PATIENTS_ASPECT
    return fit(texts, [len(zone.risks) for zone in zones], prose, extra, plot_aspect)
