"""Loads each exported folder with transformers, and prints its ids, logits and text for a prompt as JSON.

    python llama_read_back.py PROMPT SAVED_FOLDER SHARDS FOLDER...

The first model is also saved by transformers itself, in bfloat16 and in several files, to SAVED_FOLDER.
"""

import json
import sys

import pyarrow.parquet as pq
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

prompt, saved, shards, *folders = sys.argv[1:]
results = []
for folder in folders:
    model, problems = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not any(problems.values()), problems
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    greedy = model.generate(ids, max_new_tokens=15, do_sample=False)[0]
    text = tokenizer.decode(greedy, skip_special_tokens=True)
    results.append({"ids": ids[0].tolist(), "logits": model(ids).logits.flatten().tolist(), "text": text})

model = AutoModelForCausalLM.from_pretrained(folders[0]).to(torch.bfloat16)
model.save_pretrained(saved, max_shard_size="20KB")
rounded = AutoModelForCausalLM.from_pretrained(saved, dtype=torch.float32)
logits = rounded(torch.tensor([results[0]["ids"]])).logits.flatten().tolist()
print(json.dumps({"models": results, "saved": logits, "val": pq.read_table(f"{shards}/val")["token"].to_pylist()}))
