// Builds an ONNX graph of float32 values node by node, and encodes it. Values are referred to by name.
import { asBuffer } from '@millrace/core/internal';
import type { NamedArray } from '../weights.js';
import { include, type Inclusion } from './onnx-inclusion.js';

/** A size, or the name of an axis that may have any size. */
export type OnnxDimension = number | string;

export interface OnnxValue {
  readonly name: string;
  readonly shape: readonly OnnxDimension[];
  /** It is int64. */
  readonly isIndex?: boolean;
}

/** A bare number is an integer, and a list is of integers. */
export type OnnxAttributes = Readonly<
  Record<
    string,
    | number
    | readonly number[]
    | string
    | { readonly float: number }
    | { readonly floats: readonly number[] }
    | { readonly strings: readonly string[] }
  >
>;

export interface OnnxModelOptions {
  readonly name: string;
  readonly inputs: readonly OnnxValue[];
  /** `from` is the value that becomes the output. */
  readonly outputs: readonly (OnnxValue & { readonly from: string })[];
  readonly metadata?: Readonly<Record<string, string>>;
}

/** What FaceFusion's models use. Its IR version is the one that came with that operator set. */
const [OPSET, IR_VERSION] = [15n, 8n];

/** The operators of classical models, such as trees, whose names start with this. */
const ML = { domain: 'ai.onnx.ml', version: 2n };

interface Node {
  readonly opType: string;
  readonly input: readonly string[];
  readonly output: string;
  readonly attributes: OnnxAttributes;
}

export class OnnxGraph {
  private readonly nodes: Node[] = [];
  private readonly constants = new Map<
    string,
    { shape: readonly number[]; values: Float32Array | BigInt64Array }
  >();

  private included?: Inclusion & { readonly result: string };

  weight(name: string, array: NamedArray): string {
    this.constants.set(name, array);
    return name;
  }

  scalar(value: number): string {
    return this.weight(`constant_${this.constants.size}`, { shape: [], values: Float32Array.of(value) });
  }

  /** A list of int64, such as Reshape's shape or ReduceSum's axes. */
  integers(values: readonly number[]): string {
    const name = `constant_${this.constants.size}`;
    this.constants.set(name, { shape: [values.length], values: BigInt64Array.from(values, BigInt) });
    return name;
  }

  /** Adds an operator of set 15, and returns the name of its one output. */
  node(opType: string, input: readonly string[], attributes: OnnxAttributes = {}): string {
    const output = `${opType}_${this.nodes.length}`;
    this.nodes.push({ opType, input, output, attributes });
    return output;
  }

  /** Applies a whole other model, once in a graph. The graph then has that model's operator set in place of 15. */
  include(input: string, inclusion: Inclusion): string {
    this.included = { ...inclusion, result: this.node('Included', [input]) };
    return this.included.result;
  }

  /** PyTorch's `Linear`, whose weight is [outputs, inputs]. */
  linear(input: string, weight: string, bias?: string): string {
    return this.node('Gemm', bias === undefined ? [input, weight] : [input, weight, bias], { transB: 1 });
  }

  async encode({ name, inputs, outputs, metadata = {} }: OnnxModelOptions): Promise<Uint8Array> {
    const [{ create, toBinary }, onnx] = await Promise.all([
      import('@bufbuild/protobuf'),
      import('onnx-buf'),
    ]);
    const { AttributeProto_AttributeType: Attribute, TensorProto_DataType: Element } = onnx;

    const attributeOf = ([name, value]: [string, OnnxAttributes[string]]): object => {
      if (typeof value === 'number') return { name, type: Attribute.INT, i: BigInt(value) };
      if (typeof value === 'string') return { name, type: Attribute.STRING, s: Buffer.from(value) };
      if ('float' in value) return { name, type: Attribute.FLOAT, f: value.float };
      if ('floats' in value) return { name, type: Attribute.FLOATS, floats: value.floats };
      if ('strings' in value)
        return { name, type: Attribute.STRINGS, strings: value.strings.map((text) => Buffer.from(text)) };
      return { name, type: Attribute.INTS, ints: value.map(BigInt) };
    };
    const describe = ({ name, shape, isIndex }: OnnxValue): object => {
      const dim = shape.map((size) => ({
        value:
          typeof size === 'number'
            ? { case: 'dimValue', value: BigInt(size) }
            : { case: 'dimParam', value: size },
      }));
      return {
        name,
        type: {
          value: {
            case: 'tensorType',
            value: { elemType: isIndex ? Element.INT64 : Element.FLOAT, shape: { dim } },
          },
        },
      };
    };
    const namings = outputs.map(({ name, from }) => ({
      opType: 'Identity',
      input: [from],
      output: name,
      attributes: {},
    }));

    const model = create(onnx.ModelProtoSchema, {
      irVersion: IR_VERSION,
      opsetImport: [
        { domain: '', version: OPSET },
        ...(this.nodes.some(({ opType }) => opType.startsWith(ML.domain)) ? [ML] : []),
      ],
      producerName: 'millrace',
      metadataProps: Object.entries(metadata).map(([key, value]) => ({ key, value })),
      graph: {
        name,
        input: inputs.map(describe),
        output: outputs.map(describe),
        node: [...this.nodes, ...namings].map(({ opType, input, output, attributes }) => ({
          name: output,
          ...(opType.startsWith(ML.domain)
            ? { domain: ML.domain, opType: opType.slice(ML.domain.length + 1) }
            : { opType }),
          input: [...input],
          output: [output],
          attribute: Object.entries(attributes).map(attributeOf),
        })),
        initializer: [...this.constants].map(([name, { shape, values }]) => ({
          name,
          dims: shape.map(BigInt),
          dataType: values instanceof Float32Array ? Element.FLOAT : Element.INT64,
          rawData: asBuffer(values) as Uint8Array<ArrayBuffer>,
        })),
      },
    });
    const place = model.graph?.node.find((node) => node.name === this.included?.result);
    if (place && this.included) await include(model, place, this.included);
    return toBinary(onnx.ModelProtoSchema, model);
  }
}
