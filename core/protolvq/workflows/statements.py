"""Gathers what a training request says about its columns into one dictionary.

Options such as `id_column` and `categorical` are short ways to say the same, so they
must agree with the sender's own dictionary. They overrule that of another program.
"""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from protolvq.dataset.dictionary import Column, Dictionary, Role, contradiction
from protolvq.dataset.ids import name_key
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import as_text
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import MOST_COLUMNS_LISTED
from protolvq.io.dictionaries import brought_dictionary, read_dictionary
from protolvq.io.source import FileLimits, Files, errors_about
from protolvq.io.table import headings
from protolvq.screening.labels import OWN_LABELS
from protolvq.workflows.requests import Training

# A table has at most one column in each of these roles.
_SINGLE_ROLES: tuple[Role, ...] = ("id", "group", "site", "weight", "time")


class Stated:
    """What a request says about its columns.

    Attributes
    ----------
    request : Training
        The request, with the options that its dictionary implies.
    own : Dictionary
        The sender's own entries.
    dictionary : Dictionary
        Those, over what the options and other programs' dictionaries say.
    """

    def __init__(self, request: Training, files: Files, limits: FileLimits) -> None:
        self._files = files
        self._limits = limits
        kind = request.kind(files)
        own, foreign = self._read_files(kind)
        self.own = Dictionary.of([*own, *(request.dictionary or ())])
        _check_agreement(self.own, request, files)

        implied = _implied_by_options(request, files)
        self.dictionary = self.own.over(implied).over(foreign)
        self.request = _with_roles(request, self.own, kind)
        _check_missing_values(self.dictionary, request)

    def _read_files(self, kind: str) -> tuple[list[Column], list[Column]]:
        """Give the entries of the sender's own dictionary file, and those of others."""
        own: list[Column] = []
        foreign: list[Column] = []
        if "dictionary" in self._files:
            with errors_about("dictionary"):
                file = read_dictionary(self._files["dictionary"], self._limits)
            if file.is_foreign:
                foreign += file.dictionary
            else:
                own += file.dictionary
        for part in (kind, "labels", "covariates"):
            if part in self._files:
                with errors_about(part):
                    foreign += brought_dictionary(self._files[part], self._limits)
        return own, foreign

    def headings(self, parts: Iterable[str]) -> list[str]:
        """Name all columns of some of the files, also those that were not read."""
        paths = [self._files[part] for part in parts if part in self._files]
        expected = [column.name for column in self.dictionary]
        return headings(paths, self._limits, expected)

    def check_names(self, seen: Sequence[str]) -> None:
        """Refuse an entry for a column that is nowhere, since it may be misspelt.

        `seen` are the columns that were read.
        """
        lacking = set(self.request.categorical or ()) - set(seen)
        if lacking:
            raise InvalidInputError(
                f"categorical: {listing(sorted(lacking))} is not among the columns in "
                f"use, which are {listing(seen, MOST_COLUMNS_LISTED)}."
            )
        names = [*seen, OWN_LABELS]
        if not self._unknown(names):
            return
        parts = [part for part in self._files if part != "dictionary"]
        names = list(dict.fromkeys([*names, *self.headings(parts)]))
        unknown = self._unknown(names)
        if not unknown:
            return
        names.remove(OWN_LABELS)
        similar = get_close_matches(unknown[0], names[:10_000], n=1)
        hint = f"The columns are {listing(names, MOST_COLUMNS_LISTED)}."
        if similar:
            hint = f"Did you mean {quoted(similar[0])}?"
        raise InvalidInputError(
            f"dictionary: there is no column {listing(unknown)}. {hint} Correct the "
            "name, or delete its entry."
        )

    def _unknown(self, names: Iterable[str]) -> list[str]:
        keys = set(map(name_key, names)) if self.own else set()
        # A column without a name is also called by its number alone.
        keys |= {key.removeprefix("column ") for key in keys}
        return [entry.name for entry in self.own if name_key(entry.name) not in keys]


def _label_columns(request: Training) -> list[str]:
    named = request.label_column
    return [named] if isinstance(named, str) else named or []


def _picks_features(request: Training, files: Files) -> bool:
    """Tell whether `feature_names` picks among named columns, or only names them."""
    rows = request.rows()
    are_keyed = bool(rows) and isinstance(rows[0], dict)
    are_named = are_keyed or bool(request.columns) or request.kind(files) in files
    return bool(request.feature_names) and are_named


