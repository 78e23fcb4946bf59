"""What the readers of spectra have to tell the sender."""

from collections import Counter

READ_AS_BEFORE = (
    "This model is from an earlier release, and reads such spectra as it did then. "
    "Train the model again."
)
"""Follows a remark on something that would be put right for a newer model."""


class Remarks:
    """Counts the spectra that each remark is about.

    A plate then gets one warning for all its spots. It may be stored, so it holds no
    ids.
    """

    def __init__(self) -> None:
        self._counts = Counter[str]()

    def add(self, remark: str) -> None:
        """Note a remark on one spectrum. It continues the words "In 3 spectra,"."""
        self._counts[remark] += 1

    def warnings(self) -> list[str]:
        """Give a warning for each remark."""
        warnings = []
        for remark, count in self._counts.items():
            noun = "spectrum" if count == 1 else "spectra"
            warnings.append(f"In {count} {noun}, {remark}")
        return warnings
