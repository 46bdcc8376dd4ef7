"""A training step in Opacus, in Opake and in plain PyTorch."""

from collections.abc import Callable

import torch
from measure import Measurement, Workload, main
from models_torch import as_input, as_tensorflow, make_model
from torch.nn.functional import cross_entropy
from workloads import LEARNING_RATE, check_clipped_sum, fastest_mode, problem, time_step

# With channels last, Opacus's hooks and ghost clipping get the gradients of convolutions wrong.
OPACUS_MODES = [["hooks", False], ["ghost", False], ["ew", False], ["ew", True]]
Step = Callable[[torch.Tensor, torch.Tensor], None]


def load(workload: Workload, channels_last: bool) -> tuple[torch.nn.Module, torch.Tensor, torch.Tensor]:
    weights, x, y = problem(workload)
    return make_model(workload["model"], weights), as_input(x, channels_last), torch.from_numpy(y)


def step_of(model: torch.nn.Module, optimizer: torch.optim.Optimizer, loss: Callable) -> Step:
    def step(x: torch.Tensor, y: torch.Tensor) -> None:
        optimizer.zero_grad()
        loss(model(x), y).backward()
        optimizer.step()

    return step


def opacus_step(model: torch.nn.Module, mode: str, batch_size: int) -> tuple[Step, torch.optim.Optimizer]:
    from opacus import PrivacyEngine

    loader = torch.utils.data.DataLoader(range(batch_size), batch_size=batch_size)
    wrapped, optimizer, *rest = PrivacyEngine().make_private(
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), LEARNING_RATE),
        criterion=torch.nn.CrossEntropyLoss(),
        data_loader=loader,
        noise_multiplier=1,
        max_grad_norm=1,
        poisson_sampling=False,
        grad_sample_mode=mode,
    )
    return step_of(wrapped, optimizer, rest[0] if mode == "ghost" else cross_entropy), optimizer


def with_opacus(workload: Workload) -> Measurement:
    mode, channels_last = fastest_mode(workload, OPACUS_MODES)
    model, x, y = load(workload, channels_last)
    step, optimizer = opacus_step(model, mode, len(x))
    optimizer.noise_multiplier = 0
    step(x, y)
    error = check_clipped_sum(workload, as_tensorflow(p.grad for p in model.parameters()))
    optimizer.noise_multiplier = 1
    return {**time_step(lambda: step(x, y), workload), "value": error}


def with_opake(workload: Workload) -> Measurement:
    from opake.dpsgd import clipped_grad, gaussian_noise
    from opake.random import key

    microbatch = fastest_mode(workload, [None, 32, 8])
    model, x, y = load(workload, channels_last=True)
    params = {name: p.detach() for name, p in model.named_parameters()}

    def loss(params: dict[str, torch.Tensor], x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return cross_entropy(torch.func.functional_call(model, params, x[None]), y[None])

    clip, clip_state = clipped_grad(
        loss, clipping_norm=1.0, normalize_by=len(x), batch_argnums=(1, 2), microbatch_size=microbatch
    )
    noise, noise_state = gaussian_noise(noise_multiplier=1.0, key=key(0))
    first = clip(params, x, y, state=clip_state)[0].pytree
    error = check_clipped_sum(workload, as_tensorflow(first[name] for name in params))

    def step() -> None:
        nonlocal noise_state
        noised, noise_state = noise(clip(params, x, y, state=clip_state)[0], noise_state)
        for name, p in params.items():
            p.sub_(noised.pytree[name], alpha=LEARNING_RATE)

    return {**time_step(step, workload), "value": error}


def without_privacy(workload: Workload) -> Measurement:
    model, x, y = load(workload, fastest_mode(workload, [False, True]))
    step = step_of(model, torch.optim.SGD(model.parameters(), LEARNING_RATE), cross_entropy)
    return time_step(lambda: step(x, y), workload)


if __name__ == "__main__":
    main({"opacus": with_opacus, "opake": with_opake, "not private: pytorch": without_privacy})
