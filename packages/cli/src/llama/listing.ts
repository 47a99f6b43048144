import { numberIn, wholeNumber } from '../flag-values.js';
import type { KindListing, ModelListing } from '../listing.js';

const tokens: KindListing = {
  name: 'tokens',
  usage: {
    convert: {
      flags: [
        [
          '--tokenizer <name>',
          'characters (the default for text), bytes, bpe to learn one, a tokenizer.json or .bin, or a model or run that has one',
        ],
        ['--vocab-size <n>', 'how many ids bpe has (default: by the amount of text)', wholeNumber(1)],
        ['--text-key <key>', 'the key or column of each record that has its text (default: text)'],
        ['--dtype <type>', 'the ids in a .bin with no header: uint16, uint32 or int64 (default: inferred)'],
      ],
      examples: [
        'tokens input.txt --out data/tokens',
        'tokens corpus/ --tokenizer bpe --vocab-size 4096 --out data/corpus',
        'tokens stories.txt.gz --tokenizer tokenizer.json --out data/stories',
      ],
    },
  },
};

export const llama: ModelListing = {
  name: 'llama',
  kinds: [tokens],
  presenter: () => import('./predictions.js'),
  usage: {
    train: {
      flags: [['--lora', "train small adapters over --init's weights, which stay frozen"]],
      examples: [
        'llama --data data/tokens --out runs/llama --preset shakespeare',
        'llama --data data/chat --out runs/chat --init my-llama --lora',
      ],
    },
    predict: {
      flags: [
        ['--prompt <text>', 'the text to go on from, or with --chat the message to answer'],
        ['--chat', 'answer through the chat template: the prompt, or else each line of the input'],
        ['--system <text>', 'the system prompt of a chat'],
        ['--max-tokens <n>', "the most tokens to add (default: the model's, or 256)", wholeNumber(0)],
        [
          '--temperature <t>',
          "0 always takes the likeliest token (default: the model's, or 1)",
          numberIn(0, 100),
        ],
        [
          '--top-p <p>',
          "draw among the likeliest tokens that pass this probability (default: the model's, or 0.9)",
          numberIn(0, 1),
        ],
        ['--top-k <k>', 'draw among this many of the likeliest tokens; 0 for all', wholeNumber(0)],
        [
          '--min-p <p>',
          "draw among the tokens with this share of the likeliest's probability",
          numberIn(0, 1),
        ],
        [
          '--repetition-penalty <r>',
          'above 1, makes tokens that have occurred less likely',
          numberIn(0.01, 100),
        ],
        ['--tokenizer <name>', 'for weights that have none: bytes, a tokenizer.bin or a tokenizer.json'],
      ],
      examples: ["runs/llama --prompt 'Once upon a time' --temperature 0.8 --seed 1", 'runs/chat --chat'],
    },
    export: {
      flags: [
        [
          '--dtype <type>',
          'gguf: f16 (default), q8_0, bf16 or f32; huggingface: f32 or bf16 (default: bf16 if that loses nothing)',
        ],
      ],
      examples: [
        'runs/llama --format llama2c --out model.bin',
        'runs/llama --format candle --out checkpoint.safetensors',
        'runs/llama --format huggingface --out my-llama',
        'runs/llama --format gguf --dtype q8_0 --out my-llama.gguf',
      ],
    },
  },
};
