"""Writes the probabilities with which transformers' `generate` would draw a token. Run it from the root."""

import torch
from transformers import GenerationConfig, LlamaConfig, LlamaForCausalLM

from fixtures import write

NAMES = {"repetition_penalty": "repetitionPenalty", "temperature": "temperature", "top_k": "topK", "top_p": "topP", "min_p": "minP"}
OFF = {"repetition_penalty": 1.0, "temperature": 1.0, "top_k": 0, "top_p": 1.0}
model = LlamaForCausalLM(LlamaConfig(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2, vocab_size=24, initializer_range=0.5))
prompt = torch.tensor([[3, 5, 5, 8, 13, 17, 20, 21, 22]])


def case(**options):
    options = OFF | options
    asked = {"max_new_tokens": 1, "do_sample": True, "output_scores": True, "output_logits": True, "return_dict_in_generate": True}
    result = model.generate(prompt, GenerationConfig(**asked, **options))
    return {
        "sampling": {NAMES[name]: value for name, value in options.items()},
        "earlier": prompt[0].tolist(),
        "logits": result.logits[0][0],
        "shares": result.scores[0][0].softmax(0),
    }


write("eval", "sampling.json", [
    case(), case(temperature=0.5), case(top_k=1), case(top_k=5), case(top_k=99), case(top_p=0.7), case(top_p=1e-9), case(min_p=0.2),
    case(repetition_penalty=1.8), case(temperature=2.0, top_k=9, top_p=0.6), case(top_p=0.8, min_p=0.05),
    case(repetition_penalty=1.3, temperature=1.5, top_k=12, top_p=0.9, min_p=0.3),
])  # fmt: skip
