"""Real environments, broken and sound, built from real wheels and conda packages. See docs/scenarios.md."""
