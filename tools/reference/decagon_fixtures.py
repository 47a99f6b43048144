"""Writes Decagon's fixtures: PyTorch's losses and gradients on dense adjacencies, and scikit-learn's metrics."""

import itertools
import math
import random

import torch
import torch.nn.functional as F
from fixtures import write
from sklearn.metrics import average_precision_score, roc_auc_score

SIZES, FEATURES, WIDTHS = [5, 5, 4], 3, [4, 3]
# Name, row type, column type, symmetric, and whether each relation is backward. Two types have the same size,
# which must not give them self-loops, and the last type only sends messages.
FAMILIES = [
    ("aa", 0, 0, True, [False, False]),
    ("ab", 0, 1, True, [False]),
    ("bb", 1, 1, False, [False, False]),
    ("ba", 1, 0, False, [False, True]),
    ("ac", 0, 2, False, [False]),
]


def random_matrix(rows, columns):
    matrix = (torch.rand(rows, columns) < 0.35).double()
    matrix[0] = matrix[:, 0] = 0
    return matrix


def normalised(matrix, loops):
    matrix = matrix + torch.eye(len(matrix)) if loops else matrix
    return (matrix / (matrix.sum(1, keepdim=True) * matrix.sum(0, keepdim=True)).sqrt()).nan_to_num()


def listed(matrix):
    rows, columns = matrix.nonzero().T.tolist()
    return {"rows": rows, "columns": columns}


def make_graph():
    relations, edges, groups = [], [], []
    for family, (name, row, column, symmetric, directions) in enumerate(FAMILIES):
        forward, backward = [], []
        for is_backward in directions:
            matrix = random_matrix(SIZES[row], SIZES[column])
            if symmetric and row == column:
                matrix = matrix.triu()
            relations.append({"name": f"r{len(relations)}", "family": family, "backward": is_backward})
            edges.append(listed(matrix))
            if not is_backward:
                forward.append(torch.maximum(matrix, matrix.T) if symmetric and row == column else matrix)
            if is_backward or (symmetric and row != column):
                backward.append(matrix.T)
        groups += [(f"{name}.forward", row, column, forward), (f"{name}.backward", column, row, backward)]
    groups.append(("c.self", 2, 2, [torch.zeros(SIZES[2], SIZES[2])]))
    return relations, edges, [(n, t, s, [normalised(m, t == s) for m in ms]) for n, t, s, ms in groups if ms]


def dense_edges(relations, edges):
    for relation, listed_edges in zip(relations, edges):
        _, row, column, symmetric, _ = FAMILIES[relation["family"]]
        matrix = torch.zeros(SIZES[row], SIZES[column])
        matrix[listed_edges["rows"], listed_edges["columns"]] = 1
        yield matrix, symmetric and row == column


def candidates_of(relations, batch):
    """For each family and end: the ends of the batch's edges and node 1, with made-up corrections."""

    def at(family, end):
        nodes = sorted({1, *(link[end] for link in batch[::2] if relations[link[0]]["family"] == family)})
        return {"nodes": nodes, "corrections": torch.rand(len(nodes)).round(decimals=2).tolist()}

    return [{"rows": at(family, 1), "columns": at(family, 2)} for family in range(len(FAMILIES))]


