"""This module holds the two tables that verdicts depend on: the metrics and the thresholds."""
