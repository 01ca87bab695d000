"""From runs, a baseline and a budget to a result. No I/O."""
