"""Prints the installed versions of Python and of the pinned peers, as JSON."""

import json
import platform
import re
from importlib.metadata import version
from pathlib import Path

pins: str = Path(__file__).with_name("requirements.txt").read_text()
names: list[str] = re.findall(r"^[\w-]+", pins, re.MULTILINE)
print(json.dumps({"python": platform.python_version(), **{n: version(n) for n in names}}))
