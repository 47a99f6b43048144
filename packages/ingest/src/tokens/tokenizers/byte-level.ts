// GPT-2's way with text: cut it into words, and write each byte as a printable character.

const GPT2_WORDS =
  /'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+/gu;

export const gpt2Words = (text: string): string[] => text.match(GPT2_WORDS) ?? [];

const isPrintable = (byte: number): boolean => (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
const BYTES = [...Array(256).keys()];
const UNPRINTABLE = BYTES.filter((byte) => !isPrintable(byte));

/** By byte. */
export const BYTE_SPELLINGS = BYTES.map((byte) =>
  String.fromCharCode(isPrintable(byte) ? byte : 256 + UNPRINTABLE.indexOf(byte)),
);

const spellAll = (text: string): string =>
  Buffer.from(text).reduce((spelt, byte) => spelt + BYTE_SPELLINGS[byte], '');

/** Printable ASCII stands for itself. */
export const spellBytes = (text: string): string =>
  text.replace(/[^!-~]+/g, (run) => (run === ' ' ? BYTE_SPELLINGS[0x20] : spellAll(run)));
