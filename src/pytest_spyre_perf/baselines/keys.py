"""Choosing the file that holds a measurement's baseline, and what must match to use it."""

import hashlib
import re
from pathlib import PurePosixPath

from ..importers.peers import IMPORTED
from ..model import SPEED_SETTINGS, Environment

_PLAIN = re.compile(r"[a-z0-9_][a-z0-9_.]{0,79}(?<!\.)")
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.json")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}|0x(?:7f|5[56]|ff)[0-9a-fA-F]{10}\b")


def required(environment: Environment) -> dict[str, str]:
    """Return the fields that must match before two measurements are compared."""
    machine = {"machine": environment.machine} if environment.machine else environment.hardware
    return {"device": environment.device, **machine, **environment.settings}


def machine_of(environment: Environment) -> dict[str, str]:
    """Return the fields that describe the machine, leaving out those that configure the device."""
    software = {n: v for n, v in environment.settings.items() if n in ("python", "build")}
    machine = {"machine": environment.machine} if environment.machine else environment.hardware
    return machine | software


def differences(stored: Environment, here: Environment) -> list[str]:
    """Describe each field that must match and does not."""
    old, new = required(stored), required(here)
    if stored.device == IMPORTED and not stored.hardware and len(stored.settings) == 1:
        # The file behind this baseline did not say where or under which load it was measured.
        fields = ["device", "machine", "source"]
    elif ("machine" in old) != ("machine" in new):
        fields = [name for name in {**old, **new} if name not in stored.hardware | here.hardware]
    else:
        fields = list({**old, **new})
    words = {"cpu": "CPU model", "machine": "--spyre-machine"}
    return [
        f"{words.get(name, name)} is {new.get(name, 'unset')}, was {old.get(name, 'unset')}"
        for name in fields
        if old.get(name) != new.get(name)
    ]


def differ_only_in_speed(stored: Environment, here: Environment) -> bool:
    """Say whether a call does the same work in both, though it may take another time."""
    old, new = (
        {name: value for name, value in side.settings.items() if name not in SPEED_SETTINGS}
        for side in (stored, here)
    )
    return stored.device == here.device and old == new


def folder(environment: Environment) -> str:
    """Name the folder of a machine and configuration, so that a reviewer can recognise it."""
    hardware = environment.hardware
    machine = environment.machine or hardware.get("card") or hardware.get("cpu", "")
    words = [environment.device, machine]
    words += [f"{name}-{value}" for name, value in sorted(environment.settings.items())]
    return _slug("-".join(words), repr(sorted(required(environment).items())))


def file(test: str, name: str | None) -> PurePosixPath:
    """Name a baseline's file. No two ids share one, even on a disk that ignores case."""
    path, _, function = test.partition("::")
    leaf = _safe(function) if name is None else _slug(f"{function}-{name}", f"{function}\0{name}")
    return PurePosixPath(*map(_safe, path.split("/")), f"{leaf}.json")


def unstable(test: str) -> str | None:
    """Explain the problem if a test's id holds an object's address, which never recurs."""
    if match := _ADDRESS.search(test):
        return (
            f"the test id is unstable: it holds an object address ({match[0].split()[-1]}), so no "
            "later run can find its baseline; give the parameters fixed ids="
        )
    return None


def _safe(text: str) -> str:
    # A plain name has no hyphen and a slug always has one, so the two cannot collide.
    return text if _PLAIN.fullmatch(text) and not _RESERVED.fullmatch(text) else _slug(text, text)


def _slug(text: str, identity: str) -> str:
    readable = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:70].strip("-") or "x"
    digest = hashlib.sha256(identity.encode(errors="surrogatepass")).hexdigest()[:10]
    return f"{readable}-{digest}"
