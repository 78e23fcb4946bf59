"""From request bodies and uploaded files to checked arrays.

Nothing later validates again.
"""
