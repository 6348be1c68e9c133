"""A report to words."""
