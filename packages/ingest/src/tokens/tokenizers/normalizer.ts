// A tokenizer.json's normalizer, rewritten so that the JavaScript library gives what the Rust library does.

export interface Normalizer {
  readonly type: string;
  readonly normalizers?: readonly Normalizer[];
  readonly content?: string;
  readonly lowercase?: boolean;
  readonly handle_chinese_chars?: boolean;
  readonly strip_left?: boolean;
  readonly strip_right?: boolean;
}

/** The library spaces only those below U+10000. */
const RARE_CHINESE = '[\\x{20000}-\\x{2A6DF}\\x{2A700}-\\x{2B81F}\\x{2B920}-\\x{2CEAF}\\x{2F800}-\\x{2FA1F}]';

const replacing = (Regex: string, content: string): object => ({
  type: 'Replace',
  pattern: { Regex },
  content,
});

export const stepsOf = (normalizer?: Normalizer | null): Normalizer[] =>
  normalizer ? (normalizer.normalizers?.flatMap(stepsOf) ?? [normalizer]) : [];

function exactSteps(step: Normalizer): (object | false | undefined)[] {
  // JavaScript reads `$` in a replacement, and trims other characters than Rust.
  if (step.type === 'Replace') return [{ ...step, content: step.content?.replaceAll('$', '$$$$') }];
  if (step.type === 'Strip')
    return [
      step.strip_left && replacing('\\A\\s+', ''),
      step.strip_right && replacing('(?<!\\s)\\s+\\z', ''),
    ];
  return [
    step.handle_chinese_chars && replacing(RARE_CHINESE, ' $& '),
    // Rust lowers each letter alone, so it never makes a final sigma.
    (step.type === 'Lowercase' || step.lowercase) && replacing('Σ', 'σ'),
    step,
  ];
}

export function exactNormalizer(normalizer?: Normalizer | null): object | null {
  return normalizer
    ? { type: 'Sequence', normalizers: stepsOf(normalizer).flatMap(exactSteps).filter(Boolean) }
    : null;
}
