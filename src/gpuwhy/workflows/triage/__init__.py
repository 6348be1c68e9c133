"""Many jobs to one table."""
