"""Readers of the results that other benchmark tools write."""
