"""An epoch of fine-tuning on real sentences, with each Poisson batch padded to its longest."""

import json

import torch
from measure import Measurement, Workload, main, measure
from models_pretrained import in_our_order, make_model
from modes import in_fastest_mode
from private_torch import opacus, opake
from workloads import FOLDER, check_clipped_sum

# A trial takes the same few batches in every mode.
WARMUP_STEPS, TRIAL_STEPS = 1, 5


def epoch(workload: Workload, library: str) -> Measurement:
    sentences, batch_size = json.loads((FOLDER / "sentences.json").read_text()), workload["batchSize"]
    ids, labels = [torch.tensor(row) for row in sentences["ids"]], torch.tensor(sentences["labels"])
    if library == "opacus":
        step, clipped_sum = opacus(*make_model(workload, "sdpa"), batch_size, "hooks")
    else:
        step, clipped_sum = opake(*make_model(workload, "eager"), batch_size, columns=3)
    sampling = torch.Generator().manual_seed(0)

    def padded(rows: torch.Tensor) -> tuple[torch.Tensor, ...]:
        x = torch.nn.utils.rnn.pad_sequence([ids[row] for row in rows], batch_first=True)
        return x, (x != 0).float(), labels[rows]

    def take(steps: int) -> None:
        for _ in range(steps):
            step(*padded((torch.rand(len(ids), generator=sampling) < batch_size / len(ids)).nonzero()[:, 0]))

    grads = clipped_sum(*padded(torch.arange(batch_size)))
    error = check_clipped_sum(workload, [grad for _, grad in in_our_order(grads)])
    take(WARMUP_STEPS)
    steps = TRIAL_STEPS if "mode" in workload else round(len(ids) / batch_size)
    return {**measure(lambda: take(steps)), "value": error}


# torch.compile is not tried: the shapes change with each batch, and Opake compiles anew for minutes.
MODES = [{"library": "opacus"}, {"library": "opake"}]
main({"fastest private peer": in_fastest_mode(epoch, MODES, trial_is_whole=False)})
