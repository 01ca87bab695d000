"""Builds and loads the Kineto plugin."""

import ctypes
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

import torch

SOURCE = Path(__file__).with_suffix(".cpp")


def load() -> ctypes.CDLL:
    digest = hashlib.sha256(
        SOURCE.read_bytes() + torch.__file__.encode() + torch.__version__.encode()
    )
    built = Path(tempfile.gettempdir()) / f"spyre-standin-{digest.hexdigest()[:16]}.so"
    if not built.exists():
        _build(built)
    library = ctypes.CDLL(str(built))
    library.card_event.argtypes = [
        ctypes.c_int,
        ctypes.c_char_p,
        *[ctypes.c_int64] * 3,
        ctypes.c_char_p,
    ]
    return library


def _build(target: Path) -> None:
    root = Path(torch.__file__).parent
    partial = target.with_suffix(f".{os.getpid()}")
    flags = ["-std=c++20", "-O1", "-shared", "-fPIC", "-DUSE_KINETO", "-DFMT_HEADER_ONLY"]
    folders = [f"-I{root}/include", f"-I{root}/include/kineto", f"-L{root}/lib"]
    libraries = [f"-Wl,-rpath,{root}/lib", "-ltorch_cpu", "-lc10"]
    subprocess.run(["g++", *flags, SOURCE, *folders, *libraries, "-o", partial], check=True)
    partial.replace(target)
