"""What the exports of Olink and SomaScan share: controls, and facts about samples."""

import re
from collections.abc import Iterable, Sequence

from protolvq.dataset.ids import name_key, names_patients
from protolvq.dataset.reading import Notes, counted
from protolvq.errors import listing
from protolvq.io.columns import LABEL_NAMES
from protolvq.io.layouts.headings import plain_words
from protolvq.io.layouts.layout import Context

_SITE = re.compile(r"(site|cent(re|er)|hospital)( ?id)?")


def asked_for(header: Sequence[str], context: Context) -> list[int]:
    """Find the columns that the request gives a role, or names as features."""
    source = context.source
    named = [*LABEL_NAMES, *filter(None, source.roles.values()), *context.wanted]
    keys = set(map(name_key, named))
    return [place for place, name in enumerate(header) if name_key(name) in keys]


def about_subjects(header: Sequence[str]) -> list[int]:
    """Find the columns that say whose each sample is, or where it was taken."""
    return [
        place
        for place, name in enumerate(header)
        if names_patients(name) or _SITE.fullmatch(plain_words(name))
    ]


def note_controls(types: Iterable[str], noun: str, notes: Notes) -> None:
    """List the controls that were left out, from the type of each."""
    found = list(types)
    if found:
        distinct = listing(sorted(set(found)))
        notes.left_out.append(f"{counted(len(found), noun)} ({distinct})")


def note_failed_checks(ids: Sequence[str], column: str, context: Context) -> None:
    """Note the samples that the laboratory's own checks have marked.

    New ones become outliers. Training only counts them, and so does an older model.
    """
    source = context.source
    if not source.training and not source.is_for_old_model:
        context.failed.update(ids)
    elif ids:
        context.notes.warnings.append(
            f"The file's column {column!r} marks {counted(len(ids), 'sample')} as not "
            "passing quality control. They were read like the others."
        )
