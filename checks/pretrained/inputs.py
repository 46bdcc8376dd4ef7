"""What transformers makes of the texts, chats and images in WORK/cases.json. Run by inputs.ts."""

import json
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from PIL import Image
from transformers import (
    AutoTokenizer,
    BitImageProcessorPil,
    PreTrainedTokenizerFast,
    ViTImageProcessorPil,
)
from transformers.image_utils import load_image

SMALL = ["*config.json", "tokenizer.json", "special_tokens_map.json", "chat_template.jinja"]
work = Path(sys.argv[1])
cases = json.loads((work / "cases.json").read_text())


def tokens(name):
    folder = snapshot_download(name, allow_patterns=SMALL)
    # For SmolLM2, transformers 5's AutoTokenizer drops the splitting of digits that the model's
    # tokenizer.json asks for. The generic class reads the file as it is.
    kind = PreTrainedTokenizerFast if "SmolLM2" in name else AutoTokenizer
    tokenizer = kind.from_pretrained(folder)
    found = {"folder": folder, "encodings": [], "chats": []}
    for text, pair, length in cases["texts"]:
        one = tokenizer(text, pair, truncation=True, max_length=length, return_token_type_ids=True)
        ids = one["input_ids"]
        decoded = tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        found["encodings"].append({"ids": ids, "types": one["token_type_ids"], "decoded": decoded})
    if tokenizer.chat_template:
        # The same ChatML, with the tag by which transformers finds the assistant's tokens.
        said = "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n'}}"
        assert said in tokenizer.chat_template
        tagged = tokenizer.chat_template.replace(
            said,
            "{% if message['role'] == 'assistant' %}{{ '<|im_start|>assistant\n' }}{% generation %}"
            "{{ message['content'] + '<|im_end|>' }}{% endgeneration %}{{ '\n' }}"
            "{% else %}" + said + "{% endif %}",
        )
        for messages in cases["chats"]:
            ids = tokenizer.apply_chat_template(messages)["input_ids"]
            masked = tokenizer.apply_chat_template(
                messages, chat_template=tagged, return_assistant_tokens_mask=True
            )
            assert masked["input_ids"] == ids
            prompt = tokenizer.apply_chat_template(messages[:-1], add_generation_prompt=True)
            labels = [i if own else -100 for i, own in zip(ids, masked["assistant_masks"])]
            found["chats"].append({"ids": ids, "labels": labels, "prompt": prompt["input_ids"]})
    return found


def draw(width, height):
    """Slopes with noise, so that every weight of a filter shows."""
    y, x = np.mgrid[:height, :width]
    slopes = np.stack([x * 5, y * 3, x + y, x * y], -1) % 200
    noise = np.random.default_rng(width).integers(0, 56, slopes.shape)
    return Image.fromarray((slopes + noise).astype(np.uint8))


def write_images():
    photo = draw(640, 427)
    kinds = {
        "grey-28.png": draw(28, 28).convert("L"),
        "rgb.png": photo.convert("RGB"),
        "alpha.png": photo,
        "grey-alpha.png": photo.convert("LA"),
        "palette.png": photo.convert("RGB").quantize(64),
        "bilevel.png": photo.convert("1"),
        "thin.png": draw(3, 90).convert("RGB"),
        "portrait.png": draw(427, 640).convert("RGB"),
        "squat.png": draw(430, 636).convert("RGB"),
        "tall.png": draw(200, 900).convert("RGB"),
        "dot.png": draw(1, 1).convert("RGB"),
        "rgb.jpg": photo.convert("RGB"),
        "large.jpg": draw(1500, 2001).convert("RGB"),
        "grey.jpg": photo.convert("L"),
        "cmyk.jpg": Image.frombytes("CMYK", photo.size, photo.tobytes()),
    }
    for name, image in kinds.items():
        image.save(work / name)
    for turn in range(2, 9):
        exif = Image.Exif()
        exif[274] = turn
        draw(90, 60).convert("RGB").save(work / f"exif-{turn}.jpg", exif=exif)
    return [*kinds, *(f"exif-{turn}.jpg" for turn in range(2, 9))]


def pixels(name, kind, images):
    folder = snapshot_download(name, allow_patterns=SMALL)
    processor = kind.from_pretrained(folder)
    values = [processor(load_image(str(work / image)))["pixel_values"][0] for image in images]
    path = work / f"{kind.__name__}.f32"
    np.stack(values).transpose(0, 2, 3, 1).astype(np.float32).tofile(path)
    return {"folder": folder, "path": str(path)}


images = write_images()
processors = {
    "google/vit-base-patch16-224": ViTImageProcessorPil,
    "facebook/dinov2-small": BitImageProcessorPil,
}
expected = {
    "tokenizers": {name: tokens(name) for name in cases["models"]},
    "images": images,
    "processors": {name: pixels(name, kind, images) for name, kind in processors.items()},
}
(work / "expected.json").write_text(json.dumps(expected))
