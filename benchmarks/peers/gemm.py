"""A large float32 product in PyTorch."""

import torch
from measure import Measurement, Workload, main, measure


def with_pytorch(workload: Workload) -> Measurement:
    a, b, out = torch.rand(3, workload["size"], workload["size"])
    return measure(lambda: torch.mm(a, b, out=out), warmups=2, runs=workload["runs"])


main({"pytorch": with_pytorch})
