"""The peers' side of the harness: `python SCRIPT CONTESTANT WORKLOAD_JSON`."""

import json
import os
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

Workload = dict[str, Any]
Measurement = dict[str, Any]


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
    os.write(3, json.dumps({**measurement, "peakBytes": peak_bytes}).encode())
