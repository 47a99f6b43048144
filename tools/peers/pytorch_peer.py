"""Training steps in PyTorch: the peer that our step times are divided by.

    python pytorch_peer.py WORKLOAD [--threads N] [--seconds S] [--device cuda]
                           [--precision float32|tf32|bf16] [--compile [MODE]]

A step is forward, backward and the optimiser update. Batches are built before the clock starts, which
favours the peer. Prints one JSON line; `per_second` counts the workload's unit, from the median step.
On a GPU the clock is read every 20 steps, so that the host runs ahead as it does in a real script, and
`--compile reduce-overhead` replays CUDA graphs. float32 is PyTorch's default, in which cuDNN may use TF32.
The Decagon workloads read graphs/decagon and graphs/decagon-small in the folder that MILLRACE_DATA names.
"""

import argparse
import csv
import gzip
import json
import os
import random
import resource
import statistics
import time
from collections import defaultdict
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_sequence, pad_sequence

DATA = Path(os.environ.get("MILLRACE_DATA", "data"))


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


class LlamaBlock(nn.Module):
    def __init__(self, d, f, heads, kv_heads):
        super().__init__()
        self.h = d // heads
        linear = lambda i, o: nn.Linear(i, o, bias=False)
        self.n1, self.n2 = nn.RMSNorm(d, 1e-5), nn.RMSNorm(d, 1e-5)
        self.q, self.o = linear(d, d), linear(d, d)
        self.k, self.v = linear(d, kv_heads * self.h), linear(d, kv_heads * self.h)
        self.gate, self.up, self.down = linear(d, f), linear(d, f), linear(f, d)

    def forward(self, x, turn):
        split = lambda t: t.unflatten(-1, (-1, self.h))
        rope = lambda t: torch.view_as_real(torch.view_as_complex(t.float().unflatten(-1, (-1, 2))) * turn).flatten(-2)
        y = self.n1(x)
        q, k, v = (t.transpose(1, 2) for t in (rope(split(self.q(y))), rope(split(self.k(y))), split(self.v(y))))
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + self.o(y.transpose(1, 2).flatten(2))
        y = self.n2(x)
        return x + self.down(F.silu(self.gate(y)) * self.up(y))


class Llama(nn.Module):
    def __init__(self, d, f, layers, heads, kv_heads, vocab, context):
        super().__init__()
        self.embed, self.norm = nn.Embedding(vocab, d), nn.RMSNorm(d, 1e-5)
        self.blocks = nn.ModuleList(LlamaBlock(d, f, heads, kv_heads) for _ in range(layers))
        self.head = nn.Linear(d, vocab, bias=False)
        h = d // heads
        angle = torch.arange(context)[:, None, None] * 10000 ** (-torch.arange(0, h, 2) / h)
        self.register_buffer("turn", torch.polar(torch.ones_like(angle), angle))

    def forward(self, inputs, targets):
        x = self.embed(inputs)
        for block in self.blocks:
            x = block(x, self.turn)
        return F.cross_entropy(self.head(self.norm(x)).flatten(0, 1), targets.flatten())


def llama(shape, batch):
    vocab, context = shape[-2:]
    windows = [torch.randint(vocab, (batch, context + 1)) for _ in range(4)]
    return Llama(*shape), [(w[:, :-1], w[:, 1:]) for w in windows], batch * context, "tokens"


class Decagon(nn.Module):
    """Two layers (64, 32) on identity inputs, DEDICOM on drug pairs. One sparse product per edge group."""

    def __init__(self, sizes, groups, effects):
        super().__init__()
        self.groups = groups  # (target type, source type, relations, [targets, relations * sources] matrix)
        glorot = lambda *s: nn.Parameter(nn.init.xavier_uniform_(torch.empty(*s)))
        self.w1 = nn.ParameterList(glorot(r * sizes[s], 64) for _, s, r, _ in groups)
        self.w2 = nn.ParameterList(glorot(r, 64, 32) for _, _, r, _ in groups)
        self.local, self.shared = glorot(effects, 32), glorot(32, 32)

    def layer(self, messages):
        out = defaultdict(int)
        for (target, _, _, pair), message in zip(self.groups, messages):
            out[target] = out[target] + F.normalize(SparseProduct.apply(message, *pair))
        return out

    def forward(self, effect, row, col, targets):
        h = {t: x.relu() for t, x in self.layer(self.w1).items()}
        z = self.layer((h[s] @ w).flatten(0, 1) for (_, s, _, _), w in zip(self.groups, self.w2))["drug"]
        d = self.local[effect]
        return F.binary_cross_entropy_with_logits(((z[row] * d) @ self.shared * (z[col] * d)).sum(-1), targets)


