"""Classifies a shard set's training images with onnxruntime, and their vectors with scikit-learn: SHARDS ONNX ...

The images must have the graph's size.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pyarrow.parquet as pq
from PIL import Image
from sklearn.linear_model import LogisticRegression


def read_back(shards, exported):
    rows = pq.read_table(Path(shards) / "train").to_pydict()

    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported)
    pixels = np.float32([np.array(Image.open(source).convert("RGB")) for source in rows["source"]]).transpose(0, 3, 1, 2) / 255
    batch = session.get_inputs()[0].shape[0]
    batches = np.split(pixels, len(pixels) // batch) if isinstance(batch, int) else [pixels]
    probabilities = np.concatenate([session.run(["probabilities"], {"input": some})[0] for some in batches])

    vectors = np.array(rows["vector"])
    vectors = np.sqrt(vectors) if vectors.min() >= 0 else vectors
    vectors = (vectors - vectors.mean(0)) / np.sqrt(vectors.var(0).sum() / 512)
    regression = LogisticRegression(C=1 / 64, tol=1e-8, max_iter=1000).fit(vectors, rows["label"])
    answers = {"onnxruntime": probabilities.tolist(), "scikit_learn": regression.predict_proba(vectors).tolist()}
    return {"sources": rows["source"], "batch": batch, **answers}


print(json.dumps([read_back(*pair) for pair in zip(sys.argv[1::2], sys.argv[2::2])]))
