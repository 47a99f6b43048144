// Text is UTF-8 unless the user names another encoding. Nothing is detected, as a wrong guess would go unseen.
import { TextDecoder } from 'node:util';
import { codeOf, UserError } from './errors.js';

/** A decoder that throws at bytes which are not of the encoding, and drops a byte-order mark. */
export function decoderFor(encoding = 'utf-8'): TextDecoder {
  try {
    return new TextDecoder(encoding, { fatal: true });
  } catch {
    throw new UserError(
      `--encoding ${encoding} is not known. Some that are: utf-8, utf-16le, windows-1252, gbk, big5, shift_jis, euc-kr.`,
    );
  }
}

export const isUndecodable = (error: unknown): boolean =>
  codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA';

/** The rest of a sentence about text that cannot be decoded. */
export const notInEncoding = (encoding = 'UTF-8'): string =>
  `is not ${encoding} text. Name its encoding with --encoding, such as windows-1252, utf-16le, gbk or shift_jis`;

/** All of a file's text. */
export function decodeText(source: string, bytes: Uint8Array, encoding?: string): string {
  const decoder = decoderFor(encoding);
  try {
    // Unless it streams, Node 20 reads windows-1252 as ISO 8859-1.
    return decoder.decode(bytes, { stream: true }) + decoder.decode();
  } catch (error) {
    throw isUndecodable(error) ? new UserError(`${source} ${notInEncoding(encoding)}.`) : error;
  }
}