def run(graph, features, batch, decoders, loss, use_features=False, input_width=None, candidates=None, **more):
    relations, edges, groups = graph
    widths, own_width = more.get("widths", WIDTHS), more.get("embeddingWidth", 0)
    adjacencies = list(dense_edges(relations, edges))
    weights = {}

    def parameter(name, *shape):
        if name not in weights:
            weights[name] = torch.randn(*shape).round(decimals=2).requires_grad_()
        return weights[name]

    states = [torch.eye(size) for size in SIZES]
    if use_features:
        states[0] = features
    if input_width:
        states = [x @ parameter(f"inputs.{t}.table", 1, x.shape[1], input_width)[0] for t, x in zip("abc", states)]
    for layer, width in enumerate(widths):
        sums = [0, 0, 0]
        for name, target, source, matrices in groups:
            w = parameter(f"layers.{layer}.{name}.weight", len(matrices), states[source].shape[1], width)
            sums[target] += F.normalize(sum(n @ states[source] @ w_r for n, w_r in zip(matrices, w)))
        states = [x.relu() for x in sums] if layer == 0 else sums
    if own_width:
        own = [parameter(f"embeddings.{t}", size, own_width) for t, size in zip("abc", SIZES)]
        states = [torch.cat(parts, 1) for parts in zip(states, own)] if widths else own
    as_complex = lambda x: torch.complex(*x.chunk(2))

    def factors(relation, row, column):
        family = relations[relation]["family"]
        name, row_type, column_type, *_ = FAMILIES[family]
        r = relation - [other["family"] for other in relations].index(family)
        diagonals = weights.get(f"decoders.{name}.diagonals")
        found = [states[row_type][row], states[column_type][column], *([] if diagonals is None else [diagonals[r]])]
        return [as_complex(x) for x in found] if decoders[family] == "complex" else found

    def statistics(relation, row, column, edge, is_edge):
        family = relations[relation]["family"]
        matrix, is_undirected = adjacencies[relation]
        stack = torch.stack([m for (m, _), other in zip(adjacencies, relations) if other["family"] == family])
        log = lambda count: math.log(max(0, count) + 0.5)

        def degrees(m):
            sides = [m.sum(1) + m.sum(0)] * 2 if is_undirected else [m.sum(1), m.sum(0)]
            is_own = lambda end, node: edge is not None and (node in edge if is_undirected else node == edge[end])
            logs = [log(sides[end][node] - is_own(end, node) * 1) for end, node in enumerate([row, column])]
            means = [log(side.mean()) for side in sides]
            return [x - mean for x, mean in zip(sorted(logs) if is_undirected else logs, means)] + [sum(means) / 2]

        values = degrees(matrix) + (degrees(stack.sum(0))[:2] if len(stack) > 1 else [0, 0]) + [0] * 4
        if FAMILIES[family][1] == FAMILIES[family][2]:
            both = (matrix + matrix.T).fill_diagonal_(0)
            common = (both[row] > 0) & (both[column] > 0)
            values[5:7] = log(common.sum()), math.log1p(100 * (common / (1 + both.sum(1))).sum())
        if len(stack) > 1:
            others = stack.sum(0)[tuple(sorted([row, column])) if is_undirected else (row, column)] - int(is_edge)
            values[7:] = log(others), float(others <= 0)
        return torch.tensor(values)

    def priors(relation, row, column, edge=None, is_edge=False):
        """`edge` is a training edge that is not to be counted."""
        family = relations[relation]["family"]
        name, row_type, column_type, *_ = FAMILIES[family]
        matrix, _ = adjacencies[relation]
        total = 0
        if loss == "softmax" and row_type == column_type and row == column and matrix.trace() == 0:
            total -= 30
        if "statistics" in more:
            w = lambda layer, part, *shape: parameter(f"statistics.{name}.{layer}.{part}", *shape)
            hidden = F.linear(statistics(relation, row, column, edge, is_edge), w(0, "weight", 32, 9), w(0, "bias", 32))
            total += F.linear(hidden.relu(), w(1, "weight", 1, 32), w(1, "bias", 1))[0]
        return total

    def decoded(relation, row, column):
        family = relations[relation]["family"]
        name, row_type, column_type, symmetric, directions = FAMILIES[family]
        r, count, d = relation - [other["family"] for other in relations].index(family), len(directions), states[0].shape[1]
        diagonal = lambda: parameter(f"decoders.{name}.diagonals", count, d)[r].diag()
        matrices = lambda n: parameter(f"decoders.{name}.matrices", n, d, d)
        if decoders[family] == "complex":
            diagonal()
            u, v, w = factors(relation, row, column)
            return (u * w * v.conj()).sum().real
        m = {
            "inner_product": lambda: torch.eye(d),
            "distmult": diagonal,
            "bilinear": lambda: matrices(count)[r],
            "dedicom": lambda: diagonal() @ matrices(1)[0] @ diagonal(),
        }[decoders[family]]()
        u, v = states[row_type][row], states[column_type][column]
        return (u @ m @ v + v @ m @ u) / 2 if symmetric and row_type == column_type else u @ m @ v

    score = lambda *link: decoded(*link) + priors(*link)

    def softmax_loss(link, end):
        family = relations[link[0]]["family"]
        size = SIZES[FAMILIES[family][end]]
        given = candidates and candidates[family][["rows", "columns"][end - 1]]
        nodes, corrections = given.values() if given else (list(range(size)), [0] * size)
        rivals = torch.stack([score(*link[:end], node, *link[end + 1 :]) for node in nodes])
        return F.cross_entropy(rivals + torch.tensor(corrections), torch.tensor(nodes.index(link[end])))

    logits = torch.stack([score(*link) for link in batch])
    trained = torch.stack([decoded(*link) + priors(*link, batch[i & ~1][1:], i % 2 == 0) for i, link in enumerate(batch)])
    edge, negative = trained.view(-1, 2).T
    if loss == "softmax":
        value = torch.stack([softmax_loss(link, end) for link in batch[::2] for end in (1, 2)]).mean()
    elif loss == "hinge":
        value = F.margin_ranking_loss(edge, negative, torch.ones_like(edge), margin=0.1)
    else:
        value = F.binary_cross_entropy_with_logits(trained, torch.tensor([1.0, 0.0]).repeat(len(edge)))
    if "n3" in more:
        value = value + more["n3"] * sum((x.abs() ** 3).sum() for link in batch[::2] for x in factors(*link)) / len(edge)
    gradients = dict(zip(weights, torch.autograd.grad(value, list(weights.values()))))
    names = [name for name, *_ in FAMILIES]
    config = {"widths": WIDTHS, "decoders": dict(zip(names, decoders)), "loss": loss, "features": use_features}
    config |= {"inputWidth": input_width} if input_width else {}
    found = {"config": config | more, "weights": weights, "logits": logits, "loss": value.item(), "gradients": gradients}
    return found | ({"candidates": candidates} if candidates else {})


