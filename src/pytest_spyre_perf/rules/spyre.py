"""This module holds facts about Spyre's memory, and about the releases of torch-spyre that were
tried."""

STICK_BYTES = 128
"""A card stores and moves its data in units of this size."""

BITS = {
    "SEN169_FP16": 16,
    "IEEE_FP32": 32,
    "INVALID": 0,
    "SEN143_FP8": 8,
    "SEN152_FP8": 8,
    "SEN153_FP9": 9,
    "SENINT2": 2,
    "SENINT4": 4,
    "SENINT8": 8,
    "SENINT16": 16,
    "SENINT24": 24,
    "IEEE_INT64": 64,
    "IEEE_INT32": 32,
    "SENUINT32": 32,
    "SENUINT2": 2,
    "IEEE_FP16": 16,
    "BOOL": 8,
    "BFLOAT16": 16,
    "SEN18F_FP24": 24,
}
"""`BITS` is the size of an element in each of the card's formats, in the order that numbers
them."""

KNOWN_TO_WORK = "6a505097 (2026-08-14) to 9a6b71e4 (2026-08-20), with torch 2.13"
"""`KNOWN_TO_WORK` holds the commits of torch-spyre whose compiler has run with no card."""
