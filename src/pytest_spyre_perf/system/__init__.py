"""This package wraps the operating system and git: clocks, files, paths and processes."""
