// Shared between Millrace's own packages. Not part of the public API: it may change in any release.
export { filesInTurn, listFiles } from './inputs/list-files.js';
export { DamagedCompanion, withChatTemplate, withStops } from './tokens/tokenizers/companions.js';
export type { AddedToken } from './tokens/tokenizers/added-tokens.js';
export { tokenizerMetadata } from './tokens/tokenizers/find.js';
export { COMPANION_FILES } from './tokens/tokenizers/tokenizer.js';
export { encodePrompt } from './tokens/tokenizers/prompt.js';
export { textStream } from './tokens/tokenizers/streaming.js';
export { readNamedPairs } from './graph/pairs.js';
export { isPyTorchName, needsOnnx, onnxNameOf } from './pairs/torchscript.js';
export { openSourceVectors } from './pairs/find-vectors.js';
export { EMBEDDER_KEYS, parseEmbedderOptions } from './embedders/preprocessing.js';
export { readUnlabelled, type ReadUnlabelledOptions } from './table/read-unlabelled.js';
export { throughKeptBackbone } from './images/backbone.js';
export { type Picture, readPictures } from './images/pictures.js';
export { type ChatFormat, openChatFormat } from './tokens/chat/chat-format.js';
export { checkedMessages } from './tokens/chat/forms.js';
