"""This package says why a measurement is slow: its ranked causes, and what they suggest."""
