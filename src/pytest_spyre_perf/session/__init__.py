"""One measurement from request to result, with no pytest."""
