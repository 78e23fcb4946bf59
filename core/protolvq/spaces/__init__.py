"""One module for each kind of input, and the table of metrics."""
