"""Whole requests, from fields and files to a model or a report.

The service and `protolvq.train` share them.
"""
