"""A log's facts and a machine's, judged together. No I/O."""
