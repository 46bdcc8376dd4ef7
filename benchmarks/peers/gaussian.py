"""PyTorch's Gaussians, which come from a Mersenne Twister."""

import torch
from measure import Measurement, Workload, main, measure


def with_torch(workload: Workload) -> Measurement:
    values = torch.empty(workload["size"])
    return measure(lambda: torch.randn(len(values), out=values), warmups=5, runs=30)


main({"torch.randn": with_torch})
