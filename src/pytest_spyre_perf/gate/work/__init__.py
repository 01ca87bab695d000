"""From the work of two calls to what changed, what that costs, and a verdict."""
