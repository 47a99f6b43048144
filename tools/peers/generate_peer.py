"""Greedy generation with transformers, in float32: the peer of the benchmark `llama-generate`.

    python generate_peer.py FOLDER --make
    python generate_peer.py FOLDER --prompt IDS --tokens N [--threads N] [--compile] [--setup JSON]

--make writes random weights in SmolLM2-135M's shape. Without --setup, each option is tried and kept if it is faster.
Prints one JSON line. The time includes the prompt, and follows a warm-up.
"""

import argparse
import json
import resource
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM


def make(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "vocab_size": 49152}
    heads = {"num_attention_heads": 9, "num_key_value_heads": 3, "max_position_embeddings": 8192}
    # With smaller weights, a tied network repeats its last token.
    config = LlamaConfig(**sizes, **heads, tie_word_embeddings=True, initializer_range=0.05, eos_token_id=None)
    # Float32, with values that a bf16 holds, as a published model's are.
    LlamaForCausalLM(config).bfloat16().float().save_pretrained(folder)


@torch.inference_mode()
def measure(model, setup, prompt, count):
    torch.set_num_threads(setup["threads"])
    model.set_attn_implementation(setup["attention"])
    vars(model).pop("forward", None)
    if setup["compiled"]:
        model.forward = torch.compile(model.forward)
    options = {"do_sample": False, "cache_implementation": setup["cache"], "attention_mask": torch.ones_like(prompt)}
    # Compiled code is made for the size of the cache.
    model.generate(prompt, max_new_tokens=count if setup["compiled"] else 3, **options)
    start = time.perf_counter()
    tokens = model.generate(prompt, max_new_tokens=count, **options)[0, prompt.shape[1] :].tolist()
    return {"per_second": len(tokens) / (time.perf_counter() - start), "tokens": tokens, "setup": setup}


def at_its_best(run, threads, may_compile):
    best = run({"threads": threads, "attention": "sdpa", "cache": "dynamic", "compiled": False})
    fewer_threads = [{"threads": 2**i} for i in range((threads - 1).bit_length())]
    compiled = [{"cache": "static", "compiled": True}] if may_compile else []
    for change in [{"attention": "eager"}, {"cache": "static"}, *fewer_threads, *compiled]:
        best = max(best, run(best["setup"] | change), key=lambda result: result["per_second"])
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--make", action="store_true")
    parser.add_argument("--prompt", type=json.loads)
    parser.add_argument("--tokens", type=int)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--setup", type=json.loads)
    args = parser.parse_args()
    if args.make:
        make(args.folder)
        return print("{}")
    model = LlamaForCausalLM.from_pretrained(args.folder, dtype=torch.float32).eval()

    def run(setup):
        return measure(model, setup, torch.tensor([args.prompt]), args.tokens)

    result = run(args.setup) if args.setup else at_its_best(run, args.threads, args.compile)
    print(json.dumps(result | {"peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)}))


if __name__ == "__main__":
    main()
