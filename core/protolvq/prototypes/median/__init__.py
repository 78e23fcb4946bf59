"""Models whose prototypes are training objects."""
