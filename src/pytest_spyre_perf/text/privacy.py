"""Keeping secrets, and what identifies a machine, out of all that is stored or published."""

import functools
import re
import socket
from collections.abc import Iterable

HIDDEN = "***"

_USER_INFO = re.compile(r"(?<=://)[^\s/?#\"'\\]+(?=@)")
_SECRET_PARAMETER = re.compile(
    r"([?&;#][\w.-]{0,40}(?:token|key|secret|sig|passw|pwd|auth|credential|session|jwt)"
    r"[\w.-]{0,40}=)[^\s&#\"'\\<>)\]]+",
    re.IGNORECASE,
)
_URL_QUERY = re.compile(r"(://[^\s?\"']{1,2000}\?)[^\s\"'<>)]+")
_FOLDERS = re.compile(r"(?<![\w.:/*~)\]-])/(?:[^\s/:'\"\\]+/)+")
_SHORTEST_SECRET = 4
"""Replacing a shorter word would garble a message, and would keep nothing worth keeping secret."""


def without_credentials(text: str) -> str:
    """Take the user, the password and any secret parameter out of each URL. It is safe on JSON."""
    return _SECRET_PARAMETER.sub(rf"\1{HIDDEN}", _USER_INFO.sub(HIDDEN, text))


def quotable(text: str, secrets: Iterable[str] = ()) -> str:
    """Make the words of another program, such as an exception's message, fit to publish.

    Nobody knows what its URLs call their secrets, so the whole of each query goes.
    """
    text = _URL_QUERY.sub(rf"\1{HIDDEN}", without_credentials(text))
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _host_name().sub("(host)", text)


def first_line(text: object, most: int = 200) -> str:
    """Quote the start of a message. It is cut last, since half a URL would not be recognised."""
    return quotable(str(text).strip().partition("\n")[0])[:most]


def without_folders(text: str) -> str:
    """Cut each absolute path to its file's name, since folders are often named after people."""
    return _FOLDERS.sub(".../", text)


@functools.cache
def _host_name() -> re.Pattern[str]:
    whole = socket.gethostname()
    names = [name for name in (whole, whole.partition(".")[0]) if len(name) >= _SHORTEST_SECRET]
    either = "|".join(re.escape(name) for name in names if name != "localhost") or "(?!)"
    return re.compile(rf"(?<![\w-])(?:{either})(?![\w-])")
