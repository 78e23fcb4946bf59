"""From bytes to tables and archives. It knows no kind of input."""
