"""Training steps in PyTorch: the peer that our step times are divided by.

    python pytorch_peer.py WORKLOAD [--threads N] [--seconds S] [--device cuda] [--compile]

A step is forward, backward and the optimiser update. Batches are built before the clock starts, which
favours the peer. Prints one JSON line; `per_second` counts the workload's unit, from the median step.
"""

import argparse
import json
import random
import statistics
import time

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_sequence, pad_sequence


class Grp(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(7, 64, 2, batch_first=True)
        self.fc = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 24))

    def forward(self, packed, labels):
        _, state = self.rnn(packed)
        return F.cross_entropy(self.fc(state.transpose(0, 1).flatten(1)), labels)


class GrpOnePass(nn.Module):
    """The same function with each game run once and the head applied at every round."""

    def __init__(self):
        super().__init__()
        self.low, self.high = nn.GRU(7, 64), nn.GRU(64, 64)
        self.fc = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 24))

    def forward(self, padded, real, labels):
        low, _ = self.low(padded)
        high, _ = self.high(low)
        return F.cross_entropy(self.fc(torch.cat([low, high], -1)[real]), labels)


def games(rounds, dtype):
    """Games of realistic length (mean 10.6) that hold exactly `rounds` rounds."""
    out = []
    while rounds:
        length = min(rounds, max(1, round(random.gauss(10.6, 2.3))))
        out.append(torch.randn(length, 7, dtype=dtype))
        rounds -= length
    return out


def grp_mortal():
    """As Mortal trains it: float64, every prefix a sequence of its own."""

    def batch():
        prefixes = [g[: i + 1] for g in games(512, torch.float64) for i in range(len(g))]
        return pack_sequence(prefixes, enforce_sorted=False), torch.randint(24, (512,))

    return Grp().double(), [batch() for _ in range(8)], 512, "samples"


def grp_tuned():
    def batch():
        gs = games(512, torch.float32)
        real = pad_sequence([torch.ones(len(g), dtype=torch.bool) for g in gs])
        return pad_sequence(gs), real, torch.randint(24, (512,))

    return GrpOnePass(), [batch() for _ in range(8)], 512, "samples"


WORKLOADS = {"grp": grp_mortal, "grp-tuned": grp_tuned}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    random.seed(0)

    model, batches, count, unit = WORKLOADS[args.workload]()
    model.to(args.device)
    batches = [[t.to(args.device) for t in batch] for batch in batches]
    optimizer = torch.optim.AdamW(model.parameters(), fused=args.workload != "grp")
    loss = torch.compile(model) if args.compile else model

    warm_up, times = 3, []
    while len(times) < warm_up + 5 or sum(times[warm_up:]) < args.seconds:
        start = time.perf_counter()
        optimizer.zero_grad()
        loss(*batches[len(times) % len(batches)]).backward()
        optimizer.step()
        if args.device != "cpu":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    step = statistics.median(times[warm_up:])
    result = {"workload": args.workload, "torch": torch.__version__, "threads": args.threads}
    print(json.dumps({**result, "step_ms": round(step * 1e3, 2), "per_second": round(count / step), "unit": unit}))


if __name__ == "__main__":
    main()
