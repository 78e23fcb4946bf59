"""Signal traces."""
