"""Where baselines live, and reading and writing them."""
