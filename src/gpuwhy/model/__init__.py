"""Frozen data: facts with their evidence, versions, reports."""
