"""The one step that turns what the sender said, and what was found, into a dictionary.

What the sender stated wins. A finding that is certain is applied, and its entry gets a
note. One that could go either way, and would change the model, is a question.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Ints
from protolvq.dataset.decoding import Misfit, Unlisted
from protolvq.dataset.dictionary import UNUSED_ROLES, Column, Dictionary
from protolvq.dataset.ids import names_patients
from protolvq.dataset.objects import Dataset, numbered
from protolvq.errors import InvalidInputError, Question, question, quoted
from protolvq.screening import column_types, gap_codes, roles, sites, wide
from protolvq.screening.bounds import impossible_values, refuse_unlisted
from protolvq.screening.column_types import ReadColumn
from protolvq.screening.entries import plain_numbers, with_observations
from protolvq.screening.leaks import as_copy, could_be_chance
from protolvq.screening.number_columns import codes_question, read_numbers
from protolvq.screening.observed import Finding, Observed
from protolvq.screening.type_questions import type_questions

# Beyond so many columns, a table is one of many like measurements.
_WIDEST_CLINICAL_TABLE = 200
_NAMED_ROLES = ("id", "label", "group", "site", "weight", "time")


@dataclass(frozen=True)
class Statements:
    """What the sender said about a table, and what else the policy must know.

    Attributes
    ----------
    dictionary : Dictionary
        All that is stated.
    own : Dictionary
        The sender's own part of that. An answer can overrule only the rest.
    labels : ndarray
        Each object's class, as a code.
    categorical : collection of str
        The columns that the option names, which are thus meant to be used.
    with_gaps : mapping
        The options that a table of numbers needs, once it has gaps.
    knows_patients : bool
        Whether groups, a column's name or the ids already tell whose each row is.
    summaries : mapping
        The columns that a tool lists among the features, each with what it is instead.
    horizon : float or None
        The request's, if it has one.
    """

    dictionary: Dictionary
    own: Dictionary
    labels: Ints
    categorical: Collection[str] = ()
    with_gaps: Mapping[str, object] = field(default_factory=dict)
    knows_patients: bool = False
    summaries: Mapping[str, str] = field(default_factory=dict)
    horizon: float | None = None

    def own_entry(self, name: str) -> Column:
        """Give what the sender said of a column, and no other program."""
        return self.own.get(name) or Column(name=name)

    def about(self, name: str) -> Column:
        """Give a column's entry, under the name that the table has for it."""
        stated = self.dictionary.get(name)
        # Without a header, a role's column is counted from 1 and a feature from 0.
        is_another = (
            name.isdecimal() and stated is not None and stated.role in _NAMED_ROLES
        )
        if stated is None or is_another:
            return Column(name=name)
        return stated.updated(name=name)


class Described(NamedTuple):
    """The full entries of some columns, and what must be asked before they hold."""

    columns: list[Column]
    questions: list[Question]


def describe_cells(table: Dataset, said: Statements) -> Described:
    """Describe a table of records or covariates."""
    names = table.columns or []
    described = Described([], [])
    used = []
    for name, cells in zip(names, table.values.T, strict=True):
        stated = said.about(name)
        if stated.role in UNUSED_ROLES:
            described.columns.append(stated)
            continue
        read = column_types.read_column(stated, cells.tolist())
        finding = _unusable(read, stated, table) or _role(read.observed, table, said)
        if _applied(finding, read.observed, described):
            used.append(read.observed)
            own = said.own_entry(name)
            asked = type_questions(stated, own, read, table.ids)
            described.questions.extend(asked)
            refuse_unlisted(read, table)
    _ask_about_values(used, table, said, described)
    return described


def describe_numbers(table: Dataset, said: Statements) -> Described:
    """Describe a table of vectors."""
    names = table.columns or []
    summary = wide.summary(table.values)
    is_examined = np.ones(len(names), bool)
    if _is_wide(table):
        is_examined = wide.worth_a_look(table.values, names, said.labels, summary)

    described = Described([], [])
    used = []
    for place, name in enumerate(names):
        stated = said.dictionary.get(name)
        if stated is None and not is_examined[place] and name not in said.summaries:
            described.columns.append(plain_numbers(name, summary, place))
        elif stated is not None and stated.role in UNUSED_ROLES:
            described.columns.append(said.about(name))
        else:
            entry = said.about(name)
            observed = read_numbers(entry, table.values[:, place])
            finding = _role(observed, table, said)
            if finding is None and (stated is not None or not _is_wide(table)):
                finding = codes_question(entry, said.own_entry(name), observed)
            if _applied(finding, observed, described):
                used.append(observed)
    _ask_about_values(used, table, said, described)
    return described


def describe_facts(
    table: Dataset, names: Sequence[str], reason: str, said: Statements
) -> Described:
    """Leave out some columns of numbers for one reason, and ask about a site."""
    described = Described([], [])
    for name in names:
        stated = said.about(name)
        if stated.role is None:
            cells = table.values[:, (table.columns or []).index(name)].tolist()
            observed = column_types.read_column(stated, cells).observed
            site = sites.as_site(observed, said.labels, may_use=False)
            described.questions.extend(filter(None, [site]))
            stated = Column(name=name, role="ignore", note=reason)
        described.columns.append(stated)
    return described


