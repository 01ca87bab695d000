"""These attributes of a test's report carry the plugin's data between processes."""

PAYLOAD = "spyre_perf_payload"
"""This attribute holds a test's results as JSON."""

USAGE = "spyre_perf_usage"
"""This attribute holds the usage error that an xdist worker met."""
