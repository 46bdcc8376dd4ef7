"""The PyTorch peers of benchmarks/gpu.ts. A smoke test runs on the CPU."""

from measure import Measurement, Workload, main
from workloads import LEARNING_RATE, check_clipped_sum, problem, time_step

# PyTorch keeps its default precision, which on recent cards is TF32 for convolutions.
TOLERANCE = 0.02


def with_torch(workload: Workload, private: bool) -> Measurement:
    import torch
    from models_torch import as_input, as_tensorflow, make_model
    from torch.nn.functional import cross_entropy

    device = "cpu" if workload["smoke"] else "cuda"
    weights, x, y = problem(workload)
    model = make_model(workload["model"], weights).to(device)
    x, y = as_input(x).to(device), torch.from_numpy(y).to(device)
    params = {name: p.detach() for name, p in model.named_parameters()}

    def loss(params: dict[str, torch.Tensor], x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return cross_entropy(torch.func.functional_call(model, params, x[None]), y[None])

    def clipped() -> list[torch.Tensor]:
        grads = torch.func.vmap(torch.func.grad(loss), (None, 0, 0))(params, x, y).values()
        norms = torch.stack([g.flatten(1).norm(dim=1) for g in grads]).norm(dim=0)
        scales = norms.reciprocal().clamp(max=1) / len(x)
        return [torch.tensordot(scales, g, 1) for g in grads]

    def step() -> None:
        if private:
            grads = [g.add_(torch.randn_like(g), alpha=1 / len(x)) for g in clipped()]
        else:
            grads = torch.autograd.grad(cross_entropy(model(x), y), list(model.parameters()))
        torch._foreach_sub_(list(params.values()), grads, alpha=LEARNING_RATE)
        if device == "cuda":
            torch.cuda.synchronize()

    if private:
        check_clipped_sum(workload, as_tensorflow(g.cpu() for g in clipped()), TOLERANCE)
    return time_step(step, workload)


main(
    {
        "torch.func.vmap": lambda workload: with_torch(workload, True),
        "not private: pytorch": lambda workload: with_torch(workload, False),
    }
)
