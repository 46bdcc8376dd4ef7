"""A fine-tuning step in Opacus, in Opake and in plain PyTorch, and a forward pass."""

from collections.abc import Callable
from typing import Any

import torch
from measure import Measurement, Workload, main
from models_pretrained import in_our_order, make_batch, make_model
from modes import Mode, in_fastest_mode
from private_torch import Trainer, opacus, opake, ordinary
from workloads import check_clipped_sum, time_step

COMPILED = {"compiled": True}


def opacus_modes(workload: Workload) -> list[Mode]:
    first, second = ("ghost", "hooks") if workload["method"] == "full" else ("hooks", "ghost")
    return [{"method": first}, {"method": first, **COMPILED}, {"method": second}]


def opake_modes(workload: Workload) -> list[Mode]:
    # The gradients of all weights for a whole batch take several GB, and are slower too.
    eager = {"microbatch": 4} if workload["method"] == "full" else {}
    return [{**eager, **COMPILED}, eager]


def timed(make: Callable[..., Trainer], attention: str = "sdpa") -> Callable[..., Measurement]:
    def run(workload: Workload, **mode: Any) -> Measurement:
        batch = make_batch(workload)
        step, clipped_sum = make(*make_model(workload, attention), workload["batchSize"], **mode)
        error = None
        if clipped_sum:
            error = check_clipped_sum(workload, [grad for _, grad in in_our_order(clipped_sum(*batch))])
        return {**time_step(lambda: step(*batch), workload), "value": error}

    return run


def forward(workload: Workload, compiled: bool = False) -> Measurement:
    model, ids = make_model(workload, "sdpa")[0].eval(), make_batch(workload)[0]
    predict = torch.compile(model) if compiled else model
    with torch.inference_mode():
        return {**time_step(lambda: predict(ids), workload), "value": float(predict(ids).abs().mean())}


main(
    {
        "opacus": in_fastest_mode(timed(opacus), opacus_modes),
        # vmap has no rule for the CPU's fused attention, and would loop over the examples.
        "opake": in_fastest_mode(timed(opake, "eager"), opake_modes),
        "not private: pytorch": in_fastest_mode(timed(ordinary), [{}, COMPILED]),
        "pytorch": in_fastest_mode(forward, [{}, COMPILED]),
    }
)
