"""LoRA in PyTorch: transformers' model with plain adapters on all its layers' matrices, as PEFT computes them.

    python lora_peer.py FOLDER --write          # random bf16 weights in SmolLM2-135M's shape
    python lora_peer.py FOLDER [--threads N] [--batch N] [--steps N] [--base float32|bfloat16]

The first step is not timed. Prints one JSON line; `per_second` counts tokens, from the median step.
"""

import argparse
import json
import resource
import statistics
import time

import torch
from torch import nn
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

WINDOW, RANK, ALPHA = 512, 16, 32
SMOLLM2_135M = LlamaConfig(
    hidden_size=576, intermediate_size=1536, num_hidden_layers=30, num_attention_heads=9, num_key_value_heads=3,
    vocab_size=49152, max_position_embeddings=8192, rms_norm_eps=1e-5, tie_word_embeddings=True,
)  # fmt: skip


class Adapted(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base = base
        self.a, self.b = nn.Linear(base.in_features, RANK, bias=False), nn.Linear(RANK, base.out_features, bias=False)
        nn.init.zeros_(self.b.weight)

    def forward(self, x):
        return torch.add(self.base(x), self.b(self.a(x)), alpha=ALPHA / RANK)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--base", choices=["float32", "bfloat16"], default="float32")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    if args.write:
        LlamaForCausalLM(SMOLLM2_135M).bfloat16().save_pretrained(args.folder)
        return print("{}")

    model = AutoModelForCausalLM.from_pretrained(args.folder, dtype=getattr(torch, args.base)).requires_grad_(False).train()
    for parent in list(model.model.layers.modules()):
        for name, layer in list(parent.named_children()):
            if isinstance(layer, nn.Linear):
                setattr(parent, name, Adapted(layer))
    adapters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(adapters, fused=True)
    ids = torch.randint(model.config.vocab_size, (args.batch, WINDOW))

    times = []
    for _ in range(1 + args.steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=args.base == "bfloat16"):
            loss = model(ids, labels=ids, use_cache=False).loss
        loss.backward()
        nn.utils.clip_grad_norm_(adapters, 1)
        optimizer.step()
        times.append(time.perf_counter() - start)
    peak_mb = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)
    print(json.dumps({"per_second": round(ids.numel() / statistics.median(times[1:]), 1), "peak_mb": peak_mb}))


if __name__ == "__main__":
    main()
