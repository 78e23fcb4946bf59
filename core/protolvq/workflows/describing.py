"""Settles what every column of a training request means, or asks all that is open."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from protolvq.dataset import labels
from protolvq.dataset.decoding import with_coded_gaps
from protolvq.dataset.dictionary import UNUSED_ROLES, Column, Dictionary, Role, Value
from protolvq.dataset.follow_up import Endpoint
from protolvq.dataset.ids import name_key, names_patients
from protolvq.dataset.objects import Dataset
from protolvq.dataset.values import first_cell
from protolvq.dataset.votes import COLUMN, label_columns, with_votes
from protolvq.errors import (
    Choice,
    InvalidInputError,
    Question,
    asking,
    choice,
    listing,
    question,
)
from protolvq.io.layouts.summaries import summaries_among
from protolvq.kinds.base import Kind
from protolvq.kinds.inputs import find_kind
from protolvq.kinds.table import KINDS
from protolvq.screening import policy
from protolvq.screening.applying import applied, noting_left_out
from protolvq.screening.column_types import without_clashes
from protolvq.screening.follow_up import takes_times, with_times_or_unlabelled
from protolvq.screening.labels import (
    OWN_LABELS,
    doubtful_classes,
    doubtful_question,
    two_spellings_question,
    unlabelled_question,
    with_meanings,
    without_labels,
)
from protolvq.screening.leaks import label_codes
from protolvq.screening.raters import voting_of
from protolvq.screening.repeats import by_ids
from protolvq.workflows.endpoint import check_needs_no_times, settle_endpoint
from protolvq.workflows.statements import Stated, positive_class

# The roles that a question may offer, each of which has one column.
_OFFERED_ROLES = frozenset({"site", "group", "time"})


class Describing:
    """Takes training objects through the steps that settle their dictionary.

    A step that meets a doubt notes its question and goes on with a likely reading, so
    that all questions are asked at once. Nothing is trained on such a reading.

    Attributes
    ----------
    positive_class : str or None
        The class that the request names, or that its labels' codes imply.
    endpoint : Endpoint or None
        The event and the horizon, where the request has times.
    ignored : list of Column
        The columns that the sender, or a finding among the features, left out.
    """

    def __init__(self, stated: Stated, kind: Kind) -> None:
        self._stated = stated
        self._request = stated.request
        self._kind = kind
        self._questions: list[Question] = []
        self._label_entries: list[Column] = []
        self.positive_class: str | None = None
        self.endpoint: Endpoint | None = None
        self.ignored: list[Column] = []

    @property
    def time_entry(self) -> Column | None:
        """The entry of the column that holds the times of follow-up, if one does."""
        name = self._request.time_column
        return self._entry(name, "time") if name else None

    def _entry(self, name: str, role: Role) -> Column:
        stated = self._stated.dictionary.get(name) or Column(name=name)
        return stated.updated(role=role)

    def with_labels(self, objects: Dataset) -> Dataset:
        """Give the objects that have a label, each spelt as its class."""
        request = self._request
        only_column = objects.reading.label_column or OWN_LABELS
        names = list(label_columns(objects)) or [only_column]
        cells = objects.text["label"]
        entries = [without_clashes(self._entry(name, "label"), cells) for name in names]
        by_role = {f"{COLUMN}{entry.name}": entry for entry in entries}
        by_role["label"] = entries[0]
        if request.group_column:
            by_role["group"] = self._entry(request.group_column, "group")
        if request.site_column:
            by_role["site"] = self._entry(request.site_column, "site")
        objects = with_meanings(objects, by_role)
        self.positive_class = positive_class(request, entries[0])

        voting = request.votes
        if len(names) > 1 and voting is None:
            described = self._stated.own.named("label")
            voting = voting_of(label_columns(objects), self.positive_class, described)
        objects = with_votes(objects, voting)
        if voting == "classes":
            entries = [Column(name=name, role="label") for name in names]
        self._label_entries = entries
        has_times = "time" in objects.text
        if has_times and request.unlabelled == "skip":
            objects = with_times_or_unlabelled(objects, self.time_entry)
        objects = self._without_unknown_labels(objects, entries)
        if has_times:
            settled = settle_endpoint(objects, request, entries[0], self.time_entry)
            self.endpoint = settled.endpoint
            self._questions += settled.questions
        return objects

    def _without_unknown_labels(
        self, objects: Dataset, entries: Sequence[Column]
    ) -> Dataset:
        square = self._kind.is_pairwise
        own = self._stated.own.get(entries[0].name)
        listed = []
        if own is not None and own.values:
            listed = [value.name for value in entries[0].values]
        is_listed = bool(listed)
        missing = labels.missing_names(objects.text["label"], "labels", classes=listed)
        if missing and self._request.unlabelled != "skip":
            asked = unlabelled_question(objects, missing, entries, is_listed=is_listed)
            self._questions.append(asked)
        objects = without_labels(objects, missing, square=square)

        cells = objects.text["label"]
        mixed = two_spellings_question(cells, entries[0])
        if mixed is not None:
            self._questions.append(mixed)
        doubtful = doubtful_classes(cells, listed)
        if not doubtful:
            return objects
        asked = doubtful_question(cells, doubtful, entries, is_listed=is_listed)
        self._questions.append(asked)
        if set(cells) <= set(doubtful):
            raise asking(*self._questions)
        return without_labels(objects, doubtful, square=square)

    def with_dictionary(self, objects: Dataset) -> Dataset:
        """Describe every column, and leave out those that are not used.

        Raises
        ------
        InvalidInputError
            With all questions that are open, also those about the labels.
        """
        said = self._statements(objects)
        features = self._kind.describe(objects, said)
        covariates = policy.Described([], [])
        if objects.covariates is not None:
            covariates = policy.describe_cells(objects.covariates, said)
        covariate_keys = {name_key(column.name) for column in covariates.columns}
        unused = {
            name: cells
            for name, cells in objects.others.items()
            if name_key(name) not in covariate_keys
            and name != objects.reading.id_column
        }
        others = policy.describe_others(replace(objects, others=unused), said)

        roles = self._role_entries(objects)
        covariate_entries = _as_covariates(covariates.columns)
        every_column = [*roles, *features.columns, *covariate_entries, *others.columns]
        self._stated.check_names([column.name for column in every_column])
        taken = objects.text.keys() & _OFFERED_ROLES
        if not takes_times(objects):
            taken.add("time")
        self._questions += _with_single_roles(
            [*features.questions, *others.questions], taken
        )
        # None of these roles can be read from a file of covariates.
        self._questions += _with_single_roles(covariates.questions, _OFFERED_ROLES)
        self._ask(objects, features.columns)
        if self.endpoint is None:
            check_needs_no_times(self._request)

        self.ignored = self._ignored(features.columns)
        objects = applied(objects, features.columns)
        in_table = [
            entry for entry in others.columns if entry.name in objects.text_columns
        ]
        objects = noting_left_out(objects, in_table)
        objects = self._with_covariates(objects, covariates.columns)
        return replace(objects, dictionary=self._whole_dictionary(every_column))

    def _ignored(self, features: Sequence[Column]) -> list[Column]:
        """Give the unused columns with their roles. Another outcome is ignored."""
        predicted = {name_key(entry.name) for entry in self._label_entries}
        roles: dict[str, Role | None] = {}
        for column in (*self._stated.own, *features):
            if column.name == self._request.time_column:
                continue
            if column.role in UNUSED_ROLES:
                roles[column.name] = column.role
            elif column.role == "label" and name_key(column.name) not in predicted:
                roles[column.name] = "ignore"
        return [Column(name=name, role=role) for name, role in roles.items()]

    def _refuses_gaps(self) -> bool:
        return "impute" in self._kind.takes_options and self._request.impute is None

    def _statements(self, objects: Dataset) -> policy.Statements:
        with_gaps = {"impute": "median"} if self._refuses_gaps() else {}
        return policy.Statements(
            self._stated.dictionary,
            self._stated.own,
            label_codes(objects.text["label"]),
            categorical=self._request.categorical or (),
            with_gaps=with_gaps,
            knows_patients=_knows_patients(objects),
            summaries=_summary_columns(objects),
            horizon=self._request.horizon,
        )

    def _ask(self, objects: Dataset, features: Sequence[Column]) -> None:
        """Raise the open questions, and with them those that come later anyway."""
        if self._refuses_gaps():
            self._questions += _gap_questions(objects, features)
        if not self._questions:
            return
        label_names = {entry.name for entry in self._label_entries}
        are_classes_open = any(
            asked["column"] in label_names and _is_about_classes(asked)
            for asked in self._questions
        )
        classes = sorted(set(objects.text["label"]))
        if are_classes_open and self._request.positive_class is not None:
            _without_positive_class(self._questions, label_names)
        # With times, the question about the event stands in its place.
        is_positive_open = self.positive_class is None and "time" not in objects.text
        if is_positive_open and not are_classes_open:
            self._questions += labels.positive_questions(classes)
        if self._request.validation.folds or self._request.validation.repeats > 1:
            _replace_folds(self._questions)
        raise asking(*self._questions)

    def _role_entries(self, objects: Dataset) -> list[Column]:
        """Give the entries of the columns of ids, labels and the like."""
        request = self._request
        names: dict[Role, str | None] = {
            "id": objects.reading.id_column,
            "group": request.group_column,
            "site": request.site_column,
            "weight": request.weight_column,
            "time": request.time_column,
        }
        entries = [self._entry(name, role) for role, name in names.items() if name]
        sizes = labels.class_sizes(objects.text["label"])
        for entry in self._label_entries:
            if objects.votes is None:
                entry = entry.updated(
                    type="category",
                    values=_with_classes(entry.values, sizes),
                    categories=sizes,
                )
            is_column = entry.name != OWN_LABELS or objects.reading.label_column
            entries.append(entry if is_column else entry.updated(role=None))
        return entries

    def _with_covariates(self, objects: Dataset, columns: Sequence[Column]) -> Dataset:
        if objects.covariates is None:
            return objects
        table = applied(objects.covariates, columns)
        if "label" in table.text and not table.picked:
            raise InvalidInputError(
                "covariate_columns: the covariates file also holds the labels, so some "
                f"of {listing(table.columns or (), 40)} may be known only after the "
                "diagnosis. Name the ones to use in covariate_columns (--covariate)."
            )
        table = find_kind("records").screen(replace(table, text=objects.text))
        reading = table.reading
        left_out = [f"of the covariates, {note}" for note in reading.left_out]
        return replace(objects, covariates=table).with_notes(
            table.warnings,
            left_out,
            covariate_columns=table.columns or [],
            found=[*objects.reading.found, *reading.found],
        )

    def _whole_dictionary(self, columns: Sequence[Column]) -> Dictionary:
        """Join all entries. A column that has two roles keeps the first."""
        codes = self._request.missing_codes()
        by_name: dict[str, Column] = {}
        for column in columns:
            if codes and column.role in ("feature", "covariate", "label"):
                missing = tuple(dict.fromkeys([*column.missing, *codes]))
                column = column.updated(missing=missing)
            by_name.setdefault(column.name, column)
        for name in self._unread_columns(set(by_name)):
            stated = self._stated.dictionary.get(name) or Column(name=name)
            role = "time" if stated.role == "time" else "ignore"
            by_name[name] = Column(name=name, role=role)
        return Dictionary(tuple(by_name.values()))

    def _unread_columns(self, read: set[str]) -> list[str]:
        """Name the columns that a file's reader passed over as it was told to.

        They must stay out when this dictionary is sent back.
        """
        stated = self._stated.dictionary
        may_have_some = self._request.feature_names or stated.named(*UNUSED_ROLES)
        if not may_have_some or not KINDS[self._kind.name].has_entry_form:
            return []
        headings = self._stated.headings([self._kind.name])
        # In a table with a column for each object, the headings are ids.
        if read.isdisjoint(headings[1:]):
            return []
        keys = set(map(name_key, read))
        return [name for name in headings if name_key(name) not in keys]


def _summary_columns(objects: Dataset) -> dict[str, str]:
    """Find a tool's counters among features that were not picked, with the reason."""
    if objects.picked:
        return {}
    found = summaries_among(objects.columns or ())
    return {name: f"a column {summaries.what}" for name, summaries in found.items()}


