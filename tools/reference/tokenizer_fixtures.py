"""Writes the Rust library's ids for each part that a tokenizer.json can have, and the merges that it learns. Run it from the root."""

import hashlib
import json
import random
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, decoders as D, models, normalizers as N, pre_tokenizers as P, trainers

random.seed(1)
WORDS = "Die Mühle Größe über l'été I'LL ΟΔΟΣ мельница 水車 𠀋 ١٢٣ 12345 ½ x_y ... ?! «a» $5 e\u0301 ﬁ 🙂 हिन्दी <s> a-b".split()
BITS = WORDS + [" ", " ", "  ", "\n\n", "\t", "\u00a0", "\u0085", "\ufeff", ", "]
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
LLAMA_3 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def text(words):
    return "".join(random.choice(BITS) + random.choice(["", " "]) for _ in range(words))


corpus = [text(30) for _ in range(100)]
texts = [text(12) for _ in range(40)] + ["\ufeff unseen Ωq жж Grжöße"]
# The shared model merges across words and in every spelling, so a wrong cut changes its ids.
spelt = [P.ByteLevel(False, use_regex=False).pre_tokenize_str(line)[0][0] for line in corpus]
corpus += spelt + [line.replace(" ", "▁") for line in corpus] + [line.lower() + "σ$&" for line in corpus[:20]]


def trained(model, trainer, pre_tokenizer=None, **options):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator(corpus, trainer(special_tokens=["<unk>", "<s>"], show_progress=False, **options))
    return tokenizer


shared = trained(models.BPE(unk_token="<unk>"), trainers.BpeTrainer, vocab_size=600).to_str()


def case(pre_tokenizer=None, normalizer=None, tokenizer=None):
    if not tokenizer:
        tokenizer = Tokenizer.from_str(shared)
        tokenizer.pre_tokenizer, tokenizer.normalizer = pre_tokenizer, normalizer
    ids = [tokenizer.encode(line, add_special_tokens=False).ids for line in texts]
    changes = {key: value for key, value in json.loads(tokenizer.to_str()).items() if value != json.loads(shared)[key]}
    return {"changes": changes, "sha256": hashlib.sha256(json.dumps(ids, separators=(",", ":")).encode()).hexdigest()}


pre_tokenizers = [
    *[P.Whitespace(), P.WhitespaceSplit(), P.BertPreTokenizer(), P.Digits(), P.Digits(True), P.FixedLength(3)],
    *[P.CharDelimiterSplit("-"), P.ByteLevel(False), P.ByteLevel(True)],
    P.Sequence([P.Split(Regex(LLAMA_3), "isolated"), P.ByteLevel(False, use_regex=False)]),
    P.Sequence([P.WhitespaceSplit(), P.Metaspace(prepend_scheme="first")]),
    *[P.Metaspace(prepend_scheme=scheme, split=split) for scheme in ["always", "first", "never"] for split in [True, False]],
    *[P.Punctuation(behavior) for behavior in BEHAVIORS],
    *[P.Split(pattern, behavior, invert) for pattern in [" ", Regex(r"\w+|(\.)")] for behavior in BEHAVIORS for invert in [False, True]],
]
normalizers = [N.NFKC(), N.Lowercase(), N.BertNormalizer(), N.Strip(), N.Replace(Regex(" {2,}"), "$&")]
others = [
    trained(models.BPE(), trainers.BpeTrainer, P.Whitespace(), vocab_size=200),
    trained(models.BPE(unk_token="<unk>", fuse_unk=True), trainers.BpeTrainer, P.Whitespace(), vocab_size=200),
    trained(models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer, P.Whitespace(), vocab_size=250),
    trained(models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer, P.Whitespace(), vocab_size=100),
    trained(models.Unigram(), trainers.UnigramTrainer, P.Metaspace(), vocab_size=200, unk_token="<unk>"),
]
cases = [*map(case, pre_tokenizers), *[case(normalizer=n) for n in normalizers], *[case(tokenizer=t) for t in others]]
answers = {"shared": json.loads(shared), "texts": texts, "cases": cases}
Path("packages/ingest/fixtures/tokenizer-parts.json").write_text(json.dumps(answers, ensure_ascii=False, separators=(",", ":")))

# Whole tokenizers, put together as published ones are.
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
stories = [text(30) + " aaaaaaa ===== 👩‍👩‍👧 한국어 すいしゃ" for _ in range(60)]
prompts = [*texts[:12], "<|im_start|>user\n 水車は回る 👩‍👩‍👧🇩🇪<|im_end|>\n", " a <mask>  b<think>e\u0301 A\u030a 𝔘 1234567<|endoftext|>"]


def byte_level(*steps, normalizer=None, use_regex=False, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.normalizer, tokenizer.decoder = normalizer, D.ByteLevel()
    tokenizer.pre_tokenizer = P.Sequence([*steps, P.ByteLevel(False, use_regex=use_regex)])
    alphabet = P.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=400, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(stories, trainer)
    return tokenizer


def sentence_piece(pre_tokenizer=None, normalizer=None, normalized=False):
    learnt = Tokenizer(models.BPE())
    learnt.pre_tokenizer = P.Metaspace()
    learnt.train_from_iterator(stories, trainers.BpeTrainer(vocab_size=150, limit_alphabet=60, show_progress=False))
    model = json.loads(learnt.to_str())["model"]
    pieces = [*SPECIAL, *[f"<0x{byte:02X}>" for byte in range(256)], *model["vocab"]]
    vocab, merges = {piece: id for id, piece in enumerate(pieces)}, [tuple(merge) for merge in model["merges"]]
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token=SPECIAL[0], fuse_unk=True, byte_fallback=True))
    tokenizer.pre_tokenizer, tokenizer.normalizer = pre_tokenizer, normalizer
    tokenizer.decoder = D.Sequence([D.Replace("▁", " "), D.ByteFallback(), D.Fuse(), D.Strip(" ", 1, 0)])
    tokenizer.add_special_tokens([AddedToken(name, normalized=normalized, special=True) for name in SPECIAL])
    return tokenizer


def whole(tokenizer):
    tokenizer.add_tokens([AddedToken("<think>", normalized=False), AddedToken("<mask>", lstrip=True, rstrip=True)])
    answer = {"json": json.loads(tokenizer.to_str())}
    for name, tokenizer.encode_special_tokens in [("ids", False), ("plain", True)]:
        ids = [tokenizer.encode(line, add_special_tokens=False).ids for line in prompts]
        answer[name] = hashlib.sha256(json.dumps(ids, separators=(",", ":")).encode()).hexdigest()
    return answer


shapes = {
    "GPT-2": byte_level(use_regex=True),
    "SmolLM2": byte_level(P.Digits(True), use_regex=True),
    "Llama 3": byte_level(P.Split(Regex(LLAMA_3), "isolated"), ignore_merges=True),
    "Qwen2": byte_level(P.Split(Regex(LLAMA_3.replace("{1,3}", "")), "isolated"), normalizer=N.NFC()),
    "Mistral": sentence_piece(P.Metaspace(prepend_scheme="first", split=False)),
    "Llama 2": sentence_piece(normalizer=N.Sequence([N.Prepend("▁"), N.Replace(" ", "▁")]), normalized=True),
}
answers = {"stories": stories, "prompts": prompts, "shapes": {name: whole(shape) for name, shape in shapes.items()}}
Path("packages/ingest/fixtures/tokenizer-shapes.json").write_text(json.dumps(answers, ensure_ascii=False, separators=(",", ":")))
