"""This package runs suites that were written for pytest-benchmark, under --spyre-benchmark."""
