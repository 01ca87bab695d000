"""This package compares the work of two calls: what changed, and what that costs."""
