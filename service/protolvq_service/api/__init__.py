"""HTTP: a router a resource, the gate before them, and the one mapping from errors to statuses."""
