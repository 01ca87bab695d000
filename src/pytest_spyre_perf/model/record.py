"""This module holds what all records have in common."""

from typing import Annotated

from msgspec import Meta, Struct

Amount = Annotated[float, Meta(ge=0, le=1e15)]
Count = Annotated[float, Meta(ge=0, le=1e30)]


class Record(Struct, frozen=True, omit_defaults=True):
    """A field left at its default is absent from JSON."""
