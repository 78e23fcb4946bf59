"""Olink's exports: wide, or long with a row for each sample and assay."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from protolvq.dataset.ids import name_key
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.headers import holds_numbers
from protolvq.io.layouts import plates
from protolvq.io.layouts.headings import plain_words
from protolvq.io.layouts.layout import Context, new_row, place_of, without_columns
from protolvq.io.numbers import is_missing
from protolvq.io.row import Row

# A wide export is recognised by the names of so many first rows.
_ROWS_TO_TELL = 12
# A sample's row is told from a description by so many cells after its name.
_CELLS_TO_TELL = 20

# Older exports have no columns of types. A plain "control" may well be a patient.
_CONTROL_SAMPLE = re.compile(
    r"control[ _]sample|(neg(ative)?|plate|sample)[ _]?(ctrl|control)|ipc(\b|_)", re.I
)
_CONTROL_ASSAY = re.compile(
    r"(inc(ubation)?|amp(lification)?|ext(ension)?|det(ection)?) (ctrl|control)", re.I
)
_FAILED = ("warn", "warning", "fail", "manual_warn")


def find_wide(head: list[Row], context: Context) -> int | None:
    """Recognise a wide export, by the rows that describe its assays."""
    names = [row.name for row in head[:_ROWS_TO_TELL]]
    return 0 if "Assay" in names and "OlinkID" in names else None


def wide_table(head: list[Row], rest: Iterator[Row], context: Context) -> Iterator[Row]:
    """Give the samples' rows, with the row "Assay" as their header.

    Proteins have an OlinkID. The other columns are plates and quality flags.
    """
    names = [row.name for row in head]
    header = head[names.index("Assay")]
    olink_id_row = names.index("OlinkID")

    first_numeric = len(head)
    for position in range(olink_id_row, len(head)):
        if holds_numbers(head[position].cells[1 : _CELLS_TO_TELL + 1]):
            first_numeric = position
            break
    # Above that, a row with a digit in its name is a sample that lacks its numbers.
    between = head[olink_id_row + 1 : first_numeric]
    early_samples = [row for row in between if re.search(r"\d", row.name)]
    n_descriptions = first_numeric - 1 - len(early_samples)
    context.notes.leave_rows(n_descriptions, "describing the assays")

    olink_ids = head[olink_id_row].cells
    with_id = {place for place, cell in enumerate(olink_ids) if cell.strip()}
    dropped = {
        place: name.strip()
        for place, name in enumerate(header.cells)
        if place not in with_id
    }
    context.notes.leave_columns(dict.fromkeys(dropped.values()), "no assay")
    rows = chain([header], early_samples, head[first_numeric:], rest)
    checks = [at for at, name in dropped.items() if plain_words(name) == "qc warning"]
    return without_columns(_noting_failures(rows, checks, context), dropped)


def _noting_failures(
    rows: Iterable[Row], checks: list[int], context: Context
) -> Iterator[Row]:
    """Pass on a wide export's rows. `checks` are its columns of quality flags."""
    failed = []
    for row in rows:
        if any(row.cell(place).casefold() in _FAILED for place in checks):
            failed.append(row.name)
        yield row
    plates.note_failed_checks(failed, "QC Warning", context)


@dataclass
class _Sample:
    """A sample's first row, and its values by OlinkID."""

    first: Row
    values: dict[str, str] = field(default_factory=dict)
    has_failed: bool = False


