"""The Python side of saved.ts."""

import json
import re
import sys
from pathlib import Path

import peft
import torch
import transformers
from PIL import Image

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.set_grad_enabled(False)
torch.manual_seed(0)
request = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
texts, image = request["texts"], Image.open(request["image"])


def outputs(model, folder: str, task: str) -> list[float]:
    model = model.float().eval()
    if task == "classify-image":
        # The Auto class needs torchvision. The saved file still has to name the right class.
        settings = json.loads(Path(folder, "preprocessor_config.json").read_text())
        processor = getattr(transformers, settings["image_processor_type"] + "Pil").from_pretrained(folder)
        return model(**processor(image, return_tensors="pt")).logits.flatten().tolist()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    logits = [model(**tokenizer(text, truncation=True, return_tensors="pt")).logits for text in texts]
    if task == "generate":
        logits = [each[0, -1, : request["logits"]] for each in logits]
    return torch.cat([each.flatten() for each in logits]).tolist()


def check_pipeline(pipe, folder: str, saved: dict, logits: list[float]) -> None:
    _, loading = type(pipe.model).from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values()), loading
    assert pipe.model.dtype == torch.float32
    if saved["task"] == "generate":
        assert pipe.model.get_output_embeddings().weight is pipe.model.get_input_embeddings().weight
        assert pipe(texts[0], max_new_tokens=2)[0]["generated_text"].startswith(texts[0])
        return
    labels = saved["labels"]
    scores = pipe(texts[0] if saved["task"] == "classify" else image, top_k=len(labels))
    expected = dict(zip(labels, torch.tensor(logits[: len(labels)]).softmax(0).tolist()))
    assert all(abs(expected[each["label"]] - each["score"]) < 1e-4 for each in scores), scores


def made_by_peft(model, folder: str, task: str, destination: str) -> list[float]:
    """A new adapter over the same base, with settings that we never write."""
    old = model.peft_config["default"]
    base = type(model.get_base_model()).from_pretrained(
        old.base_model_name_or_path, **({} if task == "generate" else {"num_labels": 3})
    )
    config = peft.LoraConfig(
        task_type=old.task_type,
        r=5,
        lora_alpha=3,
        use_rslora=True,
        target_modules=r".*\.[02]\..*(key|k_lin|k_proj|c_fc)",
        fan_in_fan_out=old.fan_in_fan_out,
        modules_to_save=None if old.task_type else ["classifier"],
    )
    fresh = peft.get_peft_model(base, config)
    for parameter in fresh.parameters():
        if parameter.requires_grad:
            parameter.add_(0.02 * torch.randn_like(parameter))
    fresh.save_pretrained(destination)
    return outputs(fresh, folder, task)


def run(job: dict) -> dict:
    folder = job["folder"]
    saved = json.loads(Path(folder, "hushgrad.json").read_text(encoding="utf-8"))
    card = Path(folder, "README.md").read_text(encoding="utf-8")
    scope = {"folder": folder}
    exec(re.search(r"```python\n(.*?)```", card, re.S).group(1), scope)
    model, task = scope["model"], saved["task"]
    if Path(folder, "modules.json").exists():
        assert model.max_seq_length == saved["maxLength"]
        return {"library": "sentence-transformers", "outputs": model.encode(texts).flatten().tolist()}
    if saved["layout"] == "merged":
        logits = outputs(model.model, folder, task)
        check_pipeline(model, folder, saved, logits)
        return {"library": "transformers", "outputs": logits}
    resaved = job.get("resaved") and made_by_peft(model, folder, task, job["resaved"])
    return {"library": "peft", "outputs": outputs(model, folder, task), "resaved": resaved}


def attempt(job: dict) -> dict:
    try:
        return run(job)
    except Exception as error:
        print(f"{job['name']}: {type(error).__name__}: {error}", file=sys.stderr)
        return {"library": "Python", "outputs": [], "resaved": []}


Path(sys.argv[2]).write_text(json.dumps([attempt(job) for job in request["jobs"]]))
