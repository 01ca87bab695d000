"""Readers for recorded files. Nothing here imports torch."""
