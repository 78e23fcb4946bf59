"""The layouts of other tools, and the one way from each of them to a plain table."""