class SparseProduct(torch.autograd.Function):
    """Keeps the transpose in CSR form too, so that the backward pass converts nothing."""

    @staticmethod
    def forward(ctx, dense, matrix, transposed):
        ctx.transposed = transposed
        with torch.autocast(dense.device.type, enabled=False):  # sparse products have no bf16
            return matrix.to(dense.device) @ dense.float()

    @staticmethod
    def backward(ctx, grad):
        return ctx.transposed.to(grad.device) @ grad, None, None


def decagon(folder, min_pairs):
    ids = {"drug": {}, "gene": {}}
    node = lambda kind, name: ids[kind].setdefault(name, len(ids[kind]))

    def rows(name):
        path = next((DATA / "graphs" / folder).glob(f"bio-decagon-{name}.csv*"))
        reader = csv.reader((gzip.open if path.suffix == ".gz" else open)(path, "rt"))
        next(reader)
        return reader

    by_effect = defaultdict(list)
    for a, b, effect, *_ in rows("combo"):
        by_effect[effect].append((node("drug", a), node("drug", b)))
    combo = [torch.tensor(p) for p in by_effect.values() if len(p) >= min_pairs]
    ppi = torch.tensor([(node("gene", a), node("gene", b)) for a, b in rows("ppi")])
    targets = torch.tensor([(node("drug", a), node("gene", b)) for a, b in rows("targets")])
    sizes = {kind: len(names) for kind, names in ids.items()}

    def group(target, source, relations):
        index, values = [], []
        for r, edges in enumerate(relations):
            edges = edges[torch.randperm(len(edges))[: len(edges) * 8 // 10]]
            if target == source:
                edges = torch.cat([edges, edges.flip(1), torch.arange(sizes[target])[:, None].repeat(1, 2)])
            i, j = edges.T
            values.append((i.bincount()[i] * j.bincount()[j]).float().rsqrt())
            index.append(torch.stack([i, j + r * sizes[source]]))
        shape = sizes[target], len(relations) * sizes[source]
        coo = torch.sparse_coo_tensor(torch.cat(index, 1), torch.cat(values), shape).coalesce()
        return target, source, len(relations), (coo.to_sparse_csr(), coo.T.to_sparse_csr())

    groups = [group("drug", "drug", combo), group("gene", "gene", [ppi])]
    groups += [group("drug", "gene", [targets]), group("gene", "drug", [targets.flip(1)])]
    draw = lambda n: torch.randint(n, (1024,))
    batches = [(draw(len(combo)), draw(sizes["drug"]), draw(sizes["drug"]), draw(2).float()) for _ in range(8)]
    return Decagon(sizes, groups, len(combo)), batches, 1024, "edges"


class WithLoss(nn.Module):
    def __init__(self, loss, *layers):
        super().__init__()
        self.loss, self.net = loss, nn.Sequential(*layers)

    def forward(self, inputs, targets):
        return self.loss(self.net(inputs), targets)


def embedding():
    widths = [512, 1024, 2048, 1024, 512]
    layers = [m for i, o in zip(widths, widths[1:]) for m in (nn.Linear(i, o), nn.LeakyReLU())][:-1]
    batches = [(F.normalize(torch.randn(256, 512)), torch.randn(256, 512)) for _ in range(8)]
    return WithLoss(F.mse_loss, *layers), batches, 256, "samples"


def classifier():
    stage = lambda i, o: (nn.Conv2d(i, o, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
    head = nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)
    model = WithLoss(F.cross_entropy, *stage(1, 32), *stage(32, 64), *head).to(memory_format=torch.channels_last)
    return model, [(torch.rand(128, 1, 28, 28), torch.randint(10, (128,))) for _ in range(8)], 128, "samples"


class LastState(nn.LSTM):
    def forward(self, x):
        return super().forward(x)[0][:, -1]


class LastGruState(nn.GRU):
    def forward(self, x):
        return super().forward(x)[0][:, -1]


class Residual(nn.Sequential):
    def forward(self, x):
        return F.relu(x + super().forward(x))


class Encoder(nn.Module):
    """One pre-norm block with four heads, written out in plain operations, and the mean over positions."""

    def __init__(self):
        super().__init__()
        shapes = [(200, 64), (32, 64), *[(64, 64)] * 4, (64, 256), (256, 64), (64, 2)]
        self.weights = nn.ParameterList((torch.rand(shape) - 0.5) / 4 for shape in shapes)

    def forward(self, ids):
        table, places, *projections, out, up, down, head = self.weights
        norm = lambda x: (x - x.mean(-1, True)) * torch.rsqrt(x.var(-1, False, keepdim=True) + 1e-5)
        x = table[ids] + places
        asked = norm(x)
        q, k, v = ((asked @ w).unflatten(-1, (4, 16)).transpose(1, 2) for w in projections)
        x = x + ((q @ k.transpose(-1, -2) / 4).softmax(-1) @ v).transpose(1, 2).flatten(2) @ out
        return (x + F.relu(norm(x) @ up) @ down).mean(1) @ head


def on_ids(*layers):
    batches = [(torch.randint(200, (32, 32)), torch.randint(2, (32,))) for _ in range(8)]
    return WithLoss(F.cross_entropy, *layers), batches, 32, "samples"


def on_images(*layers):
    model = WithLoss(F.cross_entropy, *layers).to(memory_format=torch.channels_last)
    return model, [(torch.rand(32, 1, 28, 28), torch.randint(10, (32,))) for _ in range(8)], 32, "samples"


def resnet():
    conv = lambda i, o, stride=1: (nn.Conv2d(i, o, 3, stride, 1, bias=False), nn.BatchNorm2d(o))
    stage = lambda i, o, stride: (*conv(i, o, stride), nn.ReLU(), Residual(*conv(o, o), nn.ReLU(), *conv(o, o)))
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10)
    return on_images(*stage(1, 16, 1), *stage(16, 32, 2), *head)


def separable():
    block = lambda i, o: (nn.Conv2d(i, i, 3, 1, 1, groups=i, bias=False), nn.Conv2d(i, o, 1), nn.ReLU(), nn.MaxPool2d(2))
    head = nn.Flatten(), nn.Linear(64 * 7 * 7, 64), nn.LayerNorm(64), nn.Linear(64, 10)
    return on_images(nn.Conv2d(1, 32, 3, 1, 1), nn.ReLU(), *block(32, 64), *block(64, 64), *head)


WORKLOADS = {
    "grp": grp_mortal,
    "grp-tuned": grp_tuned,
    "llama-260k": lambda: llama((64, 172, 5, 8, 4, 512, 512), batch=8),
    "llama-tiny": lambda: llama((288, 768, 6, 6, 6, 32000, 256), batch=4),
    "llama-15m": lambda: llama((288, 768, 6, 6, 6, 32000, 256), batch=32),
    "decagon-small": lambda: decagon("decagon-small", 1),
    "decagon-full": lambda: decagon("decagon", 500),
    "embedding": embedding,
    "classifier": classifier,
    # Networks that a user would write with tf.layers or plain operations.
    "own-lstm": lambda: on_ids(nn.Embedding(200, 64), LastState(64, 128, batch_first=True), nn.Linear(128, 2)),
    "own-encoder": lambda: on_ids(Encoder()),
    "own-resnet": resnet,
    "own-gru": lambda: on_ids(nn.Embedding(200, 64), LastGruState(64, 128, batch_first=True), nn.Linear(128, 2)),
    "own-separable": separable,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["float32", "tf32", "bf16"], default="float32")
    parser.add_argument("--compile", nargs="?", const="default", metavar="MODE")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_float32_matmul_precision("highest" if args.precision == "float32" else "high")
    torch.manual_seed(0)
    random.seed(0)

    model, batches, count, unit = WORKLOADS[args.workload]()
    model.to(args.device)
    if isinstance(model, Decagon):
        model.groups = [(*g[:3], tuple(m.to(args.device) for m in g[3])) for g in model.groups]
    batches = [[t.to(args.device) for t in batch] for batch in batches]
    optimizer = torch.optim.AdamW(model.parameters(), fused=args.workload != "grp")
    loss = torch.compile(model, mode=args.compile) if args.compile else model
    device = torch.device(args.device).type

    warm_up, burst, times = 3, 1 if device == "cpu" else 20, []
    while len(times) < warm_up + 5 or sum(times[warm_up:]) * burst < args.seconds:
        start = time.perf_counter()
        for i in range(burst):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=args.precision == "bf16"):
                value = loss(*batches[(len(times) + i) % len(batches)])
            value.backward()
            optimizer.step()
        if device != "cpu":
            torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / burst)
    step = statistics.median(times[warm_up:])
    result = {"workload": args.workload, "torch": torch.__version__, "threads": args.threads, "precision": args.precision}
    result["peak_mb"] = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)
    print(json.dumps({**result, "step_ms": round(step * 1e3, 3), "per_second": round(count / step), "unit": unit}))


if __name__ == "__main__":
    main()
