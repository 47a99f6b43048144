"""Writes PyTorch's answers for GRP and the trainer into the packages' fixtures folders. Run it from the repository's root."""

import math
import random

import torch
import torch.nn.functional as F
from torch import nn
from torch.optim import lr_scheduler

from fixtures import fixture, traced, write
from mortal_grp import Grp


def operations():
    leaf = lambda *shape: torch.randn(*shape, requires_grad=True)
    x, weight, bias = leaf(7, 5), leaf(19, 5), leaf(19)
    logits, labels = leaf(6, 11), [3, -100, 10, 0, 0, 7]
    lengths, rows, low, high = [3, 1, 5, 2], leaf(11, 3), nn.GRU(3, 9), nn.GRU(9, 9)
    lows = [low(sequence)[0] for sequence in rows.split(lengths)]
    states = torch.cat([torch.cat([state, high(state)[0]], 1) for state in lows])
    return {
        "linear": traced([x, weight, bias], F.linear(x, weight, bias).relu()),
        "crossEntropy": {"labels": labels, **traced([logits], F.cross_entropy(logits, torch.tensor(labels)))},
        "gru": {"lengths": lengths, **traced([rows, *low.parameters(), *high.parameters()], states)},
    }


def grp():
    def game(length):
        row = lambda at: [at, random.randrange(3), random.randrange(2), *(random.randrange(500) * 100 for _ in range(4))]
        return {"rounds": [row(at) for at in range(length)], "rank_by_player": random.choice(model.orders)}

    model, games = Grp(hidden=5, layers=3), [game(length) for length in (4, 1, 9)]
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for _ in range(3):
        optimizer.zero_grad()
        model.loss(games).backward()
        optimizer.step()
    saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "steps": 3, "timestamp": 1.7e9}
    torch.save(saved, fixture("models", "grp.pth"))
    optimizer.zero_grad()
    loss = model.loss(games)
    loss.backward()
    named = dict(model.named_parameters())
    return {
        "games": games,
        "weights": named,
        "logits": model.logits(games),
        "loss": loss.item(),
        "gradients": {name: parameter.grad for name, parameter in named.items()},
        "fc.2.bias.exp_avg": optimizer.state[named["fc.2.bias"]]["exp_avg"],
    }


def optimizers():
    """Eight steps on the loss sum(pull * weight^2) / 2, with a new pull at each step."""
    start = {"matrix": torch.randn(2, 5), "bias": torch.randn(3)}
    pulls = [{name: torch.randn_like(value) * 2 * 0.6**step for name, value in start.items()} for step in range(8)]
    cases = [
        {"name": "sgd", "lr": 0.05},
        {"name": "sgd", "lr": 0.05, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1},
        {"name": "sgd", "lr": 0.05, "momentum": 0.8, "nesterov": True, "maximize": True},
        {"name": "adam"},
        {"name": "adam", "lr": 0.05, "betas": [0.8, 0.5], "eps": 0.01, "weight_decay": 0.2, "amsgrad": True},
        {"name": "adamw", "lr": 0.05},
        {"name": "adamw", "lr": 0.05, "betas": [0.9, 0.6], "weight_decay": 0.3, "amsgrad": True, "maximize": True},
        {"name": "adamw", "lr": 0.05, "weight_decay": 0.5, "decay": "matrices"},
        {"name": "adamw", "lr": 0.05, "groups": [{"match": "b*", "weight_decay": 0.7, "lr_scale": 0.25}]},
        {"name": "sgd", "lr": 0.05, "weight_decay": 0.1, "clip_norm": 1.5},
        {"name": "sgd", "lr": 0.05, "clip_value": 0.4},
    ]

    def run(name, decay=None, groups=(), clip_norm=None, clip_value=None, **options):
        weights = {key: value.clone().requires_grad_() for key, value in start.items()}
        bias = {"weight_decay": 0} if decay else {}
        for group in groups:
            bias = {"weight_decay": group["weight_decay"], "lr": options["lr"] * group["lr_scale"]}
        kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[name]
        optimizer = kind([{"params": weights["matrix"]}, {"params": weights["bias"], **bias}], **options)
        for pull in pulls:
            optimizer.zero_grad()
            sum((pull[key] * weight**2).sum() / 2 for key, weight in weights.items()).backward()
            if clip_norm:
                nn.utils.clip_grad_norm_(weights.values(), clip_norm)
            if clip_value:
                nn.utils.clip_grad_value_(weights.values(), clip_value)
            optimizer.step()
        return weights

    return {"start": start, "pulls": pulls, "cases": [{"settings": case, "end": run(**case)} for case in cases]}


