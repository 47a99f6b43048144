"""PyTorch's and scikit-learn's answers for the classifier's tests. Run it from the repository's root."""

import pyarrow as pa
import pyarrow.parquet as pq
import torch
import torch.nn.functional as F
from fixtures import fixture, traced, write
from sklearn import metrics
from torch import nn


def leaf(*shape):
    return torch.randn(*shape, requires_grad=True)


def convolution(image, filters, size, bias=True, **options):
    inputs = [leaf(2, *image), leaf(filters, image[2], size, size)] + [leaf(filters)] * bias
    x = inputs[0].permute(0, 3, 1, 2)
    x = F.conv2d(x, *inputs[1:], stride=options.get("stride", 1), padding=options.get("padding", 0))
    x = F.max_pool2d(x.relu() if options.get("activation") == "relu" else x, options.get("pool", 1))
    return {**traced(inputs, x.flatten(1) if options.get("flatten") else x.permute(0, 2, 3, 1)), "options": options}


def tied_windows():
    """In a flat image every place in a window is as large as the others."""
    inputs = [torch.ones(1, 4, 4, 1, requires_grad=True), leaf(2, 1, 1, 1)]
    output = F.max_pool2d(F.conv2d(inputs[0].permute(0, 3, 1, 2), inputs[1]), 2).permute(0, 2, 3, 1)
    return {**traced(inputs, output), "options": {"pool": 2}}


write("tensor", "convolution.json", [
    convolution((7, 5, 3), 5, 3, padding=1, activation="relu", pool=2),
    convolution((6, 6, 1), 9, 3, padding=1, activation="relu", pool=2, flatten=True),
    convolution((8, 7, 2), 3, 2, bias=False, stride=2),
    convolution((6, 7, 2), 2, 5, padding=2, pool=3),
    tied_windows(),
])  # fmt: skip


class Network(nn.Module):
    def __init__(self, channels, widths):
        super().__init__()
        self.conv = nn.ModuleList(nn.Conv2d(i, o, 3, padding=1) for i, o in zip(channels, channels[1:]))
        self.dense = nn.ModuleList(nn.Linear(i, o) for i, o in zip(widths, widths[1:]))

    def forward(self, x):
        for i, conv in enumerate(self.conv):
            x = F.max_pool2d(conv(x if i else x.permute(0, 3, 1, 2)).relu(), 2)
        x = x.flatten(1)
        for dense in self.dense[:-1]:
            x = dense(x).relu()
        return self.dense[-1](x)


def scored(network, values, labels):
    logits = network(values)
    loss = F.cross_entropy(logits.flatten(0, -2), labels.flatten())
    weights = dict(network.named_parameters())
    gradients = dict(zip(weights, torch.autograd.grad(loss, list(weights.values()))))
    return {"weights": weights, "values": values, "labels": labels, "logits": logits, "loss": loss, "gradients": gradients}


write("models", "classifier.json", {
    "cnn": scored(Network([3, 4, 6], [6 * 2 * 2, 7, 3]), torch.randn(4, 9, 8, 3), torch.tensor([2, -100, 0, 1])),
    "mlp": scored(Network([], [5, 8, 6, 3]), torch.randn(6, 5), torch.tensor([0, 1, 2, -100, 1, 1])),
    "positions": scored(nn.Linear(4, 3), torch.randn(2, 5, 4), torch.tensor([[0, 2, 1, -100, -100], [1, -100, 2, 2, 0]])),
})  # fmt: skip

# Class 3 is never predicted, class 4 is never true, and class 5 is neither.
logits, labels = torch.randn(60, 6) - torch.tensor([0, 0, 0, 9, 0, 9]), torch.randint(4, (60,))
logits[torch.arange(30), labels[:30]] += 2
labels[::7] = -100
kept = labels != -100


def class_metrics(predicted, probabilities):
    true = labels[kept]
    scores = metrics.precision_recall_fscore_support(true, predicted, labels=range(6), zero_division=0)
    return {
        "loss": metrics.log_loss(true, probabilities, labels=range(6)),
        "accuracy": metrics.accuracy_score(true, predicted),
        "macro_f1": metrics.f1_score(true, predicted, average="macro", zero_division=0),
        **{name: values.tolist() for name, values in zip(["precision", "recall", "f1", "support"], scores)},
        "confusion": metrics.confusion_matrix(true, predicted, labels=range(6)).tolist(),
    }


counts = torch.tensor([5, 20, 10, 3, 1, 0])
shares = ((counts + 1) / (counts + 1).sum()).expand(int(kept.sum()), 6)
write("eval", "classifier.json", {
    "logits": logits, "labels": labels, "counts": counts.tolist(),
    "model": class_metrics(logits[kept].argmax(1), logits[kept].softmax(1)),
    "baseline": class_metrics(shares.argmax(1), shares),
})  # fmt: skip

table = pa.table({
    "weight": pa.array([1.5, None, float("nan"), 4.5]),
    "legs": pa.array([2, 4, None, 6], pa.int64()),
    "price": pa.array(["1.25", "-2.50", None, "0.05"]).cast(pa.decimal128(5, 2)),
    "wild": pa.array([True, False, None, True]),
    "coat": pa.array(["fur", "scales", None, "fur"]).dictionary_encode(),
    "born": pa.array(["2020-01-31", "2020-01-31", None, "2021-12-01"]).cast(pa.date32()),
    "tags": pa.array([[1], [], None, [2, 3]]),
    "kind": pa.array([0.0, 1.0, 1.0, 0.0]),
})  # fmt: skip
pq.write_table(table, fixture("ingest", "animals.parquet"), row_group_size=3)


def ranked(counts):
    """Rows that repeat, so that many scores are tied."""
    different = torch.randn(7, len(counts))
    logits = different[torch.randint(7, (80,))]
    true, probabilities = torch.multinomial(logits.softmax(1), 1)[:, 0], logits.double().softmax(1)
    by_class = {
        name: [score(true == label, probabilities[:, label]) for label in range(len(counts))]
        for name, score in [("auroc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)]
    }
    if len(counts) == 2:
        rarer = counts.index(min(counts))
        auroc = metrics.roc_auc_score(true, probabilities[:, 1])
        precision = metrics.average_precision_score(true, probabilities[:, rarer], pos_label=rarer)
        baseline = metrics.average_precision_score(true, torch.zeros(80), pos_label=rarer)
    else:
        auroc = metrics.roc_auc_score(true, probabilities, multi_class="ovr")
        precision = metrics.average_precision_score(true, probabilities)
        baseline = metrics.average_precision_score(true, torch.zeros_like(probabilities))
    overall = {"auroc": auroc, "average_precision": precision}
    return {"logits": logits, "labels": true, "counts": counts, "by_class": by_class, "overall": overall, "baseline": baseline}


write("eval", "class-ranking.json", [ranked([30, 4]), ranked([4, 30]), ranked([5, 5, 9])])
