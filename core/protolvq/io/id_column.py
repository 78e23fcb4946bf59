"""Finds the column that holds a table's ids, and tells ids from row numbers."""

import re
from collections.abc import Collection, Sequence

from protolvq.dataset.ids import (
    counts_rows,
    holds_peoples_names,
    name_key,
    names_patients,
    names_row_numbers,
    suggests_ids,
)
from protolvq.errors import InvalidInputError, asking, choice, question, quoted
from protolvq.io.columns import column_names
from protolvq.io.headers import names_an_id_column
from protolvq.io.numbers import is_text
from protolvq.io.row import Row

_ROW_NUMBER_NAMES = ("", "index", "unnamed: 0")
# Without a telling name, ids are looked for among so many columns at either end.
_OUTER_COLUMNS = 30
# Among fewer rows, two columns may hold the same numbers by chance.
_FEWEST_TO_TELL = 5
# Another column rivals the best if it holds this share of as many known ids.
_RIVAL_SHARE = 0.8
# One patient who was tested twice must not hide the ids.
_SHARE_DISTINCT = 0.75
_FRACTION_OR_NEGATIVE = re.compile(r"-?\d*[.,]\d*[1-9]\d*(e.*)?|-\d+")
# Few tables have a million rows, but many patients' numbers are that long.
_ROW_NUMBER = re.compile(r"0|[1-9]\d{0,5}")


def are_row_numbers(
    ids: Sequence[str], heading: str | None, *, is_chosen: bool = False
) -> bool:
    """Tell ids that only number rows, and so mean other objects in the next table.

    `heading` is that of their column, if they came in one. `is_chosen` says that the
    sender named that column as the ids.
    """
    if heading is not None:
        if not names_row_numbers(heading):
            if is_chosen or _is_plainly_ids(heading) or suggests_ids(heading):
                return False
        elif not is_chosen:
            # A frame that was filtered, sorted or cut keeps its old numbers.
            return all(map(_ROW_NUMBER.fullmatch, ids))
    if "0" not in ids and "1" not in ids:
        return False
    return counts_rows(sorted(ids, key=lambda name: (len(name), name)))


def id_place(
    header: list[str],
    body: list[Row],
    taken: Collection[int],
    known_ids: Collection[str],
    usual: str | None = None,
) -> int | None:
    """Find the column of ids, among those that are not `taken`.

    It is the `usual` one, the one that holds `known_ids`, or else one that is told by
    its name or its text.
    """
    columns = _Candidates(header, body, taken, usual)
    worse = columns.worse_than_another(known_ids)
    if worse:
        return id_place(header, body, {*taken, *worse}, known_ids, usual)
    if columns.as_before:
        place = columns.as_before[0]
        if not known_ids or columns.overlap(place, known_ids):
            return place
    holding = columns.holding(known_ids) if known_ids else None
    return columns.by_appearance() if holding is None else holding


def _is_plainly_ids(name: str) -> bool:
    return names_an_id_column(name) and name_key(name) not in _ROW_NUMBER_NAMES


