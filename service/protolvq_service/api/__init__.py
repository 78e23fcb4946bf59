"""The HTTP API.

There is a router for each resource, the gate that every request passes before them, and
one mapping from errors to statuses.
"""
