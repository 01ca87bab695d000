"""The state of the card's stream, which a test sets."""

import enum

SpyreDeviceState = enum.Enum("SpyreDeviceState", "Ok NotInitialized StreamError")
state = SpyreDeviceState.Ok


def get_device_state():
    return state
