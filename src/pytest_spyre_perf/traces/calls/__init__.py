"""Dividing a recorded file into the calls of its workload."""
