"""Reading the files that users hand us: their bytes, and sheets such as CSV."""
