"""Sequences of letters, and allele profiles."""

from protolvq.spaces.sequences.space import SequenceSpace

__all__ = ["SequenceSpace"]
