"""Finds the ids that a message or a file's name mentions.

An id is never sought as a piece of text, or `7` would match `line 7` and `p7`. The
names in a text are listed instead, and each is compared whole.
"""

import ast
import re
from collections.abc import Container, Iterator
from contextlib import suppress

ERASED = "This message was erased, since it named an object that was forgotten."

# What `repr` makes of a text. An apostrophe within or after a word opens nothing.
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_WITHIN_A_LIST = (", ", " and ")
# What is quoted after these words is a value, a class or a heading.
_BEFORE_OTHER_THAN_IDS = re.compile(
    r"\b(is|has|holds|not|columns?|fields?|features?|class|classes|taxon|locus) $"
)
# A run of letters and digits that holds both, and so is neither a word nor a number.
_CODE = re.compile(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[^\W\d_])[\w-]+")
_FILE_ENDINGS = re.compile(r"(\.[A-Za-z][A-Za-z0-9]*)+$")
_WORD_OF_FILE_NAME = re.compile(r"[^\W_]+")
_SHORTEST_DISTINCTIVE = 5


def is_distinctive(name: str) -> bool:
    """Tell a name that is too long to equal a count, a position or a code by chance."""
    return len(name) >= _SHORTEST_DISTINCTIVE


def _quoted_names(message: str) -> Iterator[str]:
    """Give what a message quotes, where that may be an id."""
    end = 0
    is_place_of_id = True
    for match in _QUOTED.finditer(message):
        lead = message[end : match.start()]
        end = match.end()
        if lead not in _WITHIN_A_LIST:
            is_place_of_id = not _BEFORE_OTHER_THAN_IDS.search(lead)
        with suppress(SyntaxError, ValueError):
            name = ast.literal_eval(match[0])
            if is_place_of_id or is_distinctive(name):
                yield name


def without_quoted_names(message: str) -> str:
    """Replace all that a message quotes by three dots."""
    return _QUOTED.sub("'...'", message)


def _names_in_file_name(path: str) -> Iterator[str]:
    """Give a file's name with and without endings, and each longer run of its words."""
    file_name = path.rpartition("/")[2]
    yield file_name
    yield _FILE_ENDINGS.sub("", file_name)
    words = list(_WORD_OF_FILE_NAME.finditer(path))
    for place, first in enumerate(words):
        runs = (path[first.start() : last.end()] for last in words[place:])
        yield from filter(is_distinctive, runs)


def file_name_mentions(file_name: str, ids: Container[str]) -> bool:
    """Tell whether a file is named after one of the ids."""
    return any(name in ids for name in _names_in_file_name(file_name))


def mentions(message: str, ids: Container[str]) -> bool:
    """Tell whether a message names one of the ids, or a file named after one."""
    for name in _quoted_names(message):
        is_file = _FILE_ENDINGS.search(name) is not None
        if name in ids or (is_file and file_name_mentions(name, ids)):
            return True
    unquoted = _QUOTED.sub(" ", message)
    codes = filter(is_distinctive, _CODE.findall(unquoted))
    return any(code in ids for code in codes)


def without_mentions(messages: list[str], ids: Container[str]) -> list[str]:
    """Replace each message that names one of the ids.

    It goes whole, since the rest of it may quote that object's values.
    """
    return [ERASED if mentions(message, ids) else message for message in messages]
