// The decoders of link prediction, for a slice of the pairs at a time, so that no batch is too large for a buffer or
// for a driver's patience. A pair's score is left · M · right, where both sides carry the relation's diagonal if there
// is a matrix, and only the left if there is none. D is the width.
import { type Decoding, type LinkInputs, LinkScores } from '../../../ops/link-scores.js';
import { withScratch } from '../../backend.js';
import type { Buffers } from '../../kernel.js';
import { type GpuBackend, kernel } from '../backend.js';
import type { Shader } from '../shader.js';
import { sumByKey } from './sums.js';

const [MOST_SLICE_PAIRS, MOST_SLICE_VALUES, MOST_SLICE_PRODUCTS] = [2 ** 18, 2 ** 22, 2 ** 29];

interface Slice extends Pick<Decoding, 'relations' | 'rows' | 'columns'> {
  readonly first: number;
  /** For shaders that call `u`, `v`, `w`, `left` and `right` with a pair of the slice and a column. */
  readonly sides: Required<Pick<Shader, 'read' | 'ints' | 'declarations'>>;
}

function eachSlice(
  backend: GpuBackend,
  { rowStates, columnStates, diagonals, matrices }: Buffers<LinkInputs>,
  job: Decoding,
  work: (slice: Slice) => void,
): void {
  const D = rowStates.shape[1];
  const most = Math.ceil(Math.min(MOST_SLICE_PAIRS, MOST_SLICE_VALUES / D, MOST_SLICE_PRODUCTS / D ** 2));
  const declarations = `
    fn u(e: i32, i: i32) -> f32 { return rowStates[pairs[p.E + e] * p.D + i]; }
    fn v(e: i32, i: i32) -> f32 { return columnStates[pairs[2 * p.E + e] * p.D + i]; }
    fn w(e: i32, i: i32) -> f32 { return ${diagonals ? 'diagonals[pairs[e] * p.D + i]' : '1'}; }
    fn left(e: i32, i: i32) -> f32 { return u(e, i) * w(e, i); }
    fn right(e: i32, i: i32) -> f32 { return v(e, i)${matrices ? ' * w(e, i)' : ''}; }`;
  for (let first = 0; first < job.rows.length; first += most) {
    if (first > 0) backend.submit();
    const lists = [job.relations, job.rows, job.columns].map((all) => all.subarray(first, first + most));
    const [[relations, rows, columns], E] = [lists, lists[0].length];
    const pairs = new Int32Array(3 * E);
    lists.forEach((list, i) => pairs.set(list, i * E));
    const read = { pairs, rowStates, columnStates, diagonals };
    work({ first, relations, rows, columns, sides: { read, ints: { first, E, D }, declarations } });
  }
}

/** `leftTurned` is left · M, and `rightTurned` M · right. */
function turning({ matrices }: Buffers<LinkInputs>, { symmetric }: Decoding): string {
  const entry = (i: string, j: string): string =>
    `matrices[(${matrices?.shape[0] === 1 ? '0' : 'pairs[e]'} * p.D + ${i}) * p.D + ${j}]`;
  const used = (i: string, j: string): string =>
    symmetric ? `(${entry(i, j)} + ${entry(j, i)}) / 2` : entry(i, j);
  const turned = (side: string, factor: string): string => `
    fn ${side}Turned(e: i32, j: i32) -> f32 {
      ${matrices ? `var sum = 0.0; for (var i = 0; i < p.D; i++) { sum += ${side}(e, i) * (${factor}); } return sum;` : `return ${side}(e, j);`}
    }`;
  return turned('left', used('i', 'j')) + turned('right', used('j', 'i'));
}

/** `index` runs over a slice's [E, D]. */
const OWN_COLUMN = 'let e = index / p.D; let j = index % p.D;';

export const linkScoreKernels = [
  kernel(LinkScores, {
    accepts: (_, __, { rows }) => rows.length > 0,

    forward(backend, inputs, job) {
      const [{ matrices, output }, [, D]] = [inputs, inputs.rowStates.shape];
      eachSlice(backend, inputs, job, ({ first, rows: { length: E }, sides }) =>
        withScratch(backend, [[E, D]], (terms) => {
          backend.forEach(E * D, {
            read: { ...sides.read, matrices },
            write: { terms },
            ints: sides.ints,
            declarations: sides.declarations + turning(inputs, job),
            body: `${OWN_COLUMN} terms[index] = leftTurned(e, j) * right(e, j);`,
          });
          backend.forEach(E, {
            read: { terms },
            write: { output },
            ints: { first, D },
            body: `
              var sum = 0.0;
              for (var j = 0; j < p.D; j++) { sum += terms[index * p.D + j]; }
              output[p.first + index] = sum;`,
          });
        }),
      );
    },

    backward(backend, inputs, job, { outputGradient, gradients }) {
      const [{ matrices }, [, D]] = [inputs, inputs.rowStates.shape];
      eachSlice(backend, inputs, job, ({ first, relations, rows, columns, sides }) => {
        const accumulate = first > 0;
        // Each pair's share of the gradients of its row's state, its column's state and its diagonal.
        withScratch(backend, [[rows.length, D, 3]], (shares) => {
          backend.forEach(rows.length * D, {
            read: { ...sides.read, matrices, outputGradient },
            write: { shares },
            ints: sides.ints,
            declarations: sides.declarations + turning(inputs, job),
            body: `${OWN_COLUMN}
              let forLeft = outputGradient[p.first + e] * rightTurned(e, j);
              let forRight = outputGradient[p.first + e] * leftTurned(e, j);
              shares[3 * index] = forLeft * w(e, j);
              shares[3 * index + 1] = forRight${matrices ? ' * w(e, j)' : ''};
              shares[3 * index + 2] = forLeft * u(e, j)${matrices ? ' + forRight * v(e, j)' : ''};`,
          });
          const totals = [gradients.rowStates, gradients.columnStates, gradients.diagonals];
          for (const [part, keys] of [rows, columns, relations].entries()) {
            const [total, term] = [totals[part], 'shares[3 * (item * p.width + j) + p.part]'];
            if (total) sumByKey(backend, { keys, total, accumulate, term, read: { shares }, ints: { part } });
          }
        });
        if (!gradients.matrices) return;
        const [ahead, mirrored] = [
          'left(item, j / p.D) * right(item, j % p.D)',
          'left(item, j % p.D) * right(item, j / p.D)',
        ];
        sumByKey(backend, {
          ...sides,
          read: { ...sides.read, outputGradient },
          keys: gradients.matrices.shape[0] === 1 ? new Int32Array(rows.length) : relations,
          total: gradients.matrices,
          accumulate,
          term: `outputGradient[p.first + item] * (${job.symmetric ? `(${ahead} + ${mirrored}) / 2` : ahead})`,
        });
      });
    },
  }),
];
