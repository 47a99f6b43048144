"""Writes PyTorch's answers for transformers' models under LoRA, with a loss on some tokens. Run it from the root."""

import torch
import torch.nn.functional as F
from torch.func import functional_call
from transformers import LlamaConfig, LlamaForCausalLM, Qwen2Config, Qwen2ForCausalLM

from fixtures import write

HEADS, KEY_HEADS, WIDTH, VOCABULARY, CONTEXT = 4, 2, 4, 19, 11
EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"


def with_neighbouring_pairs(name, tensor):
    if ("q_proj" not in name and "k_proj" not in name) or "lora_A" in name:
        return tensor
    return tensor.reshape(-1, 2, WIDTH // 2, *tensor.shape[1:]).transpose(1, 2).reshape(tensor.shape)


def drawn(*shape):
    return (torch.randn(shape) * 0.3).round(decimals=2)


def network(Config, Model, ours, lora):
    sizes = {"hidden_size": HEADS * WIDTH, "intermediate_size": ours["hidden_dim"], "num_hidden_layers": ours["n_layers"]}
    heads = {"num_attention_heads": HEADS, "num_key_value_heads": KEY_HEADS}
    model = Model(Config(**sizes, **heads, vocab_size=VOCABULARY, rms_norm_eps=1e-5, tie_word_embeddings=ours["tied"]))
    base = {name: drawn(*p.shape) + ("norm" in name) for name, p in model.named_parameters()}
    frozen = {name: w.float().bfloat16().double() if w.ndim == 2 else w for name, w in base.items()}

    adapters = {}
    for name, layer in model.named_modules():
        if name.split(".")[-1] in lora["targets"]:
            a = adapters[f"{name}.lora_A.weight"] = drawn(lora["rank"], layer.in_features).requires_grad_()
            b = adapters[f"{name}.lora_B.weight"] = drawn(layer.out_features, lora["rank"]).requires_grad_()
            layer.register_forward_hook(lambda _, x, y, a=a, b=b: y + F.linear(F.linear(x[0], a), b) * lora["alpha"] / lora["rank"])
    for name in [EMBEDDING, HEAD]:
        if name in base and lora["tokens"]:
            rows = adapters[name.replace("weight", "trainable_tokens_delta")] = drawn(len(lora["tokens"]), HEADS * WIDTH)
            frozen[name] = frozen[name].index_add(0, torch.tensor(lora["tokens"]), rows.requires_grad_())

    windows = torch.randint(VOCABULARY, (3, CONTEXT + 1))
    targets = windows[:, 1:].masked_fill(torch.rand(3, CONTEXT) < 0.3, -100)
    logits = functional_call(model, frozen, windows[:, :-1]).logits
    loss = F.cross_entropy(logits.flatten(0, 1), targets.flatten())
    loss.backward()
    paired = lambda tensors: {name: with_neighbouring_pairs(name, tensor) for name, tensor in tensors.items()}
    return {
        "config": {"dim": HEADS * WIDTH, "n_heads": HEADS, "n_kv_heads": KEY_HEADS, "vocab_size": VOCABULARY, "max_seq_len": CONTEXT} | ours,
        "lora": lora,
        "inputs": windows[:, :-1].flatten().tolist(),
        "targets": targets.flatten().tolist(),
        "base": paired(base),
        "adapters": paired(adapters),
        "gradients": paired({name: adapter.grad for name, adapter in adapters.items()}),
        "logits": logits[0],
        "loss": loss.item(),
    }


ALL = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
LLAMA, QWEN2 = (LlamaConfig, LlamaForCausalLM), (Qwen2Config, Qwen2ForCausalLM)
write("models", "lora.json", [
    network(*LLAMA, {"hidden_dim": 10, "n_layers": 2, "tied": True}, {"rank": 3, "alpha": 5, "targets": ALL, "tokens": [7, 2]}),
    network(*QWEN2, {"hidden_dim": 9, "n_layers": 1, "tied": False, "architecture": "qwen2"}, {"rank": 5, "alpha": 4, "targets": ["k_proj", "down_proj"], "tokens": [3]}),
    network(*LLAMA, {"hidden_dim": 6, "n_layers": 1, "tied": True}, {"rank": 1, "alpha": 2, "targets": ["v_proj"], "tokens": []}),
])  # fmt: skip
