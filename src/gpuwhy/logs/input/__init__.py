"""Bytes to clean lines: archives, encodings, escapes, wrapping, and the search for anchors."""
