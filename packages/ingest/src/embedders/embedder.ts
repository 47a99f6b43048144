// A frozen image embedder on onnxruntime. Its layout, size and element type are read from the model.
import { availableParallelism } from 'node:os';
import { UserError } from '@millrace/core';
import { messageOf } from '@millrace/core/internal';
import { util } from 'apache-arrow';
import type { InferenceSession, Tensor } from 'onnxruntime-node';
import { greyAt } from '../pairs/jitter.js';
import { featureAxisOf, pooled } from './pooling.js';
import { type EmbedderOptions, flagOf, type Role, type Scaling, scalingOf } from './preprocessing.js';
import { fromHalves, type NumberArray, requireWidth, toFloats } from '../pairs/vectors.js';

type Runtime = typeof import('onnxruntime-node');

/** ArcFace's, which facefusion-labs uses for every embedder, and that of most networks trained on ImageNet. */
const DEFAULT_SIZES = { source: 112, target: 112, backbone: 224 };
/** onnxruntime's own log would repeat each error. */
const ONLY_FATAL = 4;

const ENCODINGS: Partial<Record<Tensor.Type, (values: Float32Array) => Tensor.DataType>> = {
  float32: (values) => values,
  float64: (values) => new Float64Array(values),
  float16: (values) => Uint16Array.from(values, (value) => util.float64ToUint16(value)),
  uint8: (values) => new Uint8Array(new Uint8ClampedArray(values).buffer),
};

export interface ImageInput extends Scaling {
  readonly type: 'float32' | 'float64' | 'float16' | 'uint8';
  /** How many images go in at once. */
  readonly batch: number;
  readonly channels: number;
  readonly channelsFirst: boolean;
  readonly height: number;
  readonly width: number;
  /** Whether the model states its height and width. */
  readonly hasOwnSize: boolean;
}

export interface OutputLayout {
  readonly dims: readonly number[];
  /** Of an output that is averaged over its other axes. */
  readonly featureAxis?: number;
  /** Of each vector. */
  readonly length: number;
}

async function loadRuntime(): Promise<Runtime> {
  try {
    return await import('onnxruntime-node');
  } catch (error) {
    throw new UserError(
      `Embedding images needs onnxruntime-node, which did not load (${messageOf(error).split('\n')[0]}). ` +
        'Install Millrace again with "npm install --ignore-scripts", which skips a download that it does not need. ' +
        'For pairs, you can also compute the vectors elsewhere and convert their .npy files.',
    );
  }
}

function inputOf({ inputMetadata }: InferenceSession, options: EmbedderOptions, role: Role): ImageInput {
  const misfit = (cause: string): UserError =>
    new UserError(`${options.model} does not fit as an embedder: ${cause}.`);
  const [input] = inputMetadata;
  if (inputMetadata.length !== 1 || !input.isTensor) {
    const names = inputMetadata.map(({ name }) => name).join(', ') || 'none';
    throw misfit(
      `it must have one input, an image, and its inputs are ${names}. Export the image tower alone`,
    );
  }
  const described = `its input "${input.name}" is ${input.type} [${input.shape.join(', ')}]`;
  const sizes = input.shape.map((size) => (typeof size === 'number' && size > 0 ? size : undefined));
  const axis =
    [1, 3].find((at) => sizes[at] === 3) ?? [1, 3].find((at) => sizes[at] === 1 || (at === 1 && !sizes[at]));
  if (sizes.length !== 4 || axis === undefined)
    throw misfit(
      `${described}, and must be [batch, channels, height, width] or [batch, height, width, channels], with 3 channels or 1`,
    );
  if (!ENCODINGS[input.type])
    throw misfit(`${described}, and must be one of ${Object.keys(ENCODINGS).join(', ')}`);

  const [ownHeight, ownWidth] = sizes.slice(axis === 1 ? 2 : 1);
  const [
    width = ownWidth ?? DEFAULT_SIZES[role],
    height = options.size?.[0] ?? ownHeight ?? DEFAULT_SIZES[role],
  ] = options.size ?? [];
  if (width !== (ownWidth ?? width) || height !== (ownHeight ?? height))
    throw misfit(
      `${described}, so it cannot take images ${width} wide and ${height} high. Leave out ${flagOf(role, 'size')}`,
    );
  const [channels, scaling] = [sizes[axis] ?? 3, scalingOf(options, role, input.type === 'uint8')];
  const { top, mean, std } = scaling;
  if (Math.max(mean.length, std.length) > channels)
    throw misfit(`${described}, with one channel, but the scaling has three. Give one mean and one std`);
  if (input.type === 'uint8' && (top !== 255 || mean.some(Boolean) || std.some((value) => value !== 1)))
    throw misfit(`${described}, which cannot hold scaled pixels. Leave out its scaling, mean and std`);
  return {
    ...scaling,
    type: input.type as ImageInput['type'],
    batch: sizes[0] ?? 1,
    channels,
    channelsFirst: axis === 1,
    height,
    width,
    hasOwnSize: ownHeight !== undefined && ownWidth !== undefined,
  };
}

