"""Writes packages/train/fixtures/muon.json: torch.optim.Muon with AdamW beside it, on sum(pull * weight^2) / 2."""

from unittest import mock

import torch
from fixtures import write
from torch import nn

SHAPES = {
    "input": (3, 2),
    "square": (4, 4),
    "tall": (9, 4),
    "bias": (3,),
    "twin": (9, 4),
    "wide": (3, 8),
    "conv": (4, 2, 2, 2),
    "frozen": (4, 4),
    "head": (2, 3),
}
HIDDEN = ["square", "tall", "twin", "wide", "conv", "frozen"]
CASES = [
    {},
    {"adjust_lr_fn": "original", "momentum": 0.8, "nesterov": False, "weight_decay": 0.5, "betas": [0.8, 0.5]},
    {"ns_steps": 12, "ns_coefficients": [2, -1.5, 0.5], "clip_norm": 6, "clip_value": 0.5},
    {"groups": [{"match": "t*", "muon": False}, {"match": "head", "muon": True, "lr_scale": 0.5, "weight_decay": 0.7}]},
]
RATE = 0.05

start = {name: torch.randn(shape) for name, shape in SHAPES.items()}
pulls = [{name: torch.randn(SHAPES[name]) * 2 * 0.6**step for name in SHAPES if name != "frozen"} for step in range(4)]


def run(groups=(), clip_norm=None, clip_value=None, betas=(0.9, 0.999), weight_decay=0.1, **options):
    # PyTorch's Muon takes matrices only, so the convolution is its filters against the rest.
    weights = {name: (value.flatten(1) if value.ndim > 2 else value).clone().requires_grad_() for name, value in start.items()}
    for_muon, for_adamw = [], []
    for name, weight in weights.items():
        group = next((group for group in groups if name.startswith(group["match"].rstrip("*"))), {})
        rule = {"lr": RATE * group.get("lr_scale", 1), "weight_decay": group.get("weight_decay", weight_decay)}
        (for_muon if group.get("muon", name in HIDDEN) else for_adamw).append({"params": [weight], **rule})
    optimizers = [
        torch.optim.Muon(for_muon, **{"adjust_lr_fn": "match_rms_adamw", **options}),
        torch.optim.AdamW(for_adamw, betas=betas),
    ]
    for pull in pulls:
        sum((pull[name].view_as(weights[name]) * weights[name] ** 2).sum() / 2 for name in pull).backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(weights.values(), clip_norm)
        if clip_value:
            nn.utils.clip_grad_value_(weights.values(), clip_value)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    return weights


def in_float64(**case):
    with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
        return run(**case)


cases = [{"settings": {"name": "muon", "lr": RATE, **case}, "end": in_float64(**case), "bf16": run(**case)} for case in CASES]
write("train", "muon.json", {"start": start, "pulls": pulls, "cases": cases})
