"""The GRP network in PyTorch, laid out and trained as Mortal does it: float64, every prefix a sequence."""

from itertools import permutations

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_sequence


class Grp(nn.Module):
    def __init__(self, hidden=64, layers=2, players=4):
        super().__init__()
        width, self.orders = hidden * layers, list(permutations(range(players)))
        self.rnn = nn.GRU(3 + players, hidden, layers, batch_first=True, dtype=torch.float64)
        self.fc = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, len(self.orders))).double()
        self.register_buffer("perms", torch.tensor(self.orders))
        self.register_buffer("perms_t", self.perms.T)

    def logits(self, games):
        scale = torch.tensor([1, 1, 1] + [1e4] * len(self.perms_t), dtype=torch.float64)
        tables = [torch.tensor(game["rounds"]) / scale for game in games]
        prefixes = [table[: end + 1] for table in tables for end in range(len(table))]
        _, state = self.rnn(pack_sequence(prefixes, enforce_sorted=False))
        return self.fc(torch.cat(list(state), 1))

    def loss(self, games):
        labels = [self.orders.index(tuple(game["rank_by_player"])) for game in games for _ in game["rounds"]]
        return F.cross_entropy(self.logits(games), torch.tensor(labels))
