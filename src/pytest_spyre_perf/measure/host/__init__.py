"""This package watches what the machine does to a measurement, and limits it where it can."""
