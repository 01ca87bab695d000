"""This package divides a recorded file into the calls of its workload."""
