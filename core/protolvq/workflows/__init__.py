"""Whole jobs, from a request to its result: training, evaluating and comparing. The service runs these too."""
