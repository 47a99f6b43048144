// A shard set of a kind from outside, in memory.
import { defineKind } from '@millrace/core';
import { sketchOf } from '@millrace/core/internal';

export const events = defineKind({
  name: 'events',
  columns: { id: 'int32', clicks: 'float32[]', label: 'text' },
  content: ['id', 'clicks'],
});

/** Each split is given as the ids in each of its row groups. */
export function eventShards(splits, label = 'a') {
  const rowOf = (id) => ({ id, clicks: Array(id % 3).fill(id), label });
  function split(name) {
    const [groups, ids] = [splits[name], splits[name].flat()];
    const rowGroups = groups.map((own) => ({
      rows: own.length,
      read: async () => events.toArrow(own.map(rowOf)),
    }));
    const [rows, checksums] = [ids.length, groups.map(String)];
    return { rows, samples: rows, rowGroups, checksums, sketch: sketchOf(ids) };
  }
  const { name: kind, columns, content } = events;
  return { folder: 'events', manifest: { kind, about: { columns, content } }, split };
}