def _roles_by_options(request: Training, files: Files) -> list[tuple[str, Role]]:
    """List each column that an option names, with the role that this gives it."""
    named: list[tuple[str, Role]] = []
    for role in _SINGLE_ROLES:
        name = getattr(request, f"{role}_column")
        if name is not None:
            named.append((name, role))
    named += [(name, "label") for name in _label_columns(request)]
    named += [(name, "covariate") for name in request.covariate_columns or ()]
    if _picks_features(request, files):
        named += [(str(name), "feature") for name in request.feature_names or ()]
    return named


def _check_agreement(own: Dictionary, request: Training, files: Files) -> None:
    """Refuse options that contradict the sender's dictionary."""
    for name, role in _roles_by_options(request, files):
        entry = own.get(name)
        if entry is not None and entry.role not in (None, role):
            raise contradiction(name, "role", entry.role, role)
    for name in request.categorical or ():
        entry = own.get(name)
        if entry is not None and entry.type == "number":
            raise contradiction(name, "type", "number", "category")

    for role in _SINGLE_ROLES:
        names = [*own.named(role), *filter(None, [getattr(request, f"{role}_column")])]
        _check_one_column(role, names)
    # An option may pick one among the dictionary's several outcomes.
    outcomes = own.named("label")
    for name in _label_columns(request):
        if outcomes and name_key(name) not in map(name_key, outcomes):
            _check_one_column("label", [*outcomes, name])


def _check_one_column(role: Role, names: Sequence[str]) -> None:
    if len(set(map(name_key, names))) > 1:
        raise InvalidInputError(
            f"dictionary: the role {role} is given to {listing(names)}, in the "
            f"dictionary or by {role}_column. Keep one."
        )


def _check_missing_values(dictionary: Dictionary, request: Training) -> None:
    codes = MissingCodes(request.missing_codes())
    if not codes:
        return
    for column in dictionary:
        both = [value.code for value in column.values if value.code in codes]
        if both and not column.usual_gaps:
            raise InvalidInputError(
                f"missing_values: {quoted(both[0])} is a value of "
                f"{quoted(column.name)} in the dictionary. Give the code there, as "
                "`missing` of the columns that it applies to."
            )


def _implied_by_options(request: Training, files: Files) -> list[Column]:
    """Give the entries that options stand for. A column's first role counts."""
    roles: dict[str, Role] = {}
    # A covariate from another file may share its name with a feature.
    is_elsewhere = "labels" in files or "covariates" in files or request.covariates
    for name, role in reversed(_roles_by_options(request, files)):
        if name and not (role == "covariate" and is_elsewhere):
            roles[name] = role
    entries = [Column(name=name, role=role) for name, role in roles.items()]
    for name in request.categorical or ():
        entries.append(Column(name=name, type="category"))
    # The options say nothing of a column's gaps.
    return [
        entry.updated(usual_gaps=bool(entry.type)) for entry in Dictionary.of(entries)
    ]


def _with_roles(request: Training, own: Dictionary, kind: str) -> Training:
    """Fill in the options that name columns, from the dictionary's roles."""
    options: dict[str, object] = {}
    for role in _SINGLE_ROLES:
        if own.named(role):
            options[f"{role}_column"] = own.named(role)[0]
    if kind == "series" and request.horizon is None:
        # Without a horizon, a series' column of times is that of its points.
        options.pop("time_column", None)
    outcomes = own.named("label")
    if outcomes and request.label_column is None:
        options["label_column"] = outcomes if len(outcomes) > 1 else outcomes[0]
    if own.named("covariate"):
        listed = [*(request.covariate_columns or ()), *own.named("covariate")]
        by_key = {name_key(name): name for name in listed}
        options["covariate_columns"] = list(by_key.values())
    return request.model_copy(update=options)


def positive_class(request: Training, label: Column) -> str | None:
    """Name the positive class as the model will, whichever spelling the request has."""
    name_of = {value.code: value.name for value in label.values}
    if request.positive_class is not None:
        named = as_text(request.positive_class)
        return name_of.get(named, named)
    codes = name_of.keys() - set(label.missing)
    return name_of["1"] if codes == {"0", "1"} else None
