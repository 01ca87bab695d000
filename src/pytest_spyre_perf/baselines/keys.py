"""Which file holds a measurement's baseline."""

import hashlib
import re
from pathlib import PurePosixPath

from ..model import SPEED_SETTINGS, Environment

_PLAIN = re.compile(r"[a-z0-9_][a-z0-9_.]{0,79}(?<!\.)")
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.json")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}|0x(?:7f|5[56]|ff)[0-9a-fA-F]{10}\b")


def required(environment: Environment) -> dict[str, str]:
    """The fields that must match to compare."""
    machine = {"machine": environment.machine} if environment.machine else environment.hardware
    return {"device": environment.device, **machine, **environment.settings}


def differences(stored: Environment, here: Environment) -> list[str]:
    """Each field that should match and does not."""
    old, new = required(stored), required(here)
    if ("machine" in old) != ("machine" in new):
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
    """Whether a call does the same work in both, though it may take another time."""
    old, new = (
        {name: value for name, value in side.settings.items() if name not in SPEED_SETTINGS}
        for side in (stored, here)
    )
    return stored.device == here.device and old == new


def folder(environment: Environment) -> str:
    """One for each machine and configuration, named so that a reviewer can tell them apart."""
    hardware = environment.hardware
    machine = environment.machine or hardware.get("card") or hardware.get("cpu", "")
    words = [environment.device, machine]
    words += [f"{name}-{value}" for name, value in sorted(environment.settings.items())]
    return _slug("-".join(words), repr(sorted(required(environment).items())))


def file(test: str, name: str | None) -> PurePosixPath:
    """Distinct for distinct ids even on a case-blind disk, and never outside its folder."""
    path, _, function = test.partition("::")
    leaf = _safe(function) if name is None else _slug(f"{function}-{name}", f"{function}\0{name}")
    return PurePosixPath(*map(_safe, path.split("/")), f"{leaf}.json")


def unstable(test: str) -> str | None:
    """Say so if the id holds an object's address, which differs in every process."""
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
