"""This package has one reader for each format of recorded file."""