def describe_others(objects: Dataset, said: Statements) -> Described:
    """Describe the columns that are no features, such as a labels file's further ones.

    A site among them is asked about, and so is text that stood among numbers.
    """
    described = Described([], [])
    for name, cells in objects.others.items():
        stated = said.about(name)
        if stated.role == "feature":
            raise InvalidInputError(
                f"dictionary: {quoted(name)} cannot be a feature of {objects.kind}. "
                "Give it the role covariate, or send the table as records."
            )
        if stated.role is not None:
            described.columns.append(stated)
            continue
        finding = _about_other(stated, cells, objects, said)
        if isinstance(finding, dict):
            described.questions.append(finding)
        described.columns.append(
            Column(name=name, role="ignore", note=_reason(finding))
        )
    return described


def _about_other(
    stated: Column, cells: Sequence[str], objects: Dataset, said: Statements
) -> Finding:
    observed = column_types.read_column(stated, cells).observed
    site = sites.as_site(observed, said.labels, may_use=False, values=objects.values)
    if site is not None or stated.name not in objects.text_columns:
        return site
    if observed.categories:
        certain = roles.is_empty_or_constant(observed) or roles.as_text_column(observed)
        copy = as_copy(observed, said.labels)
        if certain or isinstance(copy, str):
            return certain or copy

    text = (
        f"The column {quoted(stated.name)} holds text, which is not a number, and "
        "vectors hold only numbers. To use it as a category, send the table as records."
    )
    choices = [observed.says("Leave the column out", role="ignore")]
    if names_patients(stated.name):
        choices.append(observed.says("It names each row's patient", role="group"))
    elif observed.categories:
        choices.append(observed.says("Use it as a covariate", role="covariate"))
    return question(stated.name, text, *choices)


def _is_wide(table: Dataset) -> bool:
    return len(table.columns or ()) > _WIDEST_CLINICAL_TABLE


def _reason(finding: Finding) -> str | None:
    return finding if isinstance(finding, str) else None


def _applied(finding: Finding, observed: Observed, described: Described) -> bool:
    """Add a column's entry and question. Tell whether the column may still be used."""
    if isinstance(finding, str):
        left_out = Column(name=observed.name, role="ignore", note=finding)
        described.columns.append(left_out)
        return False
    if finding is not None:
        described.questions.append(finding)
    described.columns.append(with_observations(observed))
    return True


def _unusable(read: ReadColumn, stated: Column, table: Dataset) -> Finding:
    """Find a field that could not be compared, whether or not it was asked for."""
    observed = read.observed
    has_misfits = any(isinstance(value, Misfit | Unlisted) for value in read.decoded)
    # Fields without names are matched by position, so harmless ones keep their place.
    width = table.values.shape[1]
    is_nameless = observed.name.isdecimal() and table.columns == numbered(width)
    if not has_misfits and not is_nameless:
        useless = roles.is_empty_or_constant(observed)
        if useless:
            return useless
    if observed.is_number or stated.type or stated.values:
        return None
    return roles.as_text_column(observed)


def _role(observed: Observed, table: Dataset, said: Statements) -> Finding:
    """Find what a column is, if not a feature. What is certain comes first."""
    is_named_covariate = table.kind == "covariates" and bool(table.picked)
    if observed.column.role or is_named_covariate or len(observed.levels) == 0:
        return None
    if observed.name in said.summaries:
        return said.summaries[observed.name]
    findings: list[Finding] = [roles.as_follow_up(observed, said.labels, said.horizon)]
    if not table.picked:
        findings += _ids_dates_and_copies(observed, table, said)
    if observed.name not in said.categorical:
        findings.append(sites.as_site(observed, said.labels, may_use=True))
    certain = [finding for finding in findings if isinstance(finding, str)]
    return next(filter(None, [*certain, *findings]), None)


def _ids_dates_and_copies(
    observed: Observed, table: Dataset, said: Statements
) -> list[Finding]:
    labels = said.labels
    findings = []
    is_wide = _is_wide(table)
    varies = len(observed.known) >= roles.FEWEST_OBJECTS and len(observed.levels) > 1
    if observed.is_number and varies:
        has_ids = table.ids is not None
        findings.append(roles.as_date(observed, is_wide=is_wide))
        findings.append(roles.as_id(observed, has_ids=has_ids, is_wide=is_wide))
    if varies and not is_wide and not said.knows_patients:
        findings.append(roles.as_patients(observed))
    if not could_be_chance(labels, table.values.shape[1]):
        findings.append(as_copy(observed, labels))
    return findings


def _ask_about_values(
    used: Sequence[Observed], table: Dataset, said: Statements, described: Described
) -> None:
    """Ask about impossible values, and about those that may be codes for a gap."""
    for observed in used:
        impossible = impossible_values(
            observed, table, said.own_entry(observed.name), said.with_gaps
        )
        if impossible is not None:
            described.questions.append(impossible)
    suspects = gap_codes.suspects(used, is_wide=_is_wide(table))
    described.questions.extend(gap_codes.code_questions(suspects, **said.with_gaps))
