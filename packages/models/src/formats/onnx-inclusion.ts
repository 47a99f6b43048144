// Someone else's ONNX model as a part of one of our graphs. Its nodes stay as they are, with names of their own.
import type { GraphProto, ModelProto, NodeProto } from 'onnx-buf';

export interface Inclusion {
  /** A whole model with one input. */
  readonly model: Uint8Array;
  /** Its value that is wanted. */
  readonly output: string;
  /** It goes before each of its names. */
  readonly prefix: string;
  /** The model takes a batch of one, so a loop gives it each row in turn. */
  readonly eachRow: boolean;
}

/** A function's body has a scope of its own, and needs no new names. */
function rename(graph: GraphProto, prefix: string): void {
  // An empty name stands for an input or output that is left out.
  const renamed = (name: string): string => name && prefix + name;
  const sparse = graph.sparseInitializer.flatMap(({ values }) => values ?? []);
  for (const value of [
    ...graph.input,
    ...graph.output,
    ...graph.valueInfo,
    ...graph.initializer,
    ...sparse,
    ...graph.node,
  ])
    value.name = renamed(value.name);
  for (const node of graph.node) {
    [node.input, node.output] = [node.input.map(renamed), node.output.map(renamed)];
    for (const { g, graphs } of node.attribute) for (const inner of g ? [g] : graphs) rename(inner, prefix);
  }
}

/** Puts the model in the place of `host`'s node, which has one input and one float32 output. `host` takes on its operator sets. */
export async function include(
  host: ModelProto,
  place: NodeProto,
  { model, output, prefix, eachRow }: Inclusion,
): Promise<void> {
  const [{ create, fromBinary }, onnx] = await Promise.all([
    import('@bufbuild/protobuf'),
    import('onnx-buf'),
  ]);
  const { AttributeProto_AttributeType: Attribute, TensorProto_DataType: Element } = onnx;
  const guest = fromBinary(onnx.ModelProtoSchema, model);
  const [outer, inner] = [host.graph, guest.graph] as GraphProto[];
  rename(inner, prefix);
  // Older files list their weights among the inputs.
  const weights = new Set(inner.initializer.map(({ name }) => name));
  const [input] = inner.input.filter(({ name }) => !weights.has(name));
  const own = (name: string): string => `${place.name}_${name}`;
  const node = (opType: string, inputs: string[], result: string, attribute: object[] = []): NodeProto =>
    create(onnx.NodeProtoSchema, {
      name: own(`to_${result}`),
      opType,
      input: inputs,
      output: [result],
      attribute,
    });
  const cast = (from: string, to: string, type: number): NodeProto =>
    node('Cast', [from], to, [{ name: 'to', type: Attribute.INT, i: BigInt(type) }]);
  const type = input.type?.value.case === 'tensorType' ? input.type.value.value.elemType : Element.FLOAT;
  const takesBytes = Element[type] === 'UINT8';
  function applied(from: string, to: string): NodeProto[] {
    // Cast would round down.
    const rounding = takesBytes ? [node('Add', [from, own('half')], own('rounded'))] : [];
    return [
      ...rounding,
      cast(rounding.length > 0 ? own('rounded') : from, input.name, type),
      ...inner.node,
      cast(prefix + output, to, Element.FLOAT),
    ];
  }
  function looped(from: string, to: string): NodeProto[] {
    const typed = (name: string, elemType: number, shape?: object): object => ({
      name: own(name),
      type: { value: { case: 'tensorType', value: { elemType, shape } } },
    });
    const body = {
      name: own('body'),
      input: [
        typed('index', Element.INT64, {}),
        typed('going', Element.BOOL, {}),
        typed('carried', Element.INT64, {}),
      ],
      output: [
        typed('goes_on', Element.BOOL, {}),
        typed('carried_on', Element.INT64, {}),
        typed('row_result', Element.FLOAT),
      ],
      node: [
        node('Identity', [own('going')], own('goes_on')),
        // Before set 11, a loop must carry some value.
        node('Identity', [own('carried')], own('carried_on')),
        node('Reshape', [own('index'), own('one')], own('indices')),
        node('Gather', [from, own('indices')], own('row')),
        ...applied(own('row'), own('result')),
        node('Gather', [own('result'), own('zero')], own('row_result')),
      ],
    };
    const loop = node('Loop', [own('rows'), own('true'), own('zero')], to, [
      { name: 'body', type: Attribute.GRAPH, g: body },
    ]);
    loop.output.unshift(own('carried_out'));
    return [
      node('Shape', [from], own('shape')),
      node('Gather', [own('shape'), own('zero')], own('rows')),
      loop,
    ];
  }
  const constants = [
    ...(takesBytes ? [{ name: own('half'), dataType: Element.FLOAT, floatData: [0.5] }] : []),
    ...(eachRow
      ? [
          { name: own('zero'), dataType: Element.INT64, int64Data: [0n] },
          { name: own('one'), dataType: Element.INT64, dims: [1n], int64Data: [1n] },
          { name: own('true'), dataType: Element.BOOL, int32Data: [1] },
        ]
      : []),
  ].map((tensor) => create(onnx.TensorProtoSchema, tensor));
  const nodes = (eachRow ? looped : applied)(place.input[0], place.output[0]);
  outer.node = outer.node.flatMap((each) => (each === place ? nodes : each));
  outer.initializer = [...outer.initializer, ...constants, ...inner.initializer];
  outer.sparseInitializer = inner.sparseInitializer;
  host.opsetImport = guest.opsetImport;
  host.functions = guest.functions;
  if (guest.irVersion > host.irVersion) host.irVersion = guest.irVersion;
}
