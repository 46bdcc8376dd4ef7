"""A training step of any PyTorch model: in Opacus, in Opake, and without privacy."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from workloads import LEARNING_RATE


class Trainer(NamedTuple):
    """Both take the model's inputs, and then the labels."""

    step: Callable[..., None]
    # The clipped sum over the expected batch size, with no noise, by the names of the parameters.
    clipped_sum: Callable[..., dict[str, Tensor]] | None = None


def trained(model: nn.Module) -> dict[str, nn.Parameter]:
    return {name: p for name, p in model.named_parameters() if p.requires_grad}


def step_of(model: Callable, optimizer: torch.optim.Optimizer, loss: Callable) -> Callable[..., None]:
    def step(*columns: Tensor) -> None:
        optimizer.zero_grad()
        loss(model(*columns[:-1]), columns[-1]).backward()
        optimizer.step()

    return step


def ordinary(model: nn.Module, loss: nn.Module, batch_size: int, compiled: bool = False) -> Trainer:
    optimizer = torch.optim.SGD(trained(model).values(), LEARNING_RATE)
    if compiled:
        model, loss = torch.compile(model), torch.compile(loss)
    return Trainer(step_of(model, optimizer, loss))


def opacus(model: nn.Module, loss: nn.Module, batch_size: int, method: str, compiled: bool = False) -> Trainer:
    from opacus import PrivacyEngine

    if compiled and method == "ghost":
        from torch._functorch import config

        # Ghost clipping goes backwards twice, so the first pass must not overwrite what the forward one saved.
        config.donated_buffer = False
    wrapped, optimizer, *rest = PrivacyEngine().make_private(
        module=model,
        optimizer=torch.optim.SGD(trained(model).values(), LEARNING_RATE),
        criterion=loss,
        data_loader=torch.utils.data.DataLoader(range(batch_size), batch_size=batch_size),
        noise_multiplier=1,
        max_grad_norm=1,
        poisson_sampling=False,
        grad_sample_mode=method,
    )
    step = step_of(torch.compile(wrapped) if compiled else wrapped, optimizer, rest[0] if method == "ghost" else loss)

    def clipped_sum(*columns: Tensor) -> dict[str, Tensor]:
        optimizer.noise_multiplier = 0
        step(*columns)
        optimizer.noise_multiplier = 1
        return {name: p.grad for name, p in trained(model).items()}

    return Trainer(step, clipped_sum)


def opake(
    model: nn.Module,
    loss: nn.Module,
    batch_size: int,
    microbatch: int | None = None,
    compiled: bool = False,
    columns: int = 2,
) -> Trainer:
    from opake.dpsgd import clipped_grad, gaussian_noise
    from opake.random import key

    params = {name: p.detach() for name, p in trained(model).items()}

    def example_loss(params: dict[str, Tensor], *example: Tensor) -> Tensor:
        *inputs, labels = (column[None] for column in example)
        return loss(torch.func.functional_call(model, params, tuple(inputs)), labels)

    clip, clip_state = clipped_grad(
        example_loss,
        clipping_norm=1.0,
        normalize_by=batch_size,
        batch_argnums=tuple(range(1, columns + 1)),
        # Opake's own hook compiles one microbatch, where compiling the whole function would unroll them all.
        microbatch_size=microbatch or (batch_size if compiled else None),
        _chunk_compiler=torch.compile if compiled else None,
    )
    noise, noise_state = gaussian_noise(noise_multiplier=1.0, key=key(0))

    def step(*batch: Tensor) -> None:
        nonlocal noise_state
        noised, noise_state = noise(clip(params, *batch, state=clip_state)[0], noise_state)
        for name, p in params.items():
            p.sub_(noised.pytree[name], alpha=LEARNING_RATE)

    return Trainer(step, lambda *batch: clip(params, *batch, state=clip_state)[0].pytree)