class _Candidates:
    """The columns that may hold ids, by their places, with their first cells."""

    def __init__(
        self,
        header: list[str],
        body: list[Row],
        taken: Collection[int],
        usual: str | None,
    ) -> None:
        self._header = header
        self._n_rows = len(body)
        free = [place for place in range(len(header)) if place not in taken]
        self._named = [place for place in free if self._is_named(place)]
        del self._named[_OUTER_COLUMNS:]
        self.as_before = [
            place
            for place in free
            if usual and name_key(header[place]) == name_key(usual)
        ]
        outer = [*free[:_OUTER_COLUMNS], *free[-_OUTER_COLUMNS:]]
        self._cells = {
            place: [row.cell(place) for row in body]
            for place in dict.fromkeys([*outer, *self._named, *self.as_before])
        }

    def _is_named(self, place: int) -> bool:
        name = self._header[place]
        if not name:
            return place == 0
        return names_an_id_column(name) or suggests_ids(name)

    def _is_plain(self, place: int) -> bool:
        return _is_plainly_ids(self._header[place])

    def _is_distinct(self, place: int) -> bool:
        return len(set(self._cells[place])) == self._n_rows

    def _is_text(self, place: int) -> bool:
        cells = self._cells.get(place, ())
        return 2 * sum(map(is_text, cells)) > self._n_rows

    def _counts_rows(self, place: int) -> bool:
        return counts_rows(self._cells[place])

    def _holds_names(self, place: int) -> bool:
        return holds_peoples_names(self._header[place], self._cells[place])

    def overlap(self, place: int, known_ids: Collection[str]) -> int:
        """Count the known ids that a column holds."""
        return len(set(self._cells[place]).intersection(known_ids))

    def worse_than_another(self, known_ids: Collection[str]) -> list[int]:
        """Find a frame's row numbers and people's names, where better ids exist."""
        better = [
            place
            for place in self._cells
            if (self._is_plain(place) or suggests_ids(self._header[place]))
            and self._is_nearly_distinct(place)
            and not self._holds_names(place)
        ]
        if not better:
            return []
        in_order = sorted(known_ids, key=lambda name: (len(name), name))
        can_join = any(self.overlap(place, known_ids) for place in better)
        if known_ids and not can_join and not counts_rows(in_order):
            return []
        return [
            place
            for place in self._cells
            if self._is_an_index(place) or self._holds_names(place)
        ]

    def _is_nearly_distinct(self, place: int) -> bool:
        return len(set(self._cells[place])) >= _SHARE_DISTINCT * self._n_rows

    def _is_an_index(self, place: int) -> bool:
        is_named_so = name_key(self._header[place]) in _ROW_NUMBER_NAMES
        return is_named_so and all(map(str.isdecimal, self._cells[place]))

    def holding(self, known_ids: Collection[str]) -> int | None:
        """Find the column that holds most of the known ids. Ask if two do."""
        overlaps = {place: self.overlap(place, known_ids) for place in self._cells}

        def merit(place: int) -> tuple[int, bool, bool]:
            return overlaps[place], self._is_plain(place), bool(self._header[place])

        best = max(overlaps, key=merit, default=None)
        if best is None or 2 * overlaps[best] <= min(self._n_rows, len(known_ids)):
            return None
        rivals = [
            place
            for place in overlaps
            if self._rivals(place, best, overlaps[place] / overlaps[best])
        ]
        contenders = [best, *rivals]
        plain = list(filter(self._is_plain, contenders))
        all_count_rows = all(map(self._counts_rows, contenders))
        if len(plain) == 1 and (all_count_rows or not self._counts_rows(plain[0])):
            return plain[0]
        if rivals:
            raise self._which_of(sorted(contenders[:2]))
        return best

    def _rivals(self, place: int, best: int, share: float) -> bool:
        """Tell a column that holds the ids too, but in another order."""
        # Small counts in a feature can pass for numeric ids, but they repeat.
        if not self._is_distinct(place) or self._n_rows < _FEWEST_TO_TELL:
            return False
        needed = 1 if self._counts_rows(place) else _RIVAL_SHARE
        return share >= needed and self._cells[place] != self._cells[best]

    def _which_of(self, places: list[int]) -> InvalidInputError:
        first, second = (column_names(self._header)[place] for place in places)
        text = (
            "There are two columns that hold the objects' ids, in different orders: "
            f"{quoted(first)} and {quoted(second)}. One of them may only number the "
            "rows. Which is meant?"
        )
        choices = [choice(name, id_column=name) for name in (first, second)]
        return asking(question(first, text, *choices))

    def by_appearance(self) -> int | None:
        """Find the ids by a column's name, or as a first column of text."""
        named = list(filter(self._may_be_ids, self._named))
        has_usual_name = any(names_an_id_column(self._header[place]) for place in named)
        if self._is_text(0) and not has_usual_name:
            return 0
        numbers_first = named == [0] and self._counts_rows(0) and not self._is_plain(0)
        if numbers_first and self._is_text(1) and self._is_distinct(1):
            is_enough = self._n_rows >= _FEWEST_TO_TELL and len(self._header) > 2
            return 1 if is_enough else 0
        return max(named, key=self._merit_of_name, default=None)

    def _may_be_ids(self, place: int) -> bool:
        """Tell ids from a Shannon or a body mass `index`, which is a feature."""
        if not self._header[place] or self._is_plain(place):
            return True
        are_measured = any(map(_FRACTION_OR_NEGATIVE.fullmatch, self._cells[place]))
        is_patients = names_patients(self._header[place])
        is_distinct = (
            self._is_nearly_distinct(place) if is_patients else self._is_distinct(place)
        )
        return is_distinct and not are_measured

    def _merit_of_name(self, place: int) -> tuple[bool, ...]:
        name = self._header[place]
        return (
            name_key(name) == "id",
            self._is_plain(place) and self._is_distinct(place),
            names_patients(name) and self._is_distinct(place),
            self._is_plain(place),
            not self._counts_rows(place),
            bool(name),
        )
