// What a flag's text may be.
import { InvalidArgumentError } from 'commander';

/** A path to JavaScript or TypeScript, and perhaps the name of one kind or recipe in it. */
export const MODULE = /^(.+\.[cm]?[jt]s)(?:#([\w-]+))?$/;

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = Number(text.replace(/[_,](?=\d{3})/g, '') || NaN);
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw new InvalidArgumentError(
      `Expected a whole number ${most < Number.MAX_SAFE_INTEGER ? `from ${least} to ${most}` : `of at least ${least}`}.`,
    );
  };
}

export function share(text: string): number {
  const value = Number(text || NaN);
  if (value >= 0 && value < 1) return value;
  throw new InvalidArgumentError('Expected a number from 0 to below 1, such as 0.1.');
}

export function numberIn(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = Number(text || NaN);
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Expected a number from ${least} to ${most}.`);
  };
}

export function oneOf(choices: Record<string, unknown>, expected: string): (text: string) => unknown {
  return (text) => {
    if (Object.hasOwn(choices, text)) return choices[text];
    throw new InvalidArgumentError(`Expected ${expected}.`);
  };
}

export function imageSize(text: string): { width: number; height: number } {
  const [, width, height = width] = /^(\d+)(?:\s*[x×]\s*(\d+))?$/i.exec(text) ?? [];
  if (width) return { width: Number(width), height: Number(height) };
  throw new InvalidArgumentError('Expected a side such as 32, or a width and a height such as 48x32.');
}

/** Gives the encoding's standard name, whichever of its labels was typed. */
export function textEncoding(text: string): string {
  try {
    return new TextDecoder(text).encoding;
  } catch {
    throw new InvalidArgumentError(
      'Expected an encoding such as utf-8, utf-16le, windows-1252, gbk or shift_jis.',
    );
  }
}

export function sha256(text: string): string {
  if (/^[\da-f]{64}$/i.test(text)) return text.toLowerCase();
  throw new InvalidArgumentError('Expected 64 hexadecimal digits.');
}

export function deviceToSetUp(text: string): string {
  if (/^(cuda(:\d+)?|tensorflow)$/.test(text)) return text;
  throw new InvalidArgumentError('Expected cuda, cuda:N or tensorflow. The other devices need no set-up.');
}
