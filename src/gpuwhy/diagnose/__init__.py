"""Facts to a report. No I/O."""
