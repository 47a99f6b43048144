"""Writes small models as transformers saves them, and prints its answers as JSON.

    python llama_folders.py FOLDER PROMPT TEXT

There is one of each published kind, with a tokenizer that is trained on TEXT, and there are Llamas whose config.json says
a thing twice or in an odd place.
"""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

root, prompt, text = sys.argv[1:]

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
    folder = Path(root, name)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", **SIZES, **config}))
    kept = {key: value for key, value in weights.items() if key != lacking}
    save_file(kept, folder / "model.safetensors", {"format": "pt"})
    logits[name] = AutoModelForCausalLM.from_pretrained(folder)(torch.tensor([IDS])).logits.flatten().tolist()

SPECIAL = ["<|begin_of_text|>", "<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TEMPLATE = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def tokenizer_like(family):
    """It learns its merges on uncut text, so that cutting words in another way gives other ids."""
    tokenizer = Tokenizer(models.BPE(ignore_merges=family == "llama3"))
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer, tokenizer.decoder = spell, decoders.ByteLevel()
    options = dict(vocab_size=400, special_tokens=SPECIAL, initial_alphabet=spell.alphabet(), show_progress=False)
    tokenizer.train_from_iterator([text, *text.split(), *"1234567"], trainers.BpeTrainer(**options))
    tokenizer.add_tokens(["<think>"])
    gpt2 = pre_tokenizers.ByteLevel(add_prefix_space=False)
    digits = r"\p{N}" if family == "qwen" else r"\p{N}{1,3}"
    split = pre_tokenizers.Split(Regex(WORDS.replace("DIGITS", digits)), "isolated")
    steps = {"gpt2": [gpt2], "smollm": [pre_tokenizers.Digits(individual_digits=True), gpt2]}.get(family, [split, spell])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    if family == "qwen":
        tokenizer.normalizer = normalizers.NFC()
    if family == "llama3":
        tokenizer.post_processor = processors.TemplateProcessing(f"{SPECIAL[0]} $A", special_tokens=[(SPECIAL[0], 0)])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token=SPECIAL[0], eos_token=SPECIAL[3], chat_template=TEMPLATE)


LLAMA3 = dict(rope_type="llama3", rope_theta=500.0, factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0)
# Each folder's architecture, tokenizer and config.
PUBLISHED = {
    "llama3": ("llama", "llama3", dict(rope_parameters=LLAMA3 | dict(original_max_position_embeddings=48), tie_word_embeddings=True)),
    "head-width": ("llama", "smollm", dict(head_dim=16)),
    "mistral": ("mistral", "dbrx", dict(sliding_window=None)),
    "mistral-window": ("mistral", "gpt2", dict(sliding_window=4)),
    "qwen2": ("qwen2", "qwen", {}),
    "qwen2-window": ("qwen2", "qwen", dict(use_sliding_window=True, sliding_window=3, max_window_layers=1)),
    "qwen3": ("qwen3", "qwen", dict(head_dim=16)),
}

published = {}
for name, (architecture, family, config) in PUBLISHED.items():
    tokenizer = tokenizer_like(family)
    sizes = SIZES | dict(hidden_size=32, num_attention_heads=4, num_key_value_heads=2, vocab_size=len(tokenizer) + 7)
    ids = dict(bos_token_id=0, eos_token_id=3, pad_token_id=1)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **sizes, **ids, **config))
    for parameter in model.parameters():
        parameter.data = torch.randn_like(parameter) * 0.3 + (parameter.ndim == 1)
    # As in a trained model, no padding is the likeliest token. Nor is an end, so that texts have their full length.
    model.lm_head.weight.data[len(tokenizer) :] = 0
    model.lm_head.weight.data[: len(SPECIAL)] *= 0.1
    model.generation_config.update(eos_token_id=[3, 1], do_sample=True, temperature=0.6, top_k=20)
    model.save_pretrained(Path(root, name))
    tokenizer.save_pretrained(Path(root, name))
    greedy = model.generate(tokenizer(prompt, return_tensors="pt").input_ids, max_new_tokens=15, do_sample=False)
    published[name] = {"ids": greedy[0].tolist(), "logits": model(greedy).logits.flatten().tolist()}
print(json.dumps({"ids": IDS, "logits": logits, "published": published}))
