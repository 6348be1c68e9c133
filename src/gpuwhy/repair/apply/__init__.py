"""Carries out a plan and undoes it: the only part of the tool that changes anything."""
