"""Matrices, feature tables and metadata, from files as other tools write them."""

from protolvq.data.source import FileLimits
from protolvq.formats.matrix import Matrix, read_matrix
from protolvq.formats.table import Table, read_ids, read_metadata, read_vectors

__all__ = ["FileLimits", "Matrix", "Table", "read_ids", "read_matrix", "read_metadata", "read_vectors"]
