"""Which file would be loaded, and why, and the facts that follow. No I/O."""
