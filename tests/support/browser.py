"""Headless Chromium."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def observe(folder, observer):
    """Open the page `observer` in `folder`, and return the JSON that it puts in its <output>."""
    (folder / "observer.html").write_text(observer)
    command = [
        CHROMIUM,
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--virtual-time-budget=5000",
        f"--user-data-dir={folder / 'profile'}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        "--dump-dom",
        (folder / "observer.html").as_uri(),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    output = re.search("<output>(.+)</output>", done.stdout)
    assert output, done.stderr
    return json.loads(unescape(output[1]))
