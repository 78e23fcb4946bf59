"""Finds what would flatter a model: leaks, repeats of a subject, and overlap."""
