"""Models whose prototypes are free vectors."""
