"""Finding the commits that made tests slower."""