def schedules():
    total, warmup = 20, 4

    def rates(make, metrics=None):
        optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
        schedule, seen = make(optimizer), []
        for metric in metrics or [None] * total:
            seen.append(optimizer.param_groups[0]["lr"])
            optimizer.step()
            schedule.step() if metric is None else schedule.step(metric)
        return seen

    def warmed(make):
        ramp = lambda optimizer: lr_scheduler.LambdaLR(optimizer, lambda step: step / warmup)
        return lambda optimizer: lr_scheduler.SequentialLR(optimizer, [ramp(optimizer), make(optimizer)], [warmup])

    fixed = [
        ({"name": "constant"}, lambda o: lr_scheduler.ConstantLR(o, 1.0)),
        ({"name": "constant", "warmup_steps": warmup}, warmed(lambda o: lr_scheduler.ConstantLR(o, 1.0))),
        ({"name": "step", "milestones": [4, 7, 7]}, lambda o: lr_scheduler.MultiStepLR(o, [4, 7, 7])),
        (
            {"name": "step", "milestones": [9, 15], "gamma": 0.5, "warmup_steps": warmup},
            warmed(lambda o: lr_scheduler.MultiStepLR(o, [9 - warmup, 15 - warmup], 0.5)),
        ),
        ({"name": "cosine"}, lambda o: lr_scheduler.CosineAnnealingLR(o, total)),
        (
            {"name": "cosine", "warmup_steps": warmup, "min_lr": 0.1},
            warmed(lambda o: lr_scheduler.CosineAnnealingLR(o, total - warmup, 0.1)),
        ),
        ({"name": "linear", "min_lr": 0.2}, lambda o: lr_scheduler.LinearLR(o, 1.0, 0.2, total)),
        ({"name": "linear", "warmup_steps": warmup}, warmed(lambda o: lr_scheduler.LinearLR(o, 1.0, 0.0, total - warmup))),
    ]
    metrics = [round(2 + math.exp(-step / 4) + random.random() * 0.1, 2) for step in range(60)]
    plateaus = [
        ("min", {}),
        ("min", {"factor": 0.5, "patience": 2, "cooldown": 3, "min_lr": 0.02, "threshold": 0.03}),
        ("min", {"factor": 0.001, "patience": 0, "threshold": 0.1, "threshold_mode": "abs"}),
        ("max", {"factor": 0.7, "patience": 1, "threshold": 0.02}),
        ("max", {"factor": 0.7, "patience": 1, "threshold": 0.055, "threshold_mode": "abs"}),
    ]

    def plateau(goal, options):
        seen = metrics if goal == "min" else [round(5 - metric, 2) for metric in metrics]
        make = lambda optimizer: lr_scheduler.ReduceLROnPlateau(optimizer, goal, **options)
        return {"settings": {"name": "plateau", **options}, "goal": goal, "metrics": seen, "rates": rates(make, seen)}

    return {
        "fixed": [{"settings": settings, "rates": rates(make)} for settings, make in fixed],
        "plateau": [plateau(*case) for case in plateaus],
    }


write("tensor", "pytorch.json", operations())
write("models", "grp.json", grp())
write("train", "optimizers.json", optimizers())
write("train", "schedules.json", schedules())
