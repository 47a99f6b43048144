"""Millrace's default classifier beside scikit-learn's two default gradient boosters, by AUROC on a held-out third.

    python tools/peers/boosting_peer.py FOLDER [--seed N] [--threads N]

Each CSV file in FOLDER has a header, and its classes in the last column. All three models get the same two thirds, from
which Millrace takes its own validation rows. scikit-learn scores all three; with more than two classes the figure is the
mean of each class against the rest. The boosters get the numbers, and the texts of up to 255 values as categories.
"""

import argparse
import csv
import json
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

MILLRACE = Path(__file__).resolve().parents[2] / "bin/millrace.js"
MISSING = {"", "NA", "?"}
MOST_CATEGORIES = 255


def features(rows):
    """The columns as numbers, and which of them are indices of categories."""
    columns, is_category = [], []
    for cells in list(zip(*rows))[:-1]:
        cells = [cell.strip() for cell in cells]
        try:
            columns.append([np.nan if cell in MISSING else float(cell) for cell in cells])
            is_category.append(False)
        except ValueError:
            indices = {text: index for index, text in enumerate(sorted(set(cells)))}
            if len(indices) <= MOST_CATEGORIES:
                columns.append([indices[cell] for cell in cells])
                is_category.append(True)
    return np.array(columns, float).T, np.array(is_category)


def auroc(labels, classes, probabilities):
    return np.mean([roc_auc_score(labels == name, probabilities[:, i]) for i, name in enumerate(classes)])


def boosters(rows, labels, train, test, seed):
    x, is_category = features(rows)
    has_values = ~np.isnan(x[train]).all(axis=0)
    x, is_category = x[:, has_values], is_category[has_values]
    # The older booster takes neither categories nor gaps.
    filled = SimpleImputer(strategy="median", add_indicator=True).fit(x[train]).transform(x)
    one_hot = [column[:, None] == np.unique(column) for column in x.T[is_category]]
    plain = np.hstack([np.delete(filled, np.flatnonzero(is_category), axis=1), *one_hot])
    for model, inputs in [
        (HistGradientBoostingClassifier(categorical_features=is_category, random_state=seed), x),
        (GradientBoostingClassifier(random_state=seed), plain),
    ]:
        model.fit(inputs[train], labels[train])
        yield auroc(labels[test], model.classes_, model.predict_proba(inputs[test]))


def millrace(*args):
    done = subprocess.run(["node", MILLRACE, *map(str, args), "--json"], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def ours(header, rows, labels, train, test, threads):
    """The AUROC, and the processor seconds of `millrace train`."""
    with tempfile.TemporaryDirectory() as folder:
        for name, indices in [("known", train), ("new", test)]:
            with open(f"{folder}/{name}.csv", "w", newline="") as file:
                csv.writer(file).writerows([header, *(rows[i] for i in indices)])
        millrace("convert", "table", f"{folder}/known.csv", "--label", -1, "--out", f"{folder}/data")
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        millrace("train", "classifier", "--data", f"{folder}/data", "--out", f"{folder}/run", "--threads", threads)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        result = millrace("predict", f"{folder}/run", f"{folder}/new.csv")
    probabilities = np.array([prediction["probabilities"] for prediction in result["predictions"]])
    return auroc(labels[test], result["classes"], probabilities), seconds


def read(path, seed):
    with open(path, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    labels = np.array([row[-1].strip() for row in rows])
    train, test = train_test_split(np.arange(len(rows)), test_size=1 / 3, stratify=labels, random_state=seed)
    return header, rows, labels, train, test


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    threadpool_limits(args.threads)
    print("| Table | Rows | Classes | Millrace | HistGradientBoosting | GradientBoosting | Lead | Seconds |")
    print("|---|---|---|---|---|---|---|---|")
    for path in sorted(args.folder.glob("*.csv")):
        header, rows, labels, train, test = read(path, args.seed)
        own, seconds = ours(header, rows, labels, train, test, args.threads)
        peers = list(boosters(rows, labels, train, test, args.seed))
        figures = [f"{figure:.3f}" for figure in [own, *peers]]
        cells = [path.stem, f"{len(rows):,}", len(set(labels)), *figures, f"{own - max(peers):+.3f}", f"{seconds:.0f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
