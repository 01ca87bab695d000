"""Runs over time: their store, the changes in them, and the search for a commit."""
