"""This module writes an op's recorded inputs as text, such as `float32[64,128], int64[8]`."""

import re

import msgspec

_MAX_CHARACTERS = 160
_DTYPES = {
    "float": "float32",
    "double": "float64",
    "c10::Half": "float16",
    "long int": "int64",
    "long": "int64",
    "long long": "int64",
    "__int64": "int64",
    "int": "int32",
    "short int": "int16",
    "short": "int16",
    "signed char": "int8",
    "unsigned char": "uint8",
    "c10::complex<float>": "complex64",
    "c10::complex<double>": "complex128",
}
_NOT_TENSORS = ("", "Scalar", "ScalarList", "GenericList", "None", "Int", "Double", "Bool")


def describe_inputs(dimensions_json: bytes, types_json: bytes) -> str:
    """Describe the tensors among Kineto's `Input Dims` and `Input type`."""
    dimensions = msgspec.json.decode(dimensions_json)
    types = msgspec.json.decode(types_json or b"null")
    if not isinstance(dimensions, list):
        return ""
    if not isinstance(types, list) or len(types) != len(dimensions):
        types = ["tensor" if shape else "" for shape in dimensions]
    parts = []
    for shape, written in zip(dimensions, map(str, types), strict=True):
        if written not in _NOT_TENSORS and isinstance(shape, list):
            dtype = _DTYPES.get(written, written.removeprefix("c10::").lower())
            parts.append(
                ("" if written == "TensorList" else dtype) + re.sub(r"[ ']|\.0\b", "", str(shape))
            )
    text = ", ".join(parts)
    return text if len(text) <= _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 3] + "..."
