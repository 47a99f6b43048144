// A workgroup takes a row. The gradients of a gain and a bias are each row's terms, summed afterwards.
import { NormGelu } from '../../../ops/layer-norm.js';
import { RmsNorm } from '../../../ops/rms-norm.js';
import { withScratch } from '../../backend.js';
import { kernel } from '../backend.js';
import { KEPT, OVER_LANES } from '../shader.js';
import { sumRows } from './sums.js';

/** `j` is the column, and `at` its place in the tensor. */
const eachColumn = (statements: string): string =>
  `for (var j = lane; j < p.width; j += THREADS) { let at = group * p.width + j; ${statements} }`;

const meanOverRow = (name: string, term: string): string =>
  `var ${name}Part = 0.0; ${eachColumn(`${name}Part += ${term};`)} let ${name} = sumOverLanes(lane, ${name}Part) / f32(p.width);`;

const INVERSE_RMS = `${meanOverRow('square', 'x[at] * x[at]')} let inverse = inverseSqrt(square + p.epsilon);`;

/** The normal distribution's share below z, by Abramowitz and Stegun's 7.1.26 for erf. Its error is below 1e-7. */
const NORMAL_SHARE = `
  fn normalShare(z: f32) -> f32 {
    let t = 1 / (1 + 0.3275911 * abs(z) * ${Math.SQRT1_2});
    let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    let tail = 0.5 * series * exp(-0.5 * z * z);
    return select(tail, 1 - tail, z > 0);
  }`;
const FOR_GELU = OVER_LANES + KEPT + NORMAL_SHARE;

export const normKernels = [
  kernel(RmsNorm, {
    forward(backend, { input: x, gain, output: y }, { epsilon }) {
      const [rows, width] = x.shape;
      const body = INVERSE_RMS + eachColumn('y[at] = x[at] * inverse * gain[j];');
      backend.forGroups(rows, {
        read: { x, gain },
        write: { y },
        ints: { width },
        floats: { epsilon },
        declarations: OVER_LANES,
        body,
      });
    },

    backward(backend, { input: x, gain }, { epsilon }, { outputGradient: dy, gradients }) {
      const [rows, width] = x.shape;
      withScratch(backend, [x.shape], (terms) => {
        const body = `${INVERSE_RMS}
        ${meanOverRow('along', 'dy[at] * gain[j] * x[at]')}
        ${eachColumn('dx[at] = inverse * (dy[at] * gain[j] - x[at] * along * inverse * inverse); terms[at] = dy[at] * inverse * x[at];')}`;
        backend.forGroups(rows, {
          read: { x, gain, dy },
          write: { dx: gradients.input, terms },
          ints: { width },
          floats: { epsilon },
          declarations: OVER_LANES,
          body,
        });
        sumRows(backend, terms, gradients.gain);
      });
    },
  }),

  kernel(NormGelu, {
    forward(backend, { input: x, gain, bias, moments, output: y }, { epsilon, rate, seed }) {
      const [rows, width] = x.shape;
      backend.forGroups(rows, {
        read: { x, gain, bias },
        write: { y, moments },
        ints: { width, seed },
        floats: { epsilon, rate },
        declarations: FOR_GELU,
        body: `
        ${meanOverRow('mean', 'x[at]')}
        ${meanOverRow('variance', '(x[at] - mean) * (x[at] - mean)')}
        let inverse = inverseSqrt(variance + p.epsilon);
        if (lane < 2) { moments[2 * group + lane] = select(mean, inverse, lane == 1); }
        ${eachColumn('let z = (x[at] - mean) * inverse * gain[j] + bias[j]; y[at] = z * normalShare(z) * kept(at);')}`,
      });
    },

    backward(backend, { input: x, gain, bias, moments }, { rate, seed }, { outputGradient: dy, gradients }) {
      const [rows, width] = x.shape;
      withScratch(backend, [x.shape, x.shape], (forGain, forBias) => {
        backend.forGroups(rows, {
          read: { dy, moments, x, gain, bias },
          write: { dx: gradients.input, forGain, forBias },
          ints: { width, seed },
          floats: { rate },
          declarations: FOR_GELU,
          body: `
          let mean = moments[2 * group];
          let inverse = moments[2 * group + 1];
          ${eachColumn(`
            let unit = (x[at] - mean) * inverse;
            let z = unit * gain[j] + bias[j];
            forBias[at] = dy[at] * kept(at) * (normalShare(z) + z * exp(-0.5 * z * z) * ${1 / Math.sqrt(2 * Math.PI)});
            forGain[at] = forBias[at] * unit;`)}
          ${meanOverRow('shift', 'forBias[at] * gain[j]')}
          ${meanOverRow('along', 'forGain[at] * gain[j]')}
          ${eachColumn('dx[at] = inverse * (forBias[at] * gain[j] - shift - (x[at] - mean) * inverse * along);')}`,
        });
        sumRows(backend, forGain, gradients.gain);
        sumRows(backend, forBias, gradients.bias);
      });
    },
  }),
];
