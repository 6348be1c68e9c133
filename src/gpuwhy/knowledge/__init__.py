"""The TOML records and their readers."""
