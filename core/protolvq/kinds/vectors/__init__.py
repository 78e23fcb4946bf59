"""Feature vectors."""