def _knows_patients(objects: Dataset) -> bool:
    if "group" in objects.text or by_ids(objects.ids or []) is not None:
        return True
    names = [objects.reading.id_column or "", *objects.others, *(objects.columns or ())]
    return any(names_patients(name, or_records=True) for name in names)


def _with_single_roles(
    questions: Iterable[Question], taken: Iterable[str]
) -> list[Question]:
    """Offer the roles of site, group and time once at most: each has one column."""
    given = set(taken)
    kept = []
    for asked in questions:
        offered = [_role_of(answer) for answer in asked["choices"]]
        pairs = zip(asked["choices"], offered, strict=True)
        choices = [answer for answer, role in pairs if role not in given]
        # An unused column that can take no role is left out anyway.
        if len(choices) > 1 or len(choices) == len(offered):
            kept.append(question(asked["column"], asked["text"], *choices))
        given |= _OFFERED_ROLES.intersection(offered)
    return kept


def _is_about_classes(asked: Question) -> bool:
    """Tell a question about the labels whose answer may add a class."""
    return any("dictionary" in answer["options"] for answer in asked["choices"][1:])


def _role_of(answer: Choice) -> str:
    if "time_column" in answer["options"]:
        return "time"
    entries = answer["options"].get("dictionary", [{}])
    return str(entries[0].get("role"))


