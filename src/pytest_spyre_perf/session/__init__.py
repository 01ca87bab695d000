"""This package takes a measurement from its request to its result, without using pytest."""
