"""Bytes to records: ELF, PE, fatbin and `ld.so.cache`. Readers raise `Malformed`, and nothing else, on bad input."""
