"""This package counts a call's ops, with their FLOPs and bytes, and its Python, each by line."""
