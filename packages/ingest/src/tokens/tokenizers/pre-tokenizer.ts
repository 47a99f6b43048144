// How a tokenizer.json cuts text into words. The JavaScript library's own rules differ from those of the Rust library,
// which defines the format: they know only ASCII letters and digits, and pass over the `behavior` of a split.
import { gpt2Words, spellBytes } from './byte-level.js';

export interface PreTokenizerConfig {
  readonly type: string;
  readonly pretokenizers?: readonly PreTokenizerConfig[];
  readonly behavior?: string;
  readonly invert?: boolean;
  readonly individual_digits?: boolean;
  readonly delimiter?: string;
  readonly length?: number;
  readonly add_prefix_space?: boolean;
  readonly use_regex?: boolean;
  readonly replacement?: string;
  readonly prepend_scheme?: string;
  readonly split?: boolean;
}

/** `isFirst`: the text starts the whole input. */
type PreTokenizer = (text: string, isFirst: boolean) => string[];

/** A Split's pattern, which the library translates from Oniguruma's dialect. */
type PatternOf = (config: PreTokenizerConfig) => RegExp;

const WORD = '\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\p{Join_Control}';
const WORDS_AND_SIGNS = new RegExp(`[${WORD}]+|[^${WORD}\\p{White_Space}]+`, 'gu');
const [SPACE, PUNCTUATION, DIGIT] = [/\p{White_Space}/gu, /[\p{P}!-/:-@[-`{-~]/gu, /\p{N}/gu];

export const escaped = (text: string): string => text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');
const literal = (text: string): RegExp => new RegExp(escaped(text), 'gu');

/** Cuts at the pattern's matches, or with `invert` at what lies between them. `behavior` says what becomes of those. */
function splitter(pattern: RegExp, behavior: string, invert = false): PreTokenizer {
  return (text) => {
    const words: string[] = [];
    let [at, lastWasMark]: [number, boolean | undefined] = [0, undefined];
    function take(end: number, isMark: boolean): void {
      if (end === at) return;
      const joins =
        (behavior === 'MergedWithPrevious' && isMark && lastWasMark === false) ||
        (behavior === 'MergedWithNext' && !isMark && lastWasMark === true) ||
        (behavior === 'Contiguous' && isMark === lastWasMark);
      if (joins) words[words.length - 1] += text.slice(at, end);
      else if (!isMark || behavior !== 'Removed') words.push(text.slice(at, end));
      [at, lastWasMark] = [end, isMark];
    }
    for (const match of text.matchAll(pattern)) {
      take(match.index, invert);
      take(match.index + match[0].length, !invert);
    }
    take(text.length, invert);
    return words;
  };
}

function inTurn(steps: readonly PreTokenizer[]): PreTokenizer {
  return (text, isFirst) => {
    let words = [text];
    for (const step of steps) {
      const parts: string[] = [];
      words.forEach((word, i) => {
        for (const part of step(word, isFirst && i === 0 && text.startsWith(word))) parts.push(part);
      });
      words = parts;
    }
    return words;
  };
}

function metaspace({ replacement = '▁', split = true, ...config }: PreTokenizerConfig): PreTokenizer {
  const scheme = config.add_prefix_space === false ? 'never' : (config.prepend_scheme ?? 'always');
  const intoWords = splitter(literal(replacement), 'MergedWithNext');
  return (given, isFirst) => {
    let text = given.replaceAll(' ', replacement);
    if (!text.startsWith(replacement) && (scheme === 'always' || (scheme === 'first' && isFirst)))
      text = replacement + text;
    return split ? intoWords(text, isFirst) : [text];
  };
}

const byteLevelWords =
  ({ add_prefix_space, use_regex }: PreTokenizerConfig): PreTokenizer =>
  (given) => {
    const text = add_prefix_space && !given.startsWith(' ') ? ` ${given}` : given;
    return use_regex === false ? [text] : gpt2Words(text);
  };

function preTokenizerOf(config: PreTokenizerConfig, patternOf: PatternOf): PreTokenizer {
  const { type, behavior = 'Isolated' } = config;
  switch (type) {
    case 'ByteLevel':
      return (text, isFirst) => byteLevelWords(config)(text, isFirst).map(spellBytes);
    case 'Metaspace':
      return metaspace(config);
    case 'Whitespace':
      return splitter(WORDS_AND_SIGNS, 'Removed', true);
    case 'WhitespaceSplit':
      return splitter(SPACE, 'Removed');
    case 'BertPreTokenizer':
      return inTurn([splitter(SPACE, 'Removed'), splitter(PUNCTUATION, 'Isolated')]);
    case 'Punctuation':
      return splitter(PUNCTUATION, behavior);
    case 'Digits':
      return splitter(DIGIT, config.individual_digits ? 'Isolated' : 'Contiguous');
    case 'CharDelimiterSplit':
      return splitter(literal(config.delimiter ?? ' '), 'Removed');
    case 'FixedLength':
      return splitter(new RegExp(`.{1,${config.length ?? 5}}`, 'gsu'), 'Isolated');
    case 'Split':
      return splitter(patternOf(config), behavior, config.invert);
    default:
      throw new Error(`its pre-tokenizer ${type} is not supported`);
  }
}

const stepsOf = (config: PreTokenizerConfig): PreTokenizerConfig[] =>
  config.type === 'Sequence' ? (config.pretokenizers ?? []).flatMap(stepsOf) : [config];

/** `spell` makes a word into what the model takes. It is a step apart, which a word that is cached does without. */
export function wordsOf(
  config: PreTokenizerConfig | null | undefined,
  patternOf: PatternOf,
): { split: PreTokenizer; spell: (word: string) => string } {
  const steps = config ? stepsOf(config) : [];
  const last = steps.at(-1)?.type === 'ByteLevel' ? steps.pop() : undefined;
  const splitters = steps.map((step) => preTokenizerOf(step, patternOf));
  return {
    split: inTurn(last ? [...splitters, byteLevelWords(last)] : splitters),
    spell: last ? spellBytes : (word) => word,
  };
}
