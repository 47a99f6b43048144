// The element types that weights files store. All are read as float32, the only float that tfjs has.

export interface ElementType {
  readonly safetensors: string;
  readonly torchStorage: string;
  readonly bytes: number;
  read(view: DataView, index: number): number;
}

export const ELEMENT_TYPES: readonly ElementType[] = [
  {
    safetensors: 'F32',
    torchStorage: 'FloatStorage',
    bytes: 4,
    read: (view, i) => view.getFloat32(4 * i, true),
  },
  {
    safetensors: 'F64',
    torchStorage: 'DoubleStorage',
    bytes: 8,
    read: (view, i) => view.getFloat64(8 * i, true),
  },
  {
    safetensors: 'I64',
    torchStorage: 'LongStorage',
    bytes: 8,
    read: (view, i) => Number(view.getBigInt64(8 * i, true)),
  },
];

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}
