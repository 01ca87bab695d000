"""This package warms a workload up and reads each instrument, in this process."""
