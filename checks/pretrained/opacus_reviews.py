"""The job `reviews` of jobs.ts in Opacus, with the same model, batches, noise, clipping and schedule."""

import json
import sys
import time

import torch
from opacus import GradSampleModule
from opacus.optimizers import DPOptimizer
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

# Each Poisson batch is sorted by length and taken in parts, which spares Opacus most of the padding.
PART = 64

job = json.load(sys.stdin)
start = time.perf_counter()
tokenizer = AutoTokenizer.from_pretrained(job["folder"])


class Pooled(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        off = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        self.body = AutoModel.from_pretrained(job["folder"], add_pooling_layer=False, **off)
        inject_adapter_in_model(LoraConfig(r=8, lora_alpha=16, target_modules=["query", "value"]), self.body)
        self.head = nn.Linear(self.body.config.hidden_size, 2)
        for weight in self.head.parameters():
            nn.init.zeros_(weight)

    def forward(self, ids: Tensor) -> Tensor:
        seen = (ids != tokenizer.pad_token_id).float()
        states = self.body(ids, attention_mask=seen).last_hidden_state
        return self.head((states * seen[..., None]).sum(1) / seen.sum(1, keepdim=True))


def encoded(rows: list[dict]) -> list[tuple[Tensor, int]]:
    ids = tokenizer([row["text"] for row in rows], truncation=True, max_length=256)["input_ids"]
    pairs = [(torch.tensor(own), int(row["label"] == "pos")) for own, row in zip(ids, rows)]
    return sorted(pairs, key=lambda pair: len(pair[0]))


def parts(rows: list[tuple[Tensor, int]]) -> list[tuple[Tensor, Tensor]]:
    groups = [rows[first : first + PART] for first in range(0, len(rows), PART)]
    pad = lambda group: nn.utils.rnn.pad_sequence([ids for ids, _ in group], True, tokenizer.pad_token_id)
    return [(pad(group), torch.tensor([label for _, label in group])) for group in groups]


train, test = encoded(job["train"]), encoded(job["test"])
model = GradSampleModule(Pooled().train())
adam = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], job["learningRate"])
schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0.1, job["steps"])
optimizer = DPOptimizer(
    adam,
    noise_multiplier=job["noiseMultiplier"],
    max_grad_norm=job["clipNorm"],
    expected_batch_size=job["expectedBatchSize"],
)
for _ in range(job["steps"]):
    drawn = torch.rand(len(train)) < job["expectedBatchSize"] / job["datasetSize"]
    batch = parts([row for row, taken in zip(train, drawn) if taken])
    for i, (ids, labels) in enumerate(batch):
        optimizer.signal_skip_step(i < len(batch) - 1)
        nn.functional.cross_entropy(model(ids), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
    schedule.step()

model.eval()
with torch.no_grad():
    hits = sum((model(ids).argmax(1) == labels).sum().item() for ids, labels in parts(test))
print(json.dumps({"job": "Opacus", "accuracy": hits / len(test), "seconds": round(time.perf_counter() - start)}))
