"""The models and batches of benchmarks/workloads/pretrained.ts, in transformers and PEFT."""

import re

import torch
from measure import Workload
from torch import Tensor, nn
from workloads import pattern


class Classifier(nn.Module):
    def __init__(self, folder: str, attention: str) -> None:
        from transformers import BertForSequenceClassification

        super().__init__()
        self.model = BertForSequenceClassification.from_pretrained(
            folder, attn_implementation=attention, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.model(
            ids,
            # Opake needs the mask in four dimensions, and Opacus the positions of each example.
            attention_mask=None if mask is None else (mask[:, None, None] - 1) * 1e30,
            position_ids=torch.arange(ids.shape[1]).repeat(len(ids), 1),
            token_type_ids=torch.zeros_like(ids),
        ).logits


class Decoder(nn.Module):
    def __init__(self, folder: str, attention: str) -> None:
        from transformers import GPT2LMHeadModel

        super().__init__()
        off = {"embd_pdrop": 0.0, "attn_pdrop": 0.0, "resid_pdrop": 0.0, "use_cache": False}
        # The same function as the model's own gelu_new, in one kernel.
        self.model = GPT2LMHeadModel.from_pretrained(
            folder, attn_implementation=attention, activation_function="gelu_pytorch_tanh", **off
        )

    def forward(self, ids: Tensor) -> Tensor:
        return self.model(ids).logits


class NextTokenLoss(nn.CrossEntropyLoss):
    """With no reduction it gives a loss a text, as ghost clipping needs."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = super().forward(logits.flatten(0, 1), labels.flatten())
        return losses.view(labels.shape).mean(1) if self.reduction == "none" else losses


def in_our_order(tensors: dict[str, Tensor]) -> list[tuple[str, Tensor]]:
    ours = lambda name: re.sub(r"^model\.(bert\.|transformer\.)?|\.default", "", name)
    return sorted((ours(name), tensor) for name, tensor in tensors.items())


def make_model(workload: Workload, attention: str) -> tuple[nn.Module, nn.Module]:
    """The model and its loss."""
    is_encoder = workload["model"] == "minilm"
    model = (Classifier if is_encoder else Decoder)(workload["folder"], attention)
    if workload["method"] == "lora":
        from peft import LoraConfig, inject_adapter_in_model

        targets = ["query", "value"] if is_encoder else ["c_attn"]
        settings = LoraConfig(r=8, lora_alpha=16, target_modules=targets, fan_in_fan_out=not is_encoder)
        inject_adapter_in_model(settings, model.model)
        if is_encoder:
            model.model.classifier.requires_grad_()
    for i, (name, p) in enumerate(in_our_order({n: p for n, p in model.named_parameters() if p.requires_grad})):
        if re.search("lora_|classifier", name):
            p.detach().copy_(torch.from_numpy((pattern(p.shape, i + 1) - 0.5) / 8))
    return model.train(), nn.CrossEntropyLoss() if is_encoder else NextTokenLoss()


def make_batch(workload: Workload) -> tuple[Tensor, Tensor]:
    """The ids and the labels. The peers are spared a mask of ones, and a decoder's last position."""
    size = workload["batchSize"]
    ids = torch.from_numpy(1000 + pattern((size, workload["tokens"]), 100) * 29_000).long()
    if workload["model"] == "minilm":
        return ids, torch.from_numpy(2 * pattern((size,), 101)).long()
    return ids[:, :-1].contiguous(), ids[:, 1:].contiguous()
