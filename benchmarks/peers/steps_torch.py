"""A training step of the four small models in Opacus, in Opake and in plain PyTorch."""

from collections.abc import Callable
from typing import Any

import torch
from measure import Measurement, Workload, main
from models_torch import as_input, as_tensorflow, make_model
from modes import Mode, in_fastest_mode
from private_torch import Trainer, opacus, opake, ordinary, trained
from workloads import check_clipped_sum, problem, time_step


def layout(workload: Workload) -> Mode:
    """It matters only to convolutions."""
    return {"channels_last": True} if workload["model"] == "cnn" else {}


def eager_opacus_modes(workload: Workload) -> list[Mode]:
    # With channels last, Opacus's hooks and ghost clipping get the gradients of convolutions wrong.
    last = [{"method": "ew", **layout(workload)}] if layout(workload) else []
    return [{"method": "ghost"}, {"method": "hooks"}, {"method": "ew"}, *last]


def opacus_modes(workload: Workload) -> list[Mode]:
    return eager_opacus_modes(workload) + [{"method": method, "compiled": True} for method in ("ghost", "hooks")]


def opake_modes(workload: Workload) -> list[Mode]:
    return [{**mode, **layout(workload)} for mode in ({"compiled": True}, {}, {"microbatch": 32}, {"microbatch": 8})]


def ordinary_modes(workload: Workload) -> list[Mode]:
    return [{}, *filter(None, [layout(workload)]), {"compiled": True, **layout(workload)}]


def timed(make: Callable[..., Trainer]) -> Callable[..., Measurement]:
    def run(workload: Workload, channels_last: bool = False, **mode: Any) -> Measurement:
        weights, x, y = problem(workload)
        model, batch = make_model(workload["model"], weights), (as_input(x, channels_last), torch.from_numpy(y))
        step, clipped_sum = make(model, torch.nn.CrossEntropyLoss(), len(x), **mode)
        error = None
        if clipped_sum:
            grads = clipped_sum(*batch)
            error = check_clipped_sum(workload, as_tensorflow(grads[name] for name in trained(model)))
        return {**time_step(lambda: step(*batch), workload), "value": error}

    return run


if __name__ == "__main__":
    main(
        {
            "opacus": in_fastest_mode(timed(opacus), opacus_modes),
            "opake": in_fastest_mode(timed(opake), opake_modes),
            "not private: pytorch": in_fastest_mode(timed(ordinary), ordinary_modes),
        }
    )
