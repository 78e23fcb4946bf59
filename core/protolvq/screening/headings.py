"""What a column's name suggests. A name alone never decides; see `roles.py`."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from itertools import filterfalse

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_a-z]?[^\W\d_A-Z]+|\d+")

_DATE_WORDS = {"date", "datum", "fecha", "dob", "dt", "timestamp", "datetime"}
_YEAR_WORDS = {"year", "yr", "jahr"}
_TIME_WORDS = {
    *("time", "duration", "day", "days", "week", "weeks", "wks", "month", "months"),
    *("mos", "years", "yrs", "zeit", "tage", "monate", "jahre", "temps", "jours"),
    *("mois", "tiempo", "dias", "meses"),
}
_TIME_UNITS = {
    "days": {"d", "day", "days", "tage", "jours", "dias"},
    "weeks": {"wk", "wks", "week", "weeks", "wochen"},
    "months": {"mo", "mos", "month", "months", "monate", "mois", "meses"},
    "years": {"y", "yr", "yrs", "year", "years", "jahre"},
}
# These mark a time that is known at the start, as an age is.
_PAST_WORDS = {"age", "aged", "ago", "before", "prior", "previous", "pack", "onset"}
_FOLLOW_UP = re.compile(
    r"follow ?up|\bfup?\b|\bsurviv|\bsurv\b|\bcensor|berleb|nachbeob|suivi|seguimiento"
    r"|\b(los|stay|tte|lenfol)\b|\blast (contact|seen|visit)"
    r"|\b([a-z]{1,2}|rfs|pfs|dfs|surv|event|obs)(time|days)\b"
    r"|\b(time|days|weeks|months|years) (to|until|at risk|alive|observed|[io]n study)\b"
    r"|\b(event|observation|obs|death) (time|days|months|years)\b"
    r"|\b(t|tt|time|days|months|years) ?(to|2)? ?"
    r"(death|dth|dead|event|relapse|recur|cens)"
    r"|\b(tt[dfr]|p ?(years|yrs)|person (years|time))\b|beobachtung"
)
# The time that blood takes to clot is a measurement.
_TIME_IN_A_WORD = re.compile(
    r"(?<!pro)time|days|months|dauer|zeit|dura[tc]|duree|duur|delai|tempo\b"
)
# Overall survival and its like. Elsewhere in a name, "os" is the left eye.
_ENDPOINTS = {"os", "pfs", "dfs", "rfs", "efs", "dss", "dmfs", "ttp", "dfi", "pfi"}
_FILLERS = {"in", "of", "total", "t", "d", "m", "y", "mo"}

_BEFORE_A_PLACE = (
    "(study|trial|clinical|medical|source|data|(recruit|collect|enrol|treat|sampl)\\w*)"
)
_AFTER_A_PLACE = r"(id|no|nr|num|number|code|name)"
_SITE = re.compile(
    rf"({_BEFORE_A_PLACE} ?)?"
    r"(site|cent(er|re|ro)|zentrum|hospital|hosp|inst|institution|facility|klinik"
    r"|hopital|krankenhaus|standort|ospedale|ziekenhuis|sjukhus|szpital)"
    rf"( ?{_AFTER_A_PLACE})?|(redcap )?data access group"
)
_SITE_IN_A_VALUE = re.compile(r"hospital|klinik|\b(site|cent(er|re)|clinic)\b")
_BATCH = re.compile(
    rf"(({_BEFORE_A_PLACE}|seq\w*) ?)?"
    r"(clinic|batch|plate|run|cohort|study|dataset|lab|laboratory|country|scanner)"
    rf"( ?{_AFTER_A_PLACE})?"
)

_CODE_WORDS = {
    *("code", "icd", "cpt", "drg", "snomed", "loinc", "atc", "zip", "zipcode"),
    *("postcode", "plz", "race", "ethnicity"),
}
_LABEL = re.compile(r"label|diagnos|\b(dx|class|outcome|target|status|case|y)\b")


@lru_cache(maxsize=64)
def _words(name: str) -> tuple[str, ...]:
    """Split a name such as "followUp_days" into its words, in lower case."""
    letters = unicodedata.normalize("NFKD", name)
    unaccented = "".join(filterfalse(unicodedata.combining, letters))
    return tuple(word.casefold() for word in _WORD.findall(unaccented))


def _phrase(name: str) -> str:
    return " ".join(_words(name))


def names_date(name: str) -> bool:
    """Tell a name that speaks of a date. An age or a time since a date is none."""
    words = set(_words(name))
    span_words = _PAST_WORDS | (_TIME_WORDS - {"time"})
    return bool(words & _DATE_WORDS) and words.isdisjoint(span_words)


def names_year(name: str) -> bool:
    """Tell a name that may stand for a calendar year."""
    return any(word.removesuffix("s") in _YEAR_WORDS for word in _words(name))


def names_follow_up(name: str) -> bool:
    """Tell a name that a time of follow-up goes by, such as `days` or `os_months`."""
    words = set(_words(name))
    if words & _PAST_WORDS and not _FOLLOW_UP.match(_phrase(name)):
        return False
    if _FOLLOW_UP.search(_phrase(name)):
        return True
    times = _TIME_WORDS | _ENDPOINTS
    return bool(words & times) and words <= times | _FILLERS


def names_duration(name: str) -> bool:
    """Tell the name of any span of time that may have ended after the start."""
    words = set(_words(name))
    has_time = bool(words & _TIME_WORDS) or _TIME_IN_A_WORD.search(_phrase(name))
    return bool(has_time) and not words & _PAST_WORDS


def time_unit(name: str) -> str | None:
    """Give the unit of time that a name holds, such as months for `os_months`."""
    words = set(_words(name))
    units = [unit for unit, spellings in _TIME_UNITS.items() if words & spellings]
    return units[0] if len(units) == 1 else None


def are_sites(values: Collection[str]) -> bool:
    """Tell categories that are all called as sites are, such as "Site 3"."""
    return bool(values) and all(
        _SITE_IN_A_VALUE.search(_phrase(value)) for value in values
    )


def names_site(name: str) -> bool:
    """Tell a name for the place where a patient was enrolled."""
    return _SITE.fullmatch(_phrase(name)) is not None


def names_batch(name: str) -> bool:
    """Tell a name for objects that were collected or measured together."""
    return _BATCH.fullmatch(_phrase(name)) is not None


def names_codes(name: str) -> bool:
    """Tell a name whose numbers are likely to be codes, such as `icd9_code`."""
    return not _CODE_WORDS.isdisjoint(_words(name))


def names_label(name: str) -> bool:
    """Tell a name that a diagnosis or an outcome goes by."""
    return _LABEL.search(_phrase(name)) is not None


def is_telling(name: str) -> bool:
    """Tell whether a name suggests anything but a measurement."""
    tests = (names_date, names_year, names_follow_up, names_duration, names_site)
    return any(test(name) for test in (*tests, names_batch, names_codes, names_label))
