"""A tiny random SmolVLM with the real tokeniser, and settings that use it."""

import shutil
from pathlib import Path

import torch
import transformers

from mmf_textcap.hub import from_hub

REAL = "HuggingFaceTB/SmolVLM-500M-Instruct"


def write_tiny(folder):
    config = from_hub("AutoConfig", REAL)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
    config.text_config.update(sizes | heads | {"initializer_range": 0.3})
    config.vision_config.update(sizes | {"num_attention_heads": 2, "image_size": 128})
    torch.manual_seed(0)
    transformers.Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(Path(config.name_or_path, name), folder)
    return folder


def tiny_settings(folder):
    return [f"model_config.anchor_vlm={{backbone: {folder}, first_layer: 0}}"]
