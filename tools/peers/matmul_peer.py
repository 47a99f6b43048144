"""PyTorch's rate in GFLOP/s on a dense layer's three matrix products, written into memory that it already has.

    python matmul_peer.py THREADS SECONDS

Answers each input line "ROWS INPUTS OUTPUTS PRODUCT" with a rate. PRODUCT is 0 for x W', 1 for dy W and 2 for dy' x.
"""

import functools
import statistics
import sys
import time

import torch

threads, seconds = sys.argv[1:]
torch.set_num_threads(int(threads))


@functools.lru_cache(1)
def operands(rows, inputs, outputs, product):
    x, w, dy = torch.rand(rows, inputs), torch.rand(outputs, inputs), torch.rand(rows, outputs)
    a, b = [(x, w.T), (dy, w), (dy.T, x)][product]
    return a, b, a @ b


for line in sys.stdin:
    (a, b, out), times = operands(*map(int, line.split())), []
    while len(times) < 2 or sum(times) < float(seconds):
        start = time.perf_counter()
        torch.mm(a, b, out=out)
        times.append(time.perf_counter() - start)
    print(2 * a.numel() * b.shape[1] / statistics.median(times) / 1e9, flush=True)
