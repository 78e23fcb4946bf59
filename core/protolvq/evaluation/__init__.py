"""Evidence about a model: validation, statistics and the report's figures."""
