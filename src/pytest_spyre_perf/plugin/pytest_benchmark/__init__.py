"""Serving suites that were written for pytest-benchmark. Imported only by --spyre-benchmark."""
