"""Predictions as the rows of a table."""

from protolvq.answering.reply import Plain
from protolvq.io.csv_text import Cell

# A terminal has room for the probabilities of so many classes.
_MOST_CLASSES_IN_BRIEF = 3


def prediction_rows(
    reply: Plain, *, in_full: bool = True
) -> tuple[list[str], list[list[Cell]]]:
    """Give a header and one row per object. Unless `in_full`, they fit a terminal."""
    classes = reply["classes"]
    if not in_full and len(classes) > _MOST_CLASSES_IN_BRIEF:
        classes = []

    # New columns go last, since programs may count on positions.
    def cells(answer: Plain) -> dict[str, Cell]:
        row = {name: answer[name] for name in ("id", "label", "score", "confidence")}
        for name in classes:
            row[f"p_{name}"] = answer["responsibilities"][name]
        row["unclassified"] = answer["unclassified"] if in_full else answer["reason"]
        row["nearest_prototype"] = answer["nearest_prototype"]
        if in_full:
            row["reason"] = answer["reason"]
            row["model"] = reply["model"]
            row["reason_detail"] = answer["reason_detail"]
        if "prediction_set" in answer:
            row["prediction_set"] = " | ".join(answer["prediction_set"])
        for name in ("settled", "next_prototype", "measured", "points"):
            if name in answer:
                row[name] = answer[name]
        if in_full and reply.get("horizon") is not None:
            row["horizon"] = reply["horizon"]
        return row

    rows = [cells(answer) for answer in reply["predictions"]]
    header = list(rows[0])
    return header, [list(row.values()) for row in rows]
