"""Everything that is gathered besides the timings."""
