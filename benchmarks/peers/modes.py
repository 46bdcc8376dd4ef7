"""The search for a peer's fastest mode. Its trials are kept in build/benchmarks/*.modes.json."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any

from measure import Measurement, Workload
from workloads import FOLDER

# The keyword arguments of a contestant.
Mode = dict[str, Any]


def label(mode: Mode) -> str:
    words = (name if value is True else f"{name} {value}" for name, value in mode.items())
    return ", ".join(words).replace("_", " ") or "default"


def trial(workload: Workload, mode: Mode, best_millis: float) -> Measurement:
    """In a process of its own, so that a greedy mode does not count in another's peak memory."""
    command = [sys.executable, *sys.argv[:2], json.dumps({**workload, "mode": mode, "bestMillis": best_millis})]
    done = subprocess.run(command, capture_output=True, preexec_fn=lambda: os.dup2(1, 3), close_fds=False)
    if done.returncode == 0:
        return json.loads(done.stdout.splitlines()[-1])
    lines = done.stderr.decode().strip().splitlines() or [f"exit {done.returncode}"]
    return {"error": next((line for line in reversed(lines) if "Error" in line), lines[-1])}


def in_fastest_mode(
    run: Callable[..., Measurement],
    modes: Sequence[Mode] | Callable[[Workload], Sequence[Mode]],
    trial_is_whole: bool = True,
) -> Callable[[Workload], Measurement]:
    """
    A contestant that calls `run(workload, **mode)`. A mode that fails, or misses our sum, is passed over.
    List the likeliest first, as one that is far behind the best so far is stopped early.
    A workload with `modesOf` takes the trials of that other workload, if there are any.
    """

    def contestant(workload: Workload) -> Measurement:
        if "mode" in workload:
            return run(workload, **workload["mode"])
        offered = {label(mode): mode for mode in (modes(workload) if callable(modes) else modes)}
        own, lent = (
            FOLDER / f"{sys.argv[1]}-{name}.modes.json"
            for name in (workload["name"], workload.get("modesOf", workload["name"]))
        )
        saved = lent if lent.exists() else own
        trials = json.loads(saved.read_text()) if saved.exists() else {}
        medians = lambda: {name: trials[name]["median"] for name in offered if "median" in trials.get(name, {})}

        fresh = {}
        if not medians() or (saved == own and offered.keys() - trials.keys()):
            trials = {}
            for name, mode in offered.items():
                fresh[name] = trial(workload, mode, min(medians().values(), default=1e12))
                trials[name] = {key: fresh[name][key] for key in ("error", "peakBytes") if key in fresh[name]}
                if "millis" in fresh[name]:
                    trials[name]["median"] = statistics.median(fresh[name]["millis"])
            if not medians():
                raise RuntimeError(next(iter(trials.values()))["error"])
            own.write_text(json.dumps(trials, indent=2))

        fastest = min(medians(), key=medians().get)
        result = fresh[fastest] if fresh and trial_is_whole else run(workload, **offered[fastest])
        # The fastest mode may be a greedy one, which would flatter a comparison of memory.
        least = min(trials[name]["peakBytes"] for name in medians())
        is_greedy = "modesOf" not in workload and least < 0.95 * trials[fastest]["peakBytes"]
        return {**result, "mode": fastest + (f"; leanest mode {least >> 20} MB" if is_greedy else "")}

    return contestant
