"""Writes small Llamas whose config.json says a thing twice or in an odd place, and prints transformers' logits.

    python llama_odd_folders.py FOLDER
"""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

SIZES = dict(hidden_size=16, intermediate_size=24, num_hidden_layers=2, num_attention_heads=2, vocab_size=30)
TABLE, HEAD = "model.embed_tokens.weight", "lm_head.weight"
IDS = [1, 7, 29, 3, 3, 18, 0, 12]


def rope(theta):
    return {"rope_type": "default", "rope_theta": theta}


# Each folder's config, and the weight that it lacks.
FOLDERS = {
    "tied-with-another-head": ({"tie_word_embeddings": True}, None),
    "tied-without-head": ({"tie_word_embeddings": True}, HEAD),
    "tied-without-table": ({"tie_word_embeddings": True}, TABLE),
    "theta-in-scaling": ({"rope_scaling": rope(50.0)}, None),
    "theta-in-scaling-and-outside": ({"rope_scaling": rope(50.0), "rope_theta": 900.0}, None),
    "theta-in-both-tables": ({"rope_scaling": rope(50.0), "rope_parameters": rope(900.0)}, None),
    "scaling-without-theta": ({"rope_scaling": {"type": "default"}, "rope_parameters": rope(50.0)}, None),
}

torch.manual_seed(0)
weights = LlamaForCausalLM(LlamaConfig(**SIZES, initializer_range=0.3)).state_dict()
logits = {}
for name, (config, lacking) in FOLDERS.items():
    folder = Path(sys.argv[1], name)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", **SIZES, **config}))
    kept = {key: value for key, value in weights.items() if key != lacking}
    save_file(kept, folder / "model.safetensors", {"format": "pt"})
    logits[name] = AutoModelForCausalLM.from_pretrained(folder)(torch.tensor([IDS])).logits.flatten().tolist()
print(json.dumps({"ids": IDS, "logits": logits}))
