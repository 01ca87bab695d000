"""This package holds the statistics. It takes and returns numbers, and does no I/O."""
