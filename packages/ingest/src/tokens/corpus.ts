// The chosen sources as a stream of chunks, which can be read as often as a conversion needs.
import type { SourceFile } from '../conversion/sources.js';
import { unpacked } from '../inputs/content.js';
import { streamsOf } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import type { IdType } from './bin-layout.js';
import { type Ids, readBin } from './bins.js';
import type { Piece } from './pieces.js';
import type { Source } from './sources.js';
import { openText, readText, type TextOptions } from './text.js';

/** Part of a source: ids, or text to encode. */
export interface Chunk {
  readonly source: Source;
  readonly ids?: Ids;
  readonly pieces: readonly Piece[];
  readonly skipped: readonly Skipped[];
  /** How many of the inputs' bytes are behind us. */
  readonly bytes: number;
}

export class Corpus {
  /** For each type of id that had to be inferred, a file that has it. */
  readonly inferredTypes = new Map<IdType, string>();

  constructor(
    private readonly files: readonly SourceFile[],
    private readonly used: ReadonlyMap<number, Source>,
    private readonly options: TextOptions & { readonly dtype?: IdType },
  ) {}

  get sources(): Source[] {
    return [...this.used.values()];
  }

  async *chunks(isWanted: (source: Source) => boolean): AsyncGenerator<Chunk> {
    let index = 0;
    for await (const stream of streamsOf(this.sources.some(isWanted) ? this.files : [])) {
      const source = this.used.get(index++);
      if (!source || !isWanted(source)) continue;
      const { name, format } = source;
      const chunk = (content: Partial<Chunk>): Chunk => ({
        source,
        pieces: [],
        skipped: [],
        bytes: stream.reached(),
        ...content,
      });
      if (format === 'bin') {
        for await (const ids of readBin(name, unpacked(name, stream.bytes), {
          type: source.idType ?? this.options.dtype,
          onLayout: ({ type, isInferred }) => void (isInferred && this.inferredTypes.set(type, name)),
        }))
          yield chunk({ ids });
        continue;
      }
      let isEmpty = true;
      for await (const parts of readText(await openText(stream, format), this.options)) {
        if (parts.length === 0) continue;
        isEmpty = false;
        yield chunk({
          pieces: parts.filter((part) => 'text' in part),
          skipped: parts.filter((part) => 'reason' in part),
        });
      }
      if (isEmpty) yield chunk({ skipped: [{ source: name, reason: 'empty', detail: 'it holds no text' }] });
    }
  }
}
