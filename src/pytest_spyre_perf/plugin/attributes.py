"""The attributes of a test report that carry the plugin's data between processes."""

PAYLOAD = "spyre_perf_payload"
"""A test's results, as JSON."""

USAGE = "spyre_perf_usage"
"""A worker's usage error."""
