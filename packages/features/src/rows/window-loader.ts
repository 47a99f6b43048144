// Holds the row groups of one shuffle window, and reads those of the next on another thread.
import { DecodingThread } from '@millrace/core/internal';
import type { RecordBatch } from 'apache-arrow';

export interface Group<Content> {
  readonly rows: number;
  /** The stored rows that count, if not all do. */
  readonly kept?: Int32Array;
  read(columns?: readonly string[], thread?: DecodingThread): Promise<Content>;
}

export interface RowReader<Row, Content = RecordBatch> {
  /** All of them unless given. */
  readonly columns?: readonly string[];
  readonly view: (content: Content) => (row: number) => Row;
}

/** A split that fits in one window is read once for all epochs. */
export class WindowLoader<Row, Content> {
  private readonly views = new Map<Group<Content>, (row: number) => Row>();
  private readonly thread = new DecodingThread();
  private ahead: Promise<void> | undefined;

  constructor(private readonly reader: RowReader<Row, Content>) {}

  /** Returns access to the window's rows in their stored order. */
  async load(groups: readonly Group<Content>[]): Promise<(row: number) => Row> {
    await this.ahead;
    this.ahead = undefined;
    for (const group of this.views.keys()) if (!groups.includes(group)) this.views.delete(group);
    const views = await this.viewsOf(groups);
    const starts = new Int32Array(groups.length + 1);
    groups.forEach(({ rows }, i) => (starts[i + 1] = starts[i] + rows));
    return (row) => {
      let index = 0;
      // Without a branch, which a shuffled row would mispredict.
      for (let size = views.length, half; (half = size >> 1) > 0; size -= half)
        index += half & -Number(starts[index + half] <= row);
      return views[index](row - starts[index]);
    };
  }

  /** Only the first call after a `load` counts. A fault shows when `load` gets there. */
  readAhead(next: () => readonly Group<Content>[]): void {
    this.ahead ??= this.viewsOf(next(), this.thread).then(
      () => {},
      () => {},
    );
  }

  close(): void {
    this.thread.close();
  }

  private async read(group: Group<Content>, thread?: DecodingThread): Promise<(row: number) => Row> {
    const [view, { kept }] = [this.reader.view(await group.read(this.reader.columns, thread)), group];
    return kept ? (row) => view(kept[row]) : view;
  }

  private async viewsOf(
    groups: readonly Group<Content>[],
    thread?: DecodingThread,
  ): Promise<((row: number) => Row)[]> {
    const views = [];
    for (const group of groups) {
      const view = this.views.get(group) ?? (await this.read(group, thread));
      this.views.set(group, view);
      views.push(view);
    }
    return views;
  }
}