def network():
    graph, features = make_graph(), random_matrix(SIZES[0], FEATURES)
    relations, edges, _ = graph
    ends = [FAMILIES[relation["family"]][1:3] for relation in relations]
    batch = [(r, *(random.randrange(SIZES[end]) for end in ends[r])) for r in range(len(relations)) for _ in range(6)]
    types = [{"name": name, "ids": [f"{name}{i}" for i in range(size)]} for name, size in zip("abc", SIZES)]
    types[0]["features"] = {"names": list("xyz"), **listed(features)}
    first = ["dedicom", "distmult", "bilinear", "dedicom", "bilinear"]
    second = ["bilinear", "inner_product", "dedicom", "bilinear", "dedicom"]
    third = ["distmult", "inner_product", "complex", "complex", "complex"]
    vectors = {"widths": [], "embeddingWidth": 4, "n3": 0.05}
    return {
        "types": types,
        "families": [{"name": n, "rowType": r, "columnType": c, "symmetric": s} for n, r, c, s, _ in FAMILIES],
        "relations": relations,
        "edges": edges,
        "batch": dict(zip(["relations", "rows", "columns"], zip(*batch))),
        "cases": [
            run(graph, features, batch, first, "cross_entropy"),
            run(graph, features, batch, second, "hinge", use_features=True),
            run(graph, features, batch, ["distmult", *second[1:]], "cross_entropy", use_features=True, input_width=2),
            run(graph, features, batch, third, "cross_entropy", **vectors, statistics=["degrees", "neighbours", "relations"]),
            run(graph, features, batch, third, "softmax", **vectors, candidates=candidates_of(relations, batch)),
            run(graph, features, batch, [*first[:3], *third[3:]], "softmax", embeddingWidth=1),
        ],
    }


def top_precision(labels):
    hits = list(itertools.accumulate(labels))
    return sum(hits[i] / (i + 1) for i, label in enumerate(labels[:50]) if label) / min(50, hits[-1])


def metrics(positives, negatives):
    """AP@50 is averaged over every order of the ties, so it is given only where those are few."""
    labels, scores = [1] * len(positives) + [0] * len(negatives), positives + negatives
    found = {"auroc": roc_auc_score(labels, scores), "auprc": average_precision_score(labels, scores)}
    ties = [[label for label, s in zip(labels, scores) if s == score] for score in sorted(set(scores), reverse=True)]
    if len(scores) - len(ties) <= 8:
        orders = list(itertools.product(*map(itertools.permutations, ties)))
        found["ap50"] = sum(top_precision(sum(order, ())) for order in orders) / len(orders)
    return {"positives": positives, "negatives": negatives, **found}


def separations():
    coarse = lambda count, mean: [round(random.gauss(mean, 2)) for _ in range(count)]
    distinct = random.sample(range(1000), 150)
    return [
        metrics([score + 300.5 for score in distinct[:80]], distinct[80:]),
        metrics(coarse(70, 1), coarse(45, 0)),
        metrics([3, 2, 2, 0], [2, 3, 1, 0, 2]),
        # Six ties across the fiftieth place.
        metrics([*range(100, 170, 2), 7, 7, 7, 1], [*range(101, 125, 2), 7, 7, 7, 2]),
        metrics([1], [2]),
    ]


write("eval", "decagon-network.json", network())
write("eval", "decagon-metrics.json", separations())
