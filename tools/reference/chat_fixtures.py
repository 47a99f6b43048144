"""Writes transformers' ids and answer masks for conversations in three styles of template. Run it from the root."""

import json
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

SPECIAL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "[INST]", "[/INST]"]

# It trims each message, and brings its own system prompt.
HEADERS = """{{ bos_token }}
{%- if messages[0].role != 'system' %}{{ '<|im_start|>system\\n\\nBe kind.<|im_end|>' }}{% endif %}
{%- for message in messages %}
    {{- '<|im_start|>' + message.role + '\\n\\n' }}
    {%- if message.role == 'assistant' %}{% generation %}{{ message.content | trim + '<|im_end|>' }}{% endgeneration %}
    {%- else %}{{ message.content | trim + '<|im_end|>' }}{% endif %}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n\\n' }}{% endif %}"""
# Only the last answer keeps its thinking, so a conversation does not start with the text of its own earlier turns.
THINKING = """{%- for message in messages %}
    {{- '<|im_start|>' + message.role + '\\n' }}
    {%- if message.role == 'assistant' %}
        {%- set parts = message.content.split('</think>') %}
        {%- set thought = parts[0].split('<think>')[-1].strip() if parts | length > 1 else '' %}
        {%- generation %}
        {%- if loop.last %}{{ '<think>\\n' + thought + '\\n</think>\\n\\n' }}{% endif %}
        {{- parts[-1].lstrip() + '<|im_end|>' }}
        {%- endgeneration %}
    {%- else %}{{ message.content + '<|im_end|>' }}{% endif %}
    {{- '\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"""
# It has no generation prompt, and the space before an answer joins its first word.
BRACKETS = """{{ bos_token }}
{%- for message in messages %}
    {%- if message.role == 'assistant' %}{% generation %}{{ ' ' + message.content.strip() + eos_token }}{% endgeneration %}
    {%- else %}{{ '[INST] ' + message.content + '[/INST]' }}{% endif %}
{%- endfor %}"""


def turns(*contents, system=None):
    messages = [{"role": ["user", "assistant"][i % 2], "content": text} for i, text in enumerate(contents)]
    return [{"role": "system", "content": system}] * bool(system) + messages


CONVERSATIONS = [
    turns("Where is the mill?", "By the weir."),
    turns("Hello", "Hello", "Hello", "Hello", system="Hello"),
    turns(" Wo ist die Mühle?\n", "Die Mühle: 水車 🙂 \n", "And the otter?", "the otter swims", "Thanks"),
    turns("2 + 2?", "<think>\nAdd them.\n</think>\n\n4", "And 3 + 3?", "<think>\nAgain.\n</think>\n\n6"),
]


def trained(pre_tokenizer, decoder, alphabet):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizer, decoder
    corpus = [message["content"] for messages in CONVERSATIONS for message in messages]
    options = dict(special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(corpus, trainers.BpeTrainer(vocab_size=len(alphabet) + 60, **options))
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")


TOKENIZERS = {
    "bytes": trained(pre_tokenizers.ByteLevel(False), decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()),
    "pieces": trained(
        pre_tokenizers.Metaspace(prepend_scheme="first"),
        decoders.Metaspace(prepend_scheme="first"),
        [chr(point) for point in [10, *range(33, 127)]],
    ),
}


def case(name, template, tokenizer_name):
    def applied(messages, **options):
        return TOKENIZERS[tokenizer_name].apply_chat_template(messages, chat_template=template, **options)

    whole = [applied(messages, return_assistant_tokens_mask=True) for messages in CONVERSATIONS]
    asked = [messages[: len(messages) - (messages[-1]["role"] == "assistant")] for messages in CONVERSATIONS]
    return {
        "name": name,
        "template": template,
        "tokenizer": tokenizer_name,
        "ids": [encoded["input_ids"] for encoded in whole],
        "masks": ["".join(map(str, encoded["assistant_masks"])) for encoded in whole],
        "prompts": [applied(messages, add_generation_prompt=True)["input_ids"] for messages in asked],
    }


if __name__ == "__main__":
    fixture = {
        "tokenizers": {name: json.loads(made.backend_tokenizer.to_str()) for name, made in TOKENIZERS.items()},
        "conversations": CONVERSATIONS,
        "cases": [
            case("headers", HEADERS, "bytes"),
            case("thinking", THINKING, "bytes"),
            case("brackets", BRACKETS, "pieces"),
        ],
    }
    text = json.dumps(fixture, ensure_ascii=False, separators=(",", ":"))
    Path("packages/ingest/fixtures/chat.json").write_text(text + "\n")
