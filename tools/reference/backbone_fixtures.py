"""Small backbones in the forms that exporters give. Run it from the repository's root."""

import numpy as np
import onnx
from fixtures import fixture

CONVOLUTION = "c = Conv<strides = [3, 3]>(input, weight)"
# name: IR version, operator set, graph. Some names are those of the classifier's own graph.
BACKBONES = {
    "map": (6, 11, f"(float[n, 3, h, w] input) => (float[n, 16, y, x] logits) {{ {CONVOLUTION} logits = Relu(c) }}"),
    "softmax": (
        3,
        7,
        "(float[1, 3, 28, 28] input, float[16, 3, 5, 5] weight) => (float[1, 16] probabilities) "
        f"{{ {CONVOLUTION} r = Relu(c) Conv_0 = GlobalAveragePool(r) f = Flatten(Conv_0) probabilities = Softmax(f) }}",
    ),
    "tokens": (
        10,
        21,
        "(uint8[n, 28, 28, 3] bytes) => (float[n, 64, 16] tokens) { f = Cast<to = 1>(bytes) "
        f"input = Transpose<perm = [0, 3, 1, 2]>(f) {CONVOLUTION} s = Constant<value = int64[3] {{1, 16, 64}}>() "
        "t = Reshape(c, s) a = Sin(t) tokens = Transpose<perm = [0, 2, 1]>(a) }",
    ),
    "half-grey": (
        8,
        17,
        "(float16[4, 1, 28, 28] grey) => (float[4, 8, 8, 16] y) { f = Cast<to = 1>(grey) "
        f"input = Concat<axis = 1>(f, f, f) {CONVOLUTION} r = Relu(c) y = Transpose<perm = [0, 2, 3, 1]>(r) }}",
    ),
    # It sees only values far below 0, which only Caffe's scaling gives.
    "caffe": (
        8,
        15,
        "(float[n, 3, 2, 2] x) => (float[n, 12] y) "
        "{ k = Constant<value = float {-10}>() d = Sub(k, x) r = Relu(d) y = Flatten(r) }",
    ),
}

weight = np.random.default_rng(0).normal(0, 0.01, (16, 3, 5, 5)).astype(np.float32)
for name, (version, operators, graph) in BACKBONES.items():
    model = onnx.parser.parse_model(f'<ir_version: {version}, opset_import: ["" : {operators}]> backbone {graph}')
    if "weight" in graph:
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "weight"))
    path = fixture("ingest", f"backbones/{name}.onnx")
    path.with_suffix(".data").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=name == "map", location=f"{name}.data")
