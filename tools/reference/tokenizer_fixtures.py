"""Writes the Rust library's ids for each part that a tokenizer.json can have. Run it from the root."""

import hashlib
import json
import random
from pathlib import Path

from tokenizers import Regex, Tokenizer, models, normalizers as N, pre_tokenizers as P, trainers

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
