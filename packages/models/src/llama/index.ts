export { toCandle } from './candle.js';
export type { LlamaConfig } from './config.js';
export { toHuggingFace } from './hugging-face.js';
export { Llama, type LlamaOptions } from './llama.js';
export { toLlama2c } from './llama2c.js';
