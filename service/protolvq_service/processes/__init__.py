"""Child processes, the pool of helpers, and the supervisor."""
