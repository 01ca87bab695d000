"""This package gathers everything besides the timings."""
