"""Compares snapshots: two, or a whole cluster's."""
