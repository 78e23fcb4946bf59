"""Matrices, feature tables and metadata, from files as other tools write them."""

from protolvq.io.contents import Table
from protolvq.io.metadata import read_ids, read_metadata
from protolvq.io.source import FileLimits
from protolvq.kinds.matrix.files import Matrix, read_matrix
from protolvq.kinds.vectors.files import read_vectors

__all__ = ["FileLimits", "Matrix", "Table", "read_ids", "read_matrix", "read_metadata", "read_vectors"]
