"""An epoch of Fashion-MNIST in Opacus. Batches are cut from one tensor, which beats its data loader."""

import gzip
from pathlib import Path

import numpy as np
import torch
from measure import Measurement, Workload, main, measure
from models_torch import as_input, make_model
from modes import in_fastest_mode
from private_torch import opacus
from steps_torch import eager_opacus_modes
from workloads import problem


def read(path: Path, header: int) -> torch.Tensor:
    return torch.from_numpy(np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header).copy())


def with_opacus(workload: Workload, method: str, channels_last: bool = False) -> Measurement:
    folder, batch_size = Path(workload["directory"]), workload["batchSize"]
    x = read(folder / "train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1) / 255
    y = read(folder / "train-labels-idx1-ubyte.gz", 8).long()
    model = make_model("cnn", problem({**workload, "model": "cnn"})[0])
    step = opacus(model, torch.nn.CrossEntropyLoss(), batch_size, method).step

    def epoch() -> None:
        for _ in range(round(len(y) / batch_size)):
            batch = (torch.rand(len(y)) < batch_size / len(y)).nonzero()[:, 0]
            step(as_input(x[batch].numpy(), channels_last), y[batch])

    return measure(epoch, warmups=1, runs=2)


main({"opacus": in_fastest_mode(with_opacus, eager_opacus_modes({"model": "cnn"}))})