function writeImage(rgb: ArrayLike<number>, input: ImageInput, values: Float32Array): void {
  const { channels, channelsFirst, order, top, mean, std } = input;
  const pixels = rgb.length / 3;
  for (let channel = 0; channel < channels; channel++) {
    const [shift, divisor] = [mean.at(channel) ?? mean[0], std.at(channel) ?? std[0]];
    const from = order === 'bgr' ? 2 - channel : channel;
    const [start, step] = channelsFirst ? [channel * pixels, 1] : [channel, channels];
    for (let pixel = 0; pixel < pixels; pixel++) {
      const value = channels === 1 ? greyAt(rgb, 3 * pixel) : rgb[3 * pixel + from];
      values[start + pixel * step] = ((value * top) / 255 - shift) / divisor;
    }
  }
}

export class Embedder {
  /** Known from the first run, which `open` makes. */
  layout: OutputLayout = { dims: [], length: 0 };

  private constructor(
    readonly path: string,
    readonly input: ImageInput,
    private readonly output: string,
    private readonly role: Role,
    private readonly session: InferenceSession,
    private readonly runtime: Runtime,
  ) {}

  /** Tries the model on a grey image, so that a misfit shows before any work is done. The caller releases it.
   * With `bytes`, the model's path only names it. */
  static async open(
    options: EmbedderOptions,
    role: Role,
    threads = availableParallelism(),
    bytes?: Uint8Array,
  ): Promise<Embedder> {
    const runtime = await loadRuntime();
    const { model } = options;
    const settings: InferenceSession.SessionOptions = {
      intraOpNumThreads: threads,
      logSeverityLevel: ONLY_FATAL,
      // Two embedders and the decoder take turns on the same cores.
      extra: { session: { intra_op: { allow_spinning: '0' } } },
    };
    const { InferenceSession: Session } = runtime;
    const session = await (bytes ? Session.create(bytes, settings) : Session.create(model, settings)).catch(
      (error: unknown) => {
        throw new UserError(`${model} cannot be loaded as an ONNX model: ${messageOf(error).split('\n')[0]}`);
      },
    );
    try {
      const { outputNames } = session;
      const output = options.output ?? outputNames[0];
      if (!outputNames.includes(output))
        throw new UserError(`${model} has no output "${output}". Its outputs are ${outputNames.join(', ')}.`);
      const embedder = new Embedder(model, inputOf(session, options, role), output, role, session, runtime);
      const { height, width } = embedder.input;
      await embedder.embed([new Uint8Array(3 * height * width).fill(128)]);
      return embedder;
    } catch (error) {
      await session.release();
      throw error;
    }
  }

  /** A vector for each image of [height, width, RGB], from 0 to 255. */
  async embed(images: readonly ArrayLike<number>[], scaling?: Scaling): Promise<Float32Array[]> {
    const input = { ...this.input, ...scaling };
    const { batch, channels, height, width } = input;
    const size = channels * height * width;
    const vectors: Float32Array[] = [];
    for (let first = 0; first < images.length; first += batch) {
      const some = images.slice(first, first + batch);
      const values = new Float32Array(batch * size);
      some.forEach((image, i) => writeImage(image, input, values.subarray(i * size)));
      const result = await this.run(values, batch);
      const length = result.length / batch;
      vectors.push(...some.map((_, i) => result.slice(i * length, (i + 1) * length)));
    }
    return vectors;
  }

  /** The one batch size that works, if any other does not. A graph may leave it open and yet reshape to a batch of 1. */
  async onlyBatch(): Promise<number | undefined> {
    const { batch, channels, height, width } = this.input;
    if (batch > 1) return batch;
    const { layout } = this;
    const two = await this.run(new Float32Array(2 * channels * height * width), 2).catch(() => undefined);
    this.layout = layout;
    return two?.length === 2 * layout.length ? undefined : 1;
  }

  release(): Promise<void> {
    return this.session.release();
  }

  private async run(values: Float32Array, batch: number): Promise<Float32Array> {
    const { path, session, role } = this;
    const { type, channels, channelsFirst, height, width } = this.input;
    const shape = channelsFirst ? [batch, channels, height, width] : [batch, height, width, channels];
    const tensor = new this.runtime.Tensor(type, ENCODINGS[type]?.(values) ?? values, shape);
    const results = await session
      .run({ [session.inputNames[0]]: tensor }, [this.output], { logSeverityLevel: ONLY_FATAL })
      .catch((error: unknown) => {
        throw new UserError(
          `${path} fails on an input of [${shape.join(', ')}]. Give the size that it was made for with ${flagOf(role, 'size')}. ` +
            `onnxruntime says: ${messageOf(error).split('\n')[0]}`,
        );
      });
    const { data, dims, type: outputType } = results[this.output];
    const long = dims.slice(dims[0] === batch ? 1 : 0).filter((length) => length !== 1);
    const isMap = role === 'backbone' && long.length > 1 && dims[0] === batch;
    const featureAxis = isMap ? featureAxisOf(dims, channelsFirst) : undefined;
    if (
      !outputType.startsWith('float') ||
      (long.length > 1 && !featureAxis) ||
      (batch > 1 && dims[0] !== batch)
    ) {
      throw new UserError(
        `${path} does not fit as an embedder: its output "${this.output}" is ${outputType} [${dims.join(', ')}], ` +
          `not one vector for each image. Choose another with --${role}-output: ${session.outputNames.join(', ')}.`,
      );
    }
    this.layout = { dims, featureAxis, length: featureAxis ? dims[featureAxis] : data.length / batch };
    requireWidth(`The output of ${path}`, this.layout.length);
    const floats = data instanceof Uint16Array ? fromHalves(data) : toFloats(data as NumberArray);
    return featureAxis ? pooled(floats, dims, featureAxis) : floats;
  }
}
