"""The weights and batches of benchmarks/workloads/models.ts, and the search for a peer's fastest mode."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from measure import Measurement, Workload, measure

FOLDER = Path(__file__).resolve().parents[2] / "build" / "benchmarks"
LEARNING_RATE = 0.001


def dense(inputs: int, outputs: int) -> list[tuple[int, ...]]:
    return [(inputs, outputs), (outputs,)]


NORM = [(128,), (128,)]
BLOCK = NORM + dense(128, 384) + dense(128, 128) + NORM + dense(128, 512) + dense(512, 128)
# The shapes of the weights, in TensorFlow.js's order and layout, and of one example.
SHAPES = {
    "logreg": (dense(100, 2), (100,)),
    "mlp": (dense(784, 512) + dense(512, 256) + dense(256, 10), (784,)),
    "cnn": ([(8, 8, 1, 16), (16,), (4, 4, 16, 32), (32,)] + dense(512, 32) + dense(32, 10), (28, 28, 1)),
    "transformer": ([(8192, 128)] + 2 * BLOCK + dense(128, 4), (64,)),
}


def pattern(shape: Sequence[int], salt: int) -> np.ndarray:
    x = np.arange(np.prod(shape), dtype=np.uint32) + np.uint32(salt * 0x9E3779B9 % 2**32)
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return (((x ^ (x >> 16)) >> 8) / 2**24).reshape(shape)


def problem(workload: Workload) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """The weights, the inputs and the labels."""
    shapes, example = SHAPES[workload["model"]]
    weights = [
        ((pattern(shape, i + 1) - 0.5) * 2 / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)
        for i, shape in enumerate(shapes)
    ]
    x = pattern((workload["batchSize"], *example), 100)
    x = (x * 8192).astype(np.int64) if workload["model"] == "transformer" else x.astype(np.float32)
    return weights, x, (pattern((workload["batchSize"],), 101) * shapes[-1][0]).astype(np.int64)


def check_clipped_sum(workload: Workload, grads: Sequence[Any]) -> float:
    """How far `grads`, in TensorFlow.js's layout, is from hushgrad's sum. Too far is an error."""
    ours = np.fromfile(FOLDER / f"{workload['name']}.f32", np.float32)
    theirs = np.concatenate([np.asarray(grad).ravel() for grad in grads])
    error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    if not error < 1e-3:
        raise ValueError(f"The clipped sums differ by {error:.2g} of their norm")
    return float(error)


def time_step(step: Callable[[], object], workload: Workload) -> Measurement:
    """As many runs as ours, within about three seconds, or one second while modes are compared."""
    first = measure(step, warmups=1)
    once = first["millis"][0]
    if "mode" in workload and once > 500:
        return first
    runs = min(workload["runs"], max(3, int((1000 if "mode" in workload else 3000) / once)))
    return measure(step, warmups=runs // 4, runs=runs)


def fastest_mode(workload: Workload, modes: Sequence[Any]) -> Any:
    """Tries each mode in a process of its own, so that a greedy one does not count in peak memory."""
    if "mode" in workload:
        return workload["mode"]
    saved = FOLDER / f"{sys.argv[1]}-{workload['model']}.mode.json"
    if not saved.exists():
        medians = {}
        for i, mode in enumerate(modes):
            command = [sys.executable, *sys.argv[:2], json.dumps({**workload, "mode": mode})]
            trial = subprocess.run(command, capture_output=True, preexec_fn=lambda: os.dup2(1, 3), close_fds=False)
            if trial.returncode == 0:
                medians[i] = statistics.median(json.loads(trial.stdout)["millis"])
        if not medians:
            raise RuntimeError(trial.stderr.decode().strip().splitlines()[-1])
        trials = {str(modes[i]): median for i, median in medians.items()}
        saved.write_text(json.dumps({"mode": modes[min(medians, key=medians.get)], "trials": trials}))
    return json.loads(saved.read_text())["mode"]
