// TensorBoard's event files: protobuf messages in TFRecord frames. Only the fields that we write are declared.
import crc32c from 'crc-32/crc32c.js';
import protobuf from 'protobufjs';

const { root } = protobuf.parse(`
  syntax = "proto2";
  message Event {
    optional double wallTime = 1; optional int64 step = 2; optional string fileVersion = 3;
    optional Summary summary = 5; optional SessionLog sessionLog = 7;
  }
  message SessionLog { optional int32 status = 1; }
  message Summary { repeated SummaryValue value = 1; }
  message SummaryValue { optional string tag = 1; optional float simpleValue = 2; optional Metadata metadata = 9; }
  message Metadata { optional PluginData pluginData = 1; }
  message PluginData { optional string pluginName = 1; optional HParamsData content = 2; }
  message HParamsData {
    optional Experiment experiment = 2; optional SessionStart sessionStartInfo = 3; optional SessionEnd sessionEndInfo = 4;
  }
  message Experiment { repeated HParamInfo hparamInfos = 4; repeated MetricInfo metricInfos = 5; }
  message HParamInfo { optional string name = 1; optional int32 type = 4; }
  message MetricInfo { optional MetricName name = 1; }
  message MetricName { optional string tag = 2; }
  message SessionStart { map<string, Value> hparams = 1; optional double startTimeSecs = 5; }
  message SessionEnd { optional int32 status = 1; optional double endTimeSecs = 2; }
  message Value { optional double numberValue = 2; optional string stringValue = 3; optional bool boolValue = 4; }
`);
const eventType = root.lookupType('Event');

const SESSION_STARTED = 1;
const SUCCESS = 1;
const HPARAM_TYPES: Record<string, number> = { stringValue: 1, boolValue: 2, numberValue: 3 };

const now = (): number => Date.now() / 1000;

function maskedChecksum(bytes: Uint8Array): number {
  const crc = crc32c.buf(bytes);
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
}

/** A 64-bit length and its checksum, then the message and its own. */
function record(fields: object): Buffer {
  const bytes = eventType.encode({ wallTime: now(), ...fields }).finish();
  const frame = Buffer.allocUnsafe(bytes.length + 16);
  frame.writeBigUInt64LE(BigInt(bytes.length));
  frame.writeUInt32LE(maskedChecksum(frame.subarray(0, 8)), 8);
  frame.set(bytes, 12);
  frame.writeUInt32LE(maskedChecksum(bytes), 12 + bytes.length);
  return frame;
}

/** A file's first records. They tell TensorBoard to drop what earlier files hold from `step` on. */
export function opening(step: number): Buffer {
  return Buffer.concat([
    record({ fileVersion: 'brain.Event:2' }),
    record({ step, sessionLog: { status: SESSION_STARTED } }),
  ]);
}

export function scalar(step: number, tag: string, value: number): Buffer {
  return record({ step, summary: { value: [{ tag, simpleValue: value }] } });
}

function hparamsRecord(name: string, content: object): Buffer {
  return record({
    summary: {
      value: [{ tag: `_hparams_/${name}`, metadata: { pluginData: { pluginName: 'hparams', content } } }],
    },
  });
}

function typed(value: unknown): Record<string, unknown> {
  if (typeof value === 'number') return { numberValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  return { stringValue: typeof value === 'string' ? value : JSON.stringify(value) };
}

/** The settings, and the scalars that TensorBoard is to rank runs by. */
export function hparamsStart(settings: ReadonlyMap<string, unknown>, tags: readonly string[]): Buffer {
  const values = [...settings].map(([name, value]) => [name, typed(value)] as const);
  const hparamInfos = values.map(([name, value]) => ({ name, type: HPARAM_TYPES[Object.keys(value)[0]] }));
  return Buffer.concat([
    hparamsRecord('experiment', {
      experiment: { hparamInfos, metricInfos: tags.map((tag) => ({ name: { tag } })) },
    }),
    hparamsRecord('session_start_info', {
      sessionStartInfo: { hparams: Object.fromEntries(values), startTimeSecs: now() },
    }),
  ]);
}

export function hparamsEnd(): Buffer {
  return hparamsRecord('session_end_info', { sessionEndInfo: { status: SUCCESS, endTimeSecs: now() } });
}
