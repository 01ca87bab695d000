"""This package turns runs, a baseline and a budget into a result. It does no I/O."""
