"""Writes Hugging Face's answers for small Llamas and Qwens, and SentencePiece's for a small tokenizer. Run it from the root."""

import io
import random
import struct

import sentencepiece
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM

from fixtures import fixture, write

HEADS, KEY_HEADS, WIDTH, VOCABULARY, CONTEXT = 4, 2, 4, 19, 21


def with_neighbouring_pairs(name, tensor, width):
    if not any(part in name for part in ("q_proj", "k_proj", "q_norm", "k_norm")):
        return tensor
    return tensor.reshape(-1, 2, width // 2, tensor[0].numel()).transpose(1, 2).reshape(tensor.shape)


def packed(model, windows, width):
    """Runs each document of the windows by itself, and scores two targets in three."""
    lengths = [[1, 13, 7], [21], [9, 9, 3]]
    targets = windows[:, 1:].flatten().clone()
    targets[::3] = -100
    documents = windows[:, :-1].flatten().split(sum(lengths, []))
    loss = F.cross_entropy(torch.cat([model(document[None]).logits[0] for document in documents]), targets)
    names, parameters = zip(*model.named_parameters())
    return {
        "positions": [i for document in documents for i in range(len(document))],
        "targets": targets.tolist(),
        "loss": loss.item(),
        "gradients": {name: with_neighbouring_pairs(name, g, width) for name, g in zip(names, torch.autograd.grad(loss, parameters))},
    }


def network(tied, layers, ours={}, **theirs):
    architecture, width = ours.get("architecture", "llama"), ours.get("head_dim", WIDTH)
    sizes = {"hidden_size": HEADS * WIDTH, "intermediate_size": 9, "num_hidden_layers": layers, "vocab_size": VOCABULARY}
    heads = {"num_attention_heads": HEADS, "num_key_value_heads": KEY_HEADS}
    config = AutoConfig.for_model(architecture, **sizes, **heads, rms_norm_eps=1e-5, tie_word_embeddings=tied, **theirs)
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float64)
    for parameter in model.parameters():
        parameter.data = (torch.randn_like(parameter) * 0.4 + (parameter.ndim == 1)).round(decimals=2)
    windows = torch.randint(VOCABULARY, (3, CONTEXT + 1))
    logits = model(windows[:, :-1]).logits
    loss = F.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())
    loss.backward()
    return {
        "config": {"dim": HEADS * WIDTH, "hidden_dim": 9, "n_layers": layers, "n_heads": HEADS, "n_kv_heads": KEY_HEADS}
        | {"vocab_size": VOCABULARY, "max_seq_len": CONTEXT, "tied": tied} | ours,
        "windows": windows.tolist(),
        "weights": {name: with_neighbouring_pairs(name, p.data, width) for name, p in model.named_parameters()},
        "gradients": {name: with_neighbouring_pairs(name, p.grad, width) for name, p in model.named_parameters()},
        "packed": packed(model, windows, width),
        "logits": logits[0],
        "loss": loss.item(),
    }


def sentences(count):
    words = "the mill wheel turns water runs under old bridge and all will still fill a till café naïve 水車 水".split()
    return [" ".join(random.choices(words, k=random.randint(1, 12))) + random.choice([".", "!", ",", ""]) for _ in range(count)]


def tokenizers():
    corpus, model = sentences(400), io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus), model_writer=model, model_type="bpe", vocab_size=345, byte_fallback=True,
        normalization_rule_name="identity", remove_extra_whitespaces=False, minloglevel=2,
    )  # fmt: skip
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    names = [pieces.id_to_piece(i).replace("▁", " ") for i in range(pieces.vocab_size())]
    names[1:3] = ["\n<s>\n", "\n</s>\n"]
    records = [struct.pack("<fI", pieces.get_score(i), len(name.encode())) + name.encode() for i, name in enumerate(names)]
    fixture("ingest", "tokenizer.bin").write_bytes(struct.pack("<I", max(map(len, records)) - 8) + b"".join(records))

    byte_level = Tokenizer(models.BPE())
    byte_level.pre_tokenizer, byte_level.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=320, special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False)
    byte_level.train_from_iterator(corpus, trainer)
    fixture("ingest", "tokenizer.json").write_text(byte_level.to_str())

    texts = sentences(12) + ["lllll illll", "two  spaces\nand a line", " leading", "🙂 水車水車水 Zürich", "<0x41>"]
    return [{"text": text, "llama2.c": pieces.encode(text), "huggingface": byte_level.encode(text).ids} for text in texts]


SCALING = dict(factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0, original_max_position_embeddings=256)
networks = [
    network(tied=True, layers=2),
    network(tied=False, layers=1),
    network(True, 2, dict(architecture="qwen2", sliding_window=5, sliding_layers=[1]), use_sliding_window=True, sliding_window=5, max_window_layers=1),
    network(True, 1, dict(architecture="qwen3", head_dim=6, rope_scaling=SCALING), head_dim=6, rope_parameters=SCALING | dict(rope_type="llama3")),
]
write("models", "llama.json", networks)
write("ingest", "tokenized.json", tokenizers())
