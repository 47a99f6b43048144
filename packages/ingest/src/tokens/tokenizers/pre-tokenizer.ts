// How a tokenizer.json cuts text into words. The JavaScript library's own rules differ from those of the Rust library,
// which defines the format: they know only ASCII letters and digits, and pass over the `behavior` of a split.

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
export type PreTokenizer = (text: string, isFirst: boolean) => string[];

/** The parts of the library that are right. */
export interface Borrowed {
  /** A Split's pattern, translated from Oniguruma's dialect. */
  patternOf(config: PreTokenizerConfig): RegExp;
  /** GPT-2's printable character for each byte. */
  spellBytes(text: string): string;
}

const WORD = '\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\p{Join_Control}';
const WORDS_AND_SIGNS = new RegExp(`[${WORD}]+|[^${WORD}\\p{White_Space}]+`, 'gu');
const GPT2_WORDS =
  /'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+/gu;
const [SPACE, PUNCTUATION, DIGIT] = [/\p{White_Space}/gu, /[\p{P}!-/:-@[-`{-~]/gu, /\p{N}/gu];

const literal = (text: string): RegExp => new RegExp(text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&'), 'gu');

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
  return (text, isFirst) =>
    steps.reduce(
      (words, step) => words.flatMap((word, i) => step(word, isFirst && i === 0 && text.startsWith(word))),
      [text],
    );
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

export function preTokenizerOf(config: PreTokenizerConfig, borrowed: Borrowed): PreTokenizer {
  const { type, behavior = 'Isolated' } = config;
  switch (type) {
    case 'Sequence':
      return inTurn((config.pretokenizers ?? []).map((step) => preTokenizerOf(step, borrowed)));
    case 'ByteLevel':
      return (given) => {
        const text = config.add_prefix_space && !given.startsWith(' ') ? ` ${given}` : given;
        return (config.use_regex === false ? [text] : (text.match(GPT2_WORDS) ?? [])).map((word) =>
          borrowed.spellBytes(word),
        );
      };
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
      return splitter(borrowed.patternOf(config), behavior, config.invert);
    default:
      throw new Error(`its pre-tokenizer ${type} is not supported`);
  }
}
