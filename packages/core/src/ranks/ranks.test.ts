import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UserError } from '../errors.js';
import { sliceDense, sliceEdges, sliceLabelled, slicePacked, sliceTokens } from '../slices.js';
import { sum } from '../sum.js';
import { launchOf } from './launcher.js';
import { decode, encode, packError, unpackError } from './messages.js';
import { placeAmong } from './seats.js';

test.each([
  [{}, undefined],
  [{ OMPI_COMM_WORLD_SIZE: '3' }, 3],
  [{ PMI_SIZE: '2' }, 2],
  [{ SLURM_STEP_NUM_TASKS: '8', SLURM_NTASKS: '16' }, 8],
  [{ SLURM_NTASKS: '16' }, undefined],
  [{ OMPI_COMM_WORLD_SIZE: '1', SLURM_STEP_NUM_TASKS: '2' }, undefined],
  [{ OMPI_COMM_WORLD_SIZE: '3', MILLRACE_MPI: 'off' }, undefined],
])('%j means a world of %s', (env, size) => {
  expect(launchOf(env)?.size).toBe(size);
});

test('ranks divide the cores that they have in common, and count GPUs by host', () => {
  const seats = [
    ...Array.from({ length: 3 }, () => ({ host: 'unbound', allowed: '0-7', cores: 8 })),
    ...['0-3', '4-7', '0-3'].map((allowed) => ({ host: 'by socket', allowed, cores: 4 })),
    ...Array.from({ length: 2 }, () => ({ host: 'crowded', allowed: '0', cores: 1 })),
  ];
  const places = seats.map((_, rank) => placeAmong(seats, rank));
  expect(places.map(({ cores }) => cores)).toEqual([2, 3, 3, 2, 4, 2, 1, 1]);
  expect(places.map(({ localRank }) => localRank)).toEqual([0, 1, 2, 0, 1, 2, 0, 1]);
});

test('arrays arrive in memory of their own, and errors with their kind and fields', () => {
  const [floats] = decode(encode([Float32Array.of(1, 2), new Uint8Array(1000)]));
  expect([floats, floats.buffer.byteLength]).toEqual([Float32Array.of(1, 2), 8]);
  const sent = (error) => unpackError(decode(encode(packError(error))), 'rank 1');
  const refusal = sent(new UserError('No.'));
  expect([refusal instanceof UserError, refusal.message]).toEqual([true, 'rank 1: No.']);
  const full = Object.assign(new Error('Full.'), { code: 'ENOSPC', path: 'a' });
  expect(sent(full)).toMatchObject({ code: 'ENOSPC', path: 'rank 1: a' });
});

test("the ranks' slices make up the batch", () => {
  const lengths = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 12 });
  const property = fc.property(lengths, fc.integer({ min: 1, max: 7 }), (steps, size) => {
    const [rows, total] = [steps.length, sum(steps)];
    const ints = (length) => Int32Array.from({ length }, (_, i) => i);
    const floats = (length) => Float32Array.from(ints(length));
    const offsets = ints(rows + 1).map((i) => sum(steps.slice(0, i)));
    const labels = Int32Array.from(steps, (length) => (length > 3 ? length : -100));
    const dense = { values: floats(6 * rows), shape: [rows, 2, 3] };
    const edges = { relations: ints(2 * rows), rows: ints(2 * rows), columns: ints(2 * rows) };

    function slicesOf(slice, batch, rowsIn) {
      const slices = Array.from({ length: size }, (_, rank) => slice(batch, { rank, size }));
      for (const [name, whole] of Object.entries(batch))
        if (ArrayBuffer.isView(whole) && name !== 'offsets')
          expect(slices.flatMap((part) => [...part[name]])).toEqual([...whole]);
      expect(sum(slices.map(({ samples }) => samples))).toBe(batch.samples);
      expect(slices.map(({ firstRow }) => firstRow)).toEqual(
        slices.map((_, i) => sum(slices.slice(0, i).map(rowsIn))),
      );
      return slices;
    }
    const tokens = { windows: rows, inputs: ints(3 * rows), targets: ints(3 * rows), samples: 3 * rows };
    slicesOf(sliceTokens, tokens, ({ windows }) => windows);
    const targets = ints(3 * rows).map((i) => (i % 3 === 0 ? i : -100));
    const masked = { ...tokens, targets, positions: ints(3 * rows), samples: rows };
    slicesOf(sliceTokens, masked, ({ windows }) => windows);
    slicesOf(sliceDense, { ...dense, targets: floats(2 * rows), samples: rows }, ({ shape }) => shape[0]);
    const samples = steps.filter((length) => length > 3).length;
    slicesOf(sliceLabelled, { ...dense, labels, samples }, ({ shape }) => shape[0]);
    for (const part of slicesOf(sliceEdges, { ...edges, samples: 2 * rows }, (part) => part.samples))
      expect(part.samples % 2).toBe(0);
    const packed = { values: floats(2 * total), width: 2, offsets, labels: ints(total), samples: total };
    const games = slicesOf(slicePacked, packed, (part) => part.samples);
    expect(
      games.flatMap((part) => [...part.offsets.slice(1).map((end, i) => end - part.offsets[i])]),
    ).toEqual(steps);
    for (const part of games)
      expect(Math.abs(part.samples - total / size)).toBeLessThanOrEqual(Math.max(...steps) + 1);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});
