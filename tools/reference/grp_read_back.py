"""Runs GRP's exports in onnxruntime and PyTorch, beside our predictions: grp_read_back.py ONNX PTH JSONL."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import torch
from mortal_grp import Grp

onnx_path, pth_path, predictions_path = sys.argv[1:]
with open(predictions_path) as lines:
    games = [json.loads(line) for line in lines]
ours = np.concatenate([game["rank_probabilities"] for game in games])
players = ours.shape[1]

onnx.checker.check_model(onnx_path, full_check=True)
session = onnxruntime.InferenceSession(onnx_path)
lengths = np.array([len(game["rounds"]) for game in games])
is_played = np.arange(lengths.max()) < lengths[:, None]
padded = np.zeros((*is_played.shape, 3 + players), np.float32)
padded[is_played] = np.concatenate([game["rounds"] for game in games])
by_place, by_order = (output[is_played] for output in session.run(None, {"rounds": padded}))
(first_round,) = session.run(["rank_probabilities"], {"rounds": padded[:1, :1]})

model, stored = Grp(players=players), torch.load(pth_path, weights_only=True)["model"]
buffers_agree = all(torch.equal(stored[name], buffer) for name, buffer in model.named_buffers())
model.load_state_dict(stored, strict=True)
pytorch = model.logits(games).softmax(-1).detach().numpy()

errors = {
    "places": np.abs(by_place - ours).max(),
    "first_round": np.abs(first_round[0, 0] - ours[0]).max(),
    "orders_in_pytorch": np.abs(by_order - pytorch).max(),
}
found = {
    "errors": {name: float(error) for name, error in errors.items()},
    "buffers_agree": buffers_agree,
    "orders": json.loads(session.get_modelmeta().custom_metadata_map["orders"]) == model.perms.tolist(),
    "likeliest": float(ours.max()),
}
print(json.dumps(found))
