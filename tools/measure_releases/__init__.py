"""Writes the release records from a package index and its wheels. See docs/releases.md."""
