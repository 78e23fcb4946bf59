"""Predictions as the rows of a table."""

import re

from protolvq.answering.reply import Plain
from protolvq.io.csv_text import Cell

UNCLASSIFIED = "unclassified"
"""In the column `answer`, this only ever means that the label is withheld."""

# A class may have that very name, and a spreadsheet's filter ignores case.
_LIKE_UNCLASSIFIED = re.compile(rf"\s*{UNCLASSIFIED}\s*( \(class\))*", re.IGNORECASE)
# Each of these is a probability, or gives one away.
_LIKE_PROBABILITIES = ("score", "confidence", "points", "prediction_set")
# A terminal has room for the probabilities of so many classes.
_MOST_CLASSES_IN_BRIEF = 3


def answer_cell(label: str, *, is_withheld: bool) -> str:
    """Give a table's `answer`: the label, or `unclassified`."""
    if is_withheld:
        return UNCLASSIFIED
    if _LIKE_UNCLASSIFIED.fullmatch(label):
        return f"{label} (class)"
    return label


def as_shown(answer: Plain) -> Plain:
    """Give an answer's fields as every table shows them.

    `answer` is added. An outlier's probabilities mean nothing, so they become None.
    """
    cell = answer_cell(answer["label"], is_withheld=answer["unclassified"])
    shown = answer | {"answer": cell}
    if answer["reason"] == "outlier":
        shown["responsibilities"] = dict.fromkeys(answer["responsibilities"])
        shown |= {name: None for name in _LIKE_PROBABILITIES if name in answer}
    return shown


def prediction_rows(
    reply: Plain, *, in_full: bool = True
) -> tuple[list[str], list[list[Cell]]]:
    """Give a header and one row per object. Unless `in_full`, they fit a terminal."""
    classes = reply["classes"]
    if not in_full and len(classes) > _MOST_CLASSES_IN_BRIEF:
        classes = []

    # New columns go last, since programs may count on positions.
    def cells(answer: Plain) -> dict[str, Cell]:
        first_columns = ("id", "answer", "label", "score", "confidence")
        row = {name: answer[name] for name in first_columns}
        for name in classes:
            row[f"p_{name}"] = answer["responsibilities"][name]
        row["unclassified"] = answer["unclassified"] if in_full else answer["reason"]
        row["nearest_prototype"] = answer["nearest_prototype"]
        if in_full:
            row["reason"] = answer["reason"]
            row["model"] = reply["model"]
            row["reason_detail"] = answer["reason_detail"]
        if "prediction_set" in answer:
            row["prediction_set"] = " | ".join(answer["prediction_set"] or ())
        for name in ("settled", "next_prototype", "measured", "points"):
            if name in answer:
                row[name] = answer[name]
        if in_full and reply.get("horizon") is not None:
            row["horizon"] = reply["horizon"]
        return row

    rows = [cells(as_shown(answer)) for answer in reply["predictions"]]
    header = list(rows[0])
    return header, [list(row.values()) for row in rows]
