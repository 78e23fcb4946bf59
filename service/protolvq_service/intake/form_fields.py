"""The forms' fields: what each is called, and what it takes."""

from collections.abc import Mapping
from typing import Literal, NamedTuple


class Field(NamedTuple):
    """A form's field for an option of the API.

    Attributes
    ----------
    control : str
        A `column` is chosen among the files' columns, and `lines` hold one name each,
        since a taxon's name may hold any separator.
    choices : mapping
        Of a `choice`: the words for each value, and for none.
    """

    title: str
    hint: str = ""
    control: Literal["text", "number", "column", "flag", "lines", "choice"] = "text"
    choices: Mapping[str, str] = {}


FIELDS = {
    "name": Field("Name", "Such as liver-2026; a known name gets a new version"),
    "save_as": Field(
        "Name of this evaluation", "Optional, such as second-site; by default the time"
    ),
    "positive_class": Field("Positive class", "The one to detect, such as the disease"),
    "censored_class": Field("Label for no event"),
    "label_column": Field("Column of labels", control="column"),
    "id_column": Field("Column of ids", control="column"),
    "group_column": Field(
        "Column of patients", "Where one patient has several rows", "column"
    ),
    "site_column": Field(
        "Column of sites", "Validates by leaving out one site at a time", "column"
    ),
    "subgroup_column": Field(
        "Column of subgroups", "Such as the site; each gets its own figures", "column"
    ),
    "time_column": Field(
        "Column of follow-up times",
        "Where the outcome arrives over time; the labels then say what ended the "
        "follow-up",
        "column",
    ),
    "total_column": Field(
        "Column or row of totals",
        "Optional, where only the model's taxa were measured",
    ),
    "value_column": Field("Column of values"),
    "sample_pattern": Field(
        "Samples' headings",
        "Optional, such as LFQ intensity *, where the samples are columns",
    ),
    "covariate_columns": Field("Covariates", "Further facts that the model may use"),
    "horizon": Field(
        "Horizon",
        "With such times: by when the risk is wanted, in their unit",
        "number",
    ),
    "prevalence": Field(
        "Prevalence", "Optional, such as 0.05, for PPV and NPV there", "number"
    ),
    "algorithm": Field(
        "Form of the model",
        "A card adds up points, for two classes; a panel compares with real cases",
        "choice",
        {"": "Whichever does best", "card": "card", "panel": "panel"},
    ),
    "max_features": Field(
        "Most markers", "By default 16 for a card, and 64 for a panel", "number"
    ),
    "min_sensitivity": Field(
        "Least sensitivity", "Optional, such as 0.9; for two classes", "number"
    ),
    "intended_use": Field(
        "Intended use", "Optional. The report and each patient's page show it"
    ),
    "required_features": Field(
        "Markers that the model must hold",
        "One name on each line, as in the data file",
        "lines",
    ),
    "feature_names": Field("Columns to use", "One name on each line", "lines"),
    "missing_values": Field("Codes for a gap", "One on each line", "lines"),
    "date_order": Field(
        "Order within dates",
        control="choice",
        choices={"": "Find it", "day-first": "Day first", "month-first": "Month first"},
    ),
    "unlabelled": Field(
        "Objects without a label",
        control="choice",
        choices={"": "Refuse them", "skip": "Leave them out"},
    ),
    "returning": Field(
        "Visit that is meant",
        "For a patient who was answered again",
        "choice",
        {"": "Find it", "earlier": "The earlier one", "latest": "The latest one"},
    ),
    "answered_before": Field(
        "Answered before",
        "Optional, such as 2026-01-31: the outcomes are about the last answers before "
        "that day",
    ),
    "in_order": Field("The files list the objects in the same order", control="flag"),
    "keep_overlap": Field(
        "Also count the objects that the model was trained on", control="flag"
    ),
    "redefine": Field(
        "Let this name stand for another question from now on", control="flag"
    ),
}
"""The fields, by their names in the API."""
