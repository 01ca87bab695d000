"""Warm-up, timing and the traced pass, in this process."""
