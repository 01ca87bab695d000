"""The operating system and git: clocks, files, paths and child processes."""
