"""Counts or shares of taxa."""
