"""This module holds every private name of torch that the plugin uses. A test fails when one of
them moves."""
