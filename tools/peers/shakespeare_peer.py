"""Trains the PyTorch Llama on nanoGPT's Shakespeare by its CPU recipe, and prints the time in steps and the loss."""

import argparse
import json
import math
import time
from pathlib import Path

import numpy as np
import torch
from pytorch_peer import Llama

CONTEXT, BATCH, LAYERS, WARMUP = 64, 12, 4, 100

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("optimizer", choices=["adamw", "muon"])
parser.add_argument("--steps", type=int, required=True)
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--threads", type=int, required=True)
args = parser.parse_args()
torch.set_num_threads(args.threads)
torch.manual_seed(0)
# Muon iterates in bf16, which without the instruction takes several times as long as all the rest of a step.
if not torch.cpu._is_avx512_bf16_supported():
    torch.Tensor.bfloat16 = torch.Tensor.clone


def windows(split):
    tokens = torch.from_numpy(np.fromfile(args.folder / f"{split}.bin", np.uint16).astype(np.int64))
    return tokens.unfold(0, CONTEXT + 1, CONTEXT)


def rate_share(step):
    if step < WARMUP:
        return (step + 1) / WARMUP
    return 0.55 + 0.45 * math.cos(math.pi * (step - WARMUP) / (args.steps - WARMUP))


train, val = windows("train"), windows("val")
model = Llama(128, 352, LAYERS, 4, 4, int(train.max()) + 1, CONTEXT)
model.head.weight = model.embed.weight
gains, hidden = [], []
for name, weight in model.named_parameters():
    if weight.ndim == 1:
        gains.append(weight)
        continue
    joins_residual = name.endswith((".o.weight", ".down.weight"))
    torch.nn.init.normal_(weight, std=0.02 / math.sqrt(2 * LAYERS if joins_residual else 1))
    if name.startswith("blocks."):
        hidden.append(weight)

decayed = [model.embed.weight, *(hidden if args.optimizer == "adamw" else [])]
groups = [{"params": decayed, "weight_decay": 0.1}, {"params": gains, "weight_decay": 0}]
optimizers = [torch.optim.AdamW(groups, args.lr, betas=(0.9, 0.99), fused=True)]
if args.optimizer == "muon":
    optimizers.append(torch.optim.Muon(hidden, args.lr, adjust_lr_fn="match_rms_adamw"))
schedules = [torch.optim.lr_scheduler.LambdaLR(optimizer, rate_share) for optimizer in optimizers]
epochs = math.ceil(args.steps * BATCH / len(train))
batches = train[torch.cat([torch.randperm(len(train)) for _ in range(epochs)])].split(BATCH)[: args.steps]

start = time.perf_counter()
for batch in batches:
    model.zero_grad()
    model(batch[:, :-1], batch[:, 1:]).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    for part in optimizers + schedules:
        part.step()
in_steps = time.perf_counter() - start

with torch.no_grad():
    total = sum(len(batch) * model(batch[:, :-1], batch[:, 1:]).item() for batch in val.split(128))
print(json.dumps({"in_steps": in_steps, "loss": total / len(val)}))
