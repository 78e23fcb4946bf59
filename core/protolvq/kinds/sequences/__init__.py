"""Sequences and allele profiles."""
