"""What an entry in the table of layouts says."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from protolvq.dataset.reading import Notes
from protolvq.io.layouts.headings import plain_words, without_endings
from protolvq.io.row import Row
from protolvq.io.source import Source

# A header stands among so many first rows.
_ROWS_WITH_HEADER = 12
# A tool is told by so many first headings. The samples' own may be far more.
_CELLS_TO_TELL = 100


@dataclass
class Context:
    """The file that is being read, and what has been learned about it so far.

    Attributes
    ----------
    kind : str
        The request field that holds it.
    source : Source
        The request. A layout may replace it, to say where the ids or labels are.
    notes : Notes
        What was left out.
    facts : dict
        Columns that are no features, such as each sample's patient: by heading, and
        then by the sample's id.
    failed : set of str
        The ids of the samples that the laboratory's quality control has marked.
    layout : Layout or None
        None for a table of no known tool.
    sample_pattern : str or None
        What picked the samples among the columns.
    """

    kind: str
    source: Source
    notes: Notes
    facts: dict[str, dict[str, str]] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)
    layout: "Layout | None" = None
    sample_pattern: str | None = None

    @cached_property
    def wanted(self) -> set[str]:
        """The features that the model, or the sender, names."""
        return set(self.source.wanted or ())

    @property
    def layout_name(self) -> str:
        """What the reading calls the file."""
        return self.layout.name if self.layout else "a table"

    @property
    def lone_sample(self) -> str:
        """The id of the only sample in a file that does not name it."""
        given = self.source.known_ids
        if len(given) == 1 and "labels" not in self.source.files:
            return next(iter(given))
        return without_endings(self.source.files[self.kind].name)


Finder = Callable[[list[Row], Context], int | None]
"""Gives the place among a file's first rows where the layout begins, or None."""
Unwrapper = Callable[[list[Row], Iterator[Row], Context], Iterator[Row]]
"""Gives a header and the rows below it, from the layout's first rows and the rest."""


@dataclass(frozen=True)
class Summaries:
    """Rows that a tool lists among the features, although they are none.

    Attributes
    ----------
    names : Pattern
        Matches their whole names.
    what : str
        Follows a number of rows in the reading.
    companions : tuple of str
        Ordinary words, which name such a row only beside one of `names`.
    """

    names: re.Pattern[str]
    what: str
    companions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """How one tool writes its table. Headings are given as `plain_words`.

    Attributes
    ----------
    name : str
        What the reading calls it.
    find : callable
        Recognises it.
    unwrap : callable or None
        Needed where the rows from there on are not yet a header and a table.
    has_samples_in_columns : bool
        Whether each column of that table is a sample, and each row a feature.
    feature_columns : tuple of str
        The headings of the columns that may name the features, the best first.
    families : tuple of str
        Patterns of the samples' headings, one for each quantity that the tool reports.
        Without any, every column that does not describe the features is a sample.
    usual_family : str or None
        The one to read without asking.
    annotations : tuple of str
        Patterns of headings that fit a family, but are no samples.
    measures : mapping
        In a file of one sample, from the heading of each quantity to its meaning.
    summaries : Summaries or None
        Its rows that are no features. They are found by name in any table, since they
        outlast merging and editing.
    flags : tuple of str
        The headings of the columns in which a + marks such a row.
    is_logarithmic : bool
        Whether the values are logarithms, and so no abundances.
    needs_tabs : bool
        Whether its rows differ so much that spaces may pass for its separator.
    usual_kind : str or None
        The kind to suggest, if it is sent as another.
    """

    name: str
    find: Finder
    unwrap: Unwrapper | None = None
    has_samples_in_columns: bool = True
    feature_columns: tuple[str, ...] = ()
    families: tuple[str, ...] = ()
    usual_family: str | None = None
    annotations: tuple[str, ...] = ()
    measures: Mapping[str, str] = field(default_factory=dict)
    summaries: Summaries | None = None
    flags: tuple[str, ...] = ()
    is_logarithmic: bool = False
    needs_tabs: bool = False
    usual_kind: str | None = None


def headed(*headings: str) -> Finder:
    """Recognise a layout by a header that holds all of these headings.

    Each is a regular expression for the `plain_words` of one cell.
    """
    patterns = [re.compile(heading) for heading in headings]

    def find(head: list[Row], context: Context) -> int | None:
        for position, row in enumerate(head[:_ROWS_WITH_HEADER]):
            words = list(map(plain_words, row.cells[:_CELLS_TO_TELL]))
            if all(any(map(pattern.fullmatch, words)) for pattern in patterns):
                return position
        return None

    return find


def place_of(header: Sequence[str], *headings: str) -> int | None:
    """Find the column of the first of these headings that a header has."""
    words = list(map(plain_words, header))
    for heading in headings:
        if heading in words:
            return words.index(heading)
    return None


def new_row(line: int, cells: list[str]) -> Row:
    """Make a row that has just these cells."""
    return Row(line, cells, len(cells))


def without_columns(rows: Iterable[Row], places: Collection[int]) -> Iterator[Row]:
    """Drop columns. A comment stays whole, and so does a row that has no others."""
    for row in rows:
        cells = [cell for place, cell in enumerate(row.cells) if place not in places]
        if row.is_comment or not cells:
            yield row
        else:
            yield Row(row.line, cells, row.width - len(places))