def _with_classes(values: Sequence[Value], classes: Iterable[str]) -> tuple[Value, ...]:
    """Add the classes that an entry's values lack."""
    listed = {value.name for value in values}
    return (*values, *(Value(name) for name in classes if name not in listed))


def _without_positive_class(questions: Sequence[Question], columns: set[str]) -> None:
    """Make each choice of a further class take back the positive class."""
    for asked in questions:
        if asked["column"] not in columns or not _is_about_classes(asked):
            continue
        for answer in asked["choices"][1:]:
            answer["text"] += ", without the positive class that was named"
            answer["options"]["positive_class"] = None


def _replace_folds(questions: Sequence[Question]) -> None:
    """Make each choice of sites take back the folds that the request named."""
    for asked in questions:
        for answer in asked["choices"]:
            if _role_of(answer) == "site":
                answer["text"] += ", without the folds and repeats that were asked for"
                answer["options"]["validation"] = {"folds": None, "repeats": 1}


def _gap_questions(objects: Dataset, features: Sequence[Column]) -> list[Question]:
    """Ask before filling the gaps of a table of numbers."""
    names = [column.name for column in features if column.gaps]
    if not names:
        return []
    columns = objects.columns or []
    values = objects.values[:, [columns.index(names[0])]]
    is_gap = np.isnan(with_coded_gaps(values, names[:1], Dictionary(tuple(features))))
    cell, _ = first_cell(values, is_gap, objects.ids, names)
    text = f"The value in {cell} is missing (NaN), and {objects.kind} need every value."
    filling = choice("Fill each gap with its column's median", impute="median")
    return [question(names[0], text, filling)]


def _as_covariates(columns: Sequence[Column]) -> list[Column]:
    return [
        column.updated(role="covariate") if column.role == "feature" else column
        for column in columns
    ]
