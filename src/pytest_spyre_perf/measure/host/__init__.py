"""What the machine does to a measurement: probes, the scheduler and other load."""
