"""Measuring in other processes and at other git revisions."""
