"""What a test's report carries to the controller."""

import msgspec

from ..model import Result


class Parcel(msgspec.Struct, frozen=True):
    """Sent as JSON, since xdist carries only plain values."""

    results: list[Result]
    files: dict[str, bytes] = {}
    """A remote worker's artifacts, by their path inside the artifact folder."""
