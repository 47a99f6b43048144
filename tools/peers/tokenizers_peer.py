"""Times Hugging Face's Rust tokenizers on a file of JSON Lines, from reading it to having the answer.

    tokenizers_peer.py train TEXT VOCABULARY_SIZE
    tokenizers_peer.py encode TEXT TOKENIZER_JSON
"""

import json
import sys
import time
from itertools import batched

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

task, path, setting = sys.argv[1:]
start = time.perf_counter()
with open(path, encoding="utf-8") as lines:
    batches = batched((json.loads(line)["text"] for line in lines), 1000)
    if task == "train":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(
            vocab_size=int(setting),
            special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer.train_from_iterator(map(list, batches), trainer)
        answer = {"merges": json.loads(tokenizer.to_str())["model"]["merges"]}
    else:
        tokenizer = Tokenizer.from_file(setting)
        answer = {"tokens": sum(len(one.ids) for batch in batches for one in tokenizer.encode_batch_fast(batch))}
print(json.dumps({**answer, "elapsed": time.perf_counter() - start}))
