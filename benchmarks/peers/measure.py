"""The peers' side of the harness: `python SCRIPT CONTESTANT WORKLOAD_JSON`."""

import dataclasses
import json
import os
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

Workload = dict[str, Any]
Measurement = dict[str, Any]


if sys.version_info < (3, 11, 9) and sys.argv[1:2] == ["opake"]:
    # Opake's accounting asks for a weakref slot that its base class has, which these releases refuse.
    plain_dataclass = dataclasses.dataclass
    dataclasses.dataclass = lambda *args, weakref_slot=False, **options: plain_dataclass(*args, **options)


def measure(call: Callable[[], object], warmups: int = 0, runs: int = 1) -> Measurement:
    """Times `runs` calls after `warmups` untimed ones. A float from the last is the value."""
    millis: list[float] = []
    result: object = None
    for run in range(-warmups, runs):
        start = time.perf_counter()
        result = call()
        if run >= 0:
            millis.append(1000 * (time.perf_counter() - start))
    return {"millis": millis, "value": result if isinstance(result, float) else None}


def main(contestants: dict[str, Callable[[Workload], Measurement]]) -> None:
    """Runs the contestant named on the command line, and writes the outcome to descriptor 3."""
    measurement = contestants[sys.argv[1]](json.loads(sys.argv[2]))
    peak_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # A trial shares this descriptor with whatever the libraries print, so its outcome starts a line.
    sys.stdout.flush()
    os.write(3, b"\n" + json.dumps({"peakBytes": peak_bytes, **measurement}).encode())
