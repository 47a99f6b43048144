export {
  llamaConfigSchema,
  nameOf as llamaWeightName,
  sizesOf as llamaSizesOf,
  storedConfig as storedLlamaConfig,
} from './config.js';
export { CONFIG_FILE as HUGGING_FACE_CONFIG } from './hugging-face.js';
export { KeyValueCache } from './llama.js';
