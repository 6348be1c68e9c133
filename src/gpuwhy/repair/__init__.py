"""Fixes for findings."""
