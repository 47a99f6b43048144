"""Opens Millrace's files with other people's libraries and prints what they find: read_back.py WHAT PATH..."""

import json
import sys


def games(folder):
    import pyarrow.parquet as parquet

    return parquet.read_table(folder).to_pylist()


def shards(folder):
    import pyarrow.parquet as parquet

    first = parquet.ParquetDataset(folder).files[0]
    return {"rows": games(folder), "compression": parquet.read_metadata(first).row_group(0).column(0).compression}


def safetensors(path, folder):
    from mortal_grp import Grp
    from safetensors.torch import load_file

    model = Grp()
    missing, unexpected = model.load_state_dict(load_file(path), strict=False)
    return {"missing": missing, "unexpected": unexpected, "loss": model.loss(games(folder)).item()}


def pth(path, folder):
    """Resumes as Mortal does, and takes one step on all the games."""
    import torch
    from mortal_grp import Grp

    state, model, rows = torch.load(path, weights_only=True), Grp(), games(folder)
    buffers_agree = all(torch.equal(state["model"][name], buffer) for name, buffer in model.named_buffers())
    model.load_state_dict(state["model"], strict=True)
    optimizer = torch.optim.AdamW(model.parameters())
    optimizer.load_state_dict(state["optimizer"])
    loss = model.loss(rows)
    loss.backward()
    optimizer.step()
    return {
        "types": sorted({str(tensor.dtype) for tensor in state["model"].values()}),
        "buffers_agree": buffers_agree,
        "steps": state["steps"],
        "timestamp": type(state["timestamp"]).__name__,
        "loss": loss.item(),
        "loss_after_step": model.loss(rows).item(),
    }


def tensorboard(folder):
    """Through the same code as TensorBoard's scalars and hparams pages."""
    from tensorboard import context
    from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
    from tensorboard.plugins import base_plugin
    from tensorboard.plugins.hparams import api_pb2, backend_context, list_session_groups
    from google.protobuf.json_format import MessageToDict

    multiplexer = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(folder).Reload()
    provider, request = data_provider.MultiplexerDataProvider(multiplexer, folder), context.RequestContext()
    runs = provider.read_scalars(request, experiment_id="", plugin_name="scalars", downsample=10_000)
    query = api_pb2.ListSessionGroupsRequest(slice_size=10, allowed_statuses=api_pb2.Status.values())
    backend = backend_context.Context(base_plugin.TBContext(data_provider=provider))
    return {
        "scalars": {
            f"{run} {tag}": [[point.step, point.value] for point in points]
            for run, tags in runs.items()
            for tag, points in tags.items()
        },
        "hparams": MessageToDict(list_session_groups.Handler(request, backend, "", query).run())["sessionGroups"],
    }


readers = {reader.__name__: reader for reader in (shards, safetensors, pth, tensorboard)}
print(json.dumps(readers[sys.argv[1]](*sys.argv[2:])))