class _LongExport:
    """Gathers the rows of a long export by sample, without the controls."""

    def __init__(self, header: list[str], context: Context) -> None:
        self._header = header
        self._context = context
        self._sample = place_of(header, "sampleid", "sample id")
        self._olink_id = place_of(header, "olinkid", "olink id")
        self._assay = place_of(header, "assay")
        self._sample_type = place_of(header, "sampletype", "sample type")
        self._assay_type = place_of(header, "assaytype", "assay type")
        self._check = place_of(header, "sampleqc", "qc warning")
        self._value = _value_place(header, context)
        self._asked_for = plates.asked_for(header, context)

        self._samples: dict[str, _Sample] = {}
        self._assays: dict[str, str] = {}
        # The type of each control, by its id.
        self._control_samples: dict[str, str] = {}
        self._control_assays: dict[str, str] = {}

    def add(self, row: Row) -> None:
        """Take the row of one sample and assay."""
        name = row.cell(self._sample)
        olink_id = row.cell(self._olink_id)
        if row.width < len(self._header) or not (name and olink_id):
            raise InvalidInputError(
                f"line {row.line}: in an Olink long export, every row needs its "
                "SampleID, its OlinkID and all other columns. Complete it or delete it."
            )
        sample_type = self._type_of_control_sample(row)
        assay_type = self._type_of_control_assay(row)
        if sample_type:
            self._control_samples[name] = sample_type
        elif assay_type:
            self._control_assays[olink_id] = assay_type
        else:
            self._add_value(row, name, olink_id)

    def _type_of_control_sample(self, row: Row) -> str | None:
        stated = row.cell(self._sample_type)
        if "control" in stated.casefold():
            return stated
        name = row.cell(self._sample)
        if stated or name in self._context.source.known_ids:
            return None
        return "named as a control" if _CONTROL_SAMPLE.match(name) else None

    def _type_of_control_assay(self, row: Row) -> str | None:
        stated = row.cell(self._assay_type)
        if stated.casefold().endswith("ctrl"):
            return stated
        assay = row.cell(self._assay)
        return assay if _CONTROL_ASSAY.match(assay) else None

    def _add_value(self, row: Row, name: str, olink_id: str) -> None:
        sample = self._samples.setdefault(name, _Sample(row))
        if olink_id in sample.values:
            raise InvalidInputError(
                f"line {row.line}: this Olink long export has a second value of "
                f"{quoted(olink_id)} for the sample {quoted(name)}, as when a sample "
                "bridges two plates. Keep one run of it, or give each its own SampleID."
            )
        for place in self._asked_for:
            if row.cell(place) != sample.first.cell(place):
                raise InvalidInputError(
                    f"line {row.line}: in this Olink long export, the rows of the "
                    f"sample {quoted(name)} differ in {quoted(self._header[place])}. "
                    "Give each sample one value of it."
                )
        sample.values[olink_id] = row.cell(self._value)
        sample.has_failed |= row.cell(self._check).casefold() in _FAILED
        self._assays.setdefault(olink_id, row.cell(self._assay) or olink_id)

    def rows(self, line: int) -> Iterator[Row]:
        """Give a header, which stands on this line, and a row for each sample."""
        self._note_what_is_set_aside()
        features = self._features()
        roles = [self._header[place] for place in self._asked_for]
        yield new_row(line, ["SampleID", *roles, *features.values()])
        for name, sample in self._samples.items():
            cells = [sample.first.cell(place) for place in self._asked_for]
            cells += [sample.values.get(olink_id, "") for olink_id in features]
            yield new_row(sample.first.line, [name, *cells])

    def _features(self) -> dict[str, str]:
        """Name the assays, by OlinkID. A protein may be measured on several panels."""
        wanted = self._context.wanted
        n_panels = Counter(self._assays.values())
        names = {}
        empty = []
        for olink_id, assay in self._assays.items():
            name = f"{assay}_{olink_id}"
            if olink_id in wanted:
                name = olink_id
            elif n_panels[assay] == 1 and name not in wanted:
                name = assay
            cells = (each.values.get(olink_id, "") for each in self._samples.values())
            if name not in wanted and all(map(is_missing, cells)):
                empty.append(name)
            else:
                names[olink_id] = name
        if empty:
            note = f"the assays {listing(empty)} (no value for any sample)"
            self._context.notes.left_out.append(note)
        return names

    def _note_what_is_set_aside(self) -> None:
        notes = self._context.notes
        plates.note_controls(self._control_samples.values(), "control sample", notes)
        plates.note_controls(self._control_assays.values(), "control assay", notes)
        if self._check is not None:
            failed = [name for name, each in self._samples.items() if each.has_failed]
            plates.note_failed_checks(failed, self._header[self._check], self._context)

        used = {self._sample, self._olink_id, self._assay, self._value}
        used.update(self._asked_for)
        unused = [name for at, name in enumerate(self._header) if at not in used]
        notes.leave_columns(unused, f"the values are {self._header[self._value]}")
        for place in plates.about_subjects(self._header):
            if place not in used:
                self._context.facts[self._header[place]] = {
                    name: sample.first.cell(place)
                    for name, sample in self._samples.items()
                }


def _value_place(header: list[str], context: Context) -> int:
    """Find the column of NPX, or else of concentrations."""
    place = place_of(header, "npx", "quantified value") or 0
    named = context.source.value_column
    if named is not None and name_key(named) != name_key(header[place]):
        # A model would not remember another column, and would read NPX in new files.
        raise InvalidInputError(
            f"value_column: an Olink long export is read by {quoted(header[place])}. "
            "To use another column, give it that heading, here and in new files."
        )
    return place


def long_table(head: list[Row], rest: Iterable[Row], context: Context) -> Iterator[Row]:
    """Give a row for each sample, and a column for each assay."""
    header = [cell.strip() for cell in head[0].cells]
    export = _LongExport(header, context)
    for row in chain(head[1:], rest):
        if not row.is_comment:
            export.add(row)
    return export.rows(head[0].line)
