"""For outputs.ts: what transformers and PEFT compute for one real model.

Usage: outputs.py MODEL TASK METHOD HEAD FOLDER, where HEAD is 'stored', 'new' or 'mean'.
FOLDER gets model.safetensors, with the inputs, the new weights and the results, and facts.json.
"""

import json
import re
import sys
from pathlib import Path

import peft
import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import save_file
from torch.nn.functional import cross_entropy, interpolate

TEXTS = [
    "A warm, funny film that never outstays its welcome.",
    "Two hours that I will not get back.",
    "The cast tries hard, but the script gives them nothing at all to say to one another.",
]
SECONDS = ["I agree.", "It was far too long for me.", "True."]
KINDS = {
    "classify": transformers.AutoModelForSequenceClassification,
    "generate": transformers.AutoModelForCausalLM,
    "classify-image": transformers.AutoModelForImageClassification,
}
# PEFT has no usual targets for these.
TARGETS = {"distilbert": ["q_lin", "v_lin"], "vit": ["q_proj", "v_proj"], "dinov2": ["q_proj", "v_proj"]}

name, task, method, head, out = sys.argv[1:]
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.manual_seed(0)
files = ["config.json", "model.safetensors", "modules.json", "1_Pooling/config.json", "tokenizer.json", "tokenizer_config.json"]
folder = snapshot_download(name, allow_patterns=files)
model = (transformers.AutoModel if head == "mean" else KINDS[task]).from_pretrained(folder, dtype=torch.float32)
kind = model.config.model_type
if method == "lora":
    settings = peft.LoraConfig(r=8, lora_alpha=16, target_modules=TARGETS.get(kind), fan_in_fan_out=kind == "gpt2")
    peft.inject_adapter_in_model(settings, model)
if head == "mean":
    model.linear = torch.nn.Linear(model.config.hidden_size, 2)
model.eval()

tensors, trained = {}, {}
for key, p in model.named_parameters():
    key = re.sub(r"\.default|\.base_layer", "", key)
    in_head = re.match(r"(pre_)?classifier|linear", key)
    if "lora_" in key or (in_head and head != "stored"):
        tensors[f"weight {key}"] = p.detach().normal_(0, 0.02 if "lora_" in key else 0.05)
    p.requires_grad = bool(method == "full" or in_head or "lora_" in key)
    if p.requires_grad:
        trained[key] = p

facts = {"folder": folder}
labels = torch.tensor([0, 1, 1])
if task == "classify-image":
    pixels = interpolate(torch.randn(3, 3, 20, 20), size=224, mode="bilinear")
    examples = [{"pixel_values": image[None]} for image in pixels]
    inputs = [pixels.permute(0, 2, 3, 1), labels]
else:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    texts = zip(TEXTS, SECONDS) if task == "classify" else zip(TEXTS)
    # Each text runs alone and unpadded here, and in one padded batch there.
    examples = [dict(tokenizer(*text, return_tensors="pt")) for text in texts]
    column = lambda field, fill=0: torch.nn.utils.rnn.pad_sequence([x[field][0] for x in examples], True, fill)
    if task == "generate":
        inputs = [column("input_ids"), column("input_ids", -100)]
        facts["prompts"] = [x["input_ids"][0].tolist() for x in examples]
        model.generation_config = transformers.GenerationConfig(do_sample=False, max_new_tokens=20)
        facts["greedy"] = [model.generate(torch.tensor([ids]))[0, len(ids) :].tolist() for ids in facts["prompts"]]
    else:
        types = [column("token_type_ids")] if kind == "bert" else []
        inputs = [column("input_ids"), column("attention_mask"), *types, labels]

gradients = []
for i, (example, label) in enumerate(zip(examples, labels)):
    output = model(**example)
    logits = (model.linear(output.last_hidden_state.mean(1)) if head == "mean" else output.logits)[0]
    loss = cross_entropy(logits[:-1], example["input_ids"][0, 1:]) if task == "generate" else cross_entropy(logits, label)
    found = torch.autograd.grad(loss, list(trained.values()), allow_unused=True)
    gradients.append({key: g for key, g in zip(trained, found) if g is not None})
    tensors[f"logits {i}"] = logits.detach()

# The median, so that one gradient is clipped and one is not.
norms = [sum(g.double().square().sum().item() for g in each.values()) ** 0.5 for each in gradients]
facts |= {"clipNorm": sorted(norms)[1], "inputs": len(inputs), "classes": logits.shape[-1]}
for key in gradients[0]:
    tensors[f"sum {key}"] = sum(each[key] * min(1, facts["clipNorm"] / norm) for each, norm in zip(gradients, norms))
tensors |= {f"input {i}": tensor.float() for i, tensor in enumerate(inputs)}
save_file({key: tensor.contiguous() for key, tensor in tensors.items()}, Path(out, "model.safetensors"))
Path(out, "facts.json").write_text(json.dumps(facts))
