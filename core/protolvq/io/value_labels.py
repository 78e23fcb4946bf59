"""Other programs' value labels, as the values of a dictionary."""

from collections import Counter
from collections.abc import Mapping

from protolvq.dataset.cells import category_key
from protolvq.dataset.dictionary import Value


def labelled_values(labels: Mapping[str, str]) -> tuple[Value, ...]:
    """Give each code with its label as its meaning.

    A model calls a value by its meaning, and takes either spelling. So a label that
    could stand for another code too is followed by its own.

    Examples
    --------
    >>> values = labelled_values({"1": "0", "2": "1", "8": "Other", "9": "other"})
    >>> [value.name for value in values]
    ['0', '1 (code 2)', 'Other (code 8)', 'other (code 9)']
    """
    meanings = {code: " ".join(label.split()) for code, label in labels.items()}
    n_codes_spelled = Counter[str]()
    for code, meaning in meanings.items():
        n_codes_spelled.update({_spelling(code), _spelling(meaning)})

    values = []
    for code, meaning in meanings.items():
        if meaning in ("", code):
            values.append(Value(code))
        elif n_codes_spelled[_spelling(meaning)] > 1:
            values.append(Value(code, f"{meaning} (code {code})"))
        else:
            values.append(Value(code, meaning))
    return tuple(values)


def _spelling(text: str) -> str:
    """Give the form in which texts are compared. Here "yes" is not the code 1."""
    return text.casefold() if text.isalpha() else category_key(text)
