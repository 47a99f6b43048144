// Our step times beside the peer's: each as it is measured, and all of them in a table.
import { messageOf } from '@millrace/core/internal';
import type { Precision } from '@millrace/tensor/internal';
import { settings } from '../bench/harness.js';
import { hasTime, note, report, unreached } from './progress.js';
import { findPeer, ourStep, type Peer, peerStep } from './timing.js';
import { type Aim, IS_SMALL, type Timed } from './workloads.js';

/** PyTorch's best is the fastest of its float32 and these. Only the first is quick to try on a CPU. */
const FASTER_FORMS = [
  ['--precision', 'bf16'],
  ['--precision', 'bf16', '--compile', 'reduce-overhead'],
  ['--precision', 'tf32', '--compile', 'reduce-overhead'],
];

interface Row {
  readonly aim: Aim;
  readonly device: string;
  readonly precision: Precision;
  readonly time: number;
}

interface PeerTimes {
  float32?: number;
  best?: number;
  /** How many of the faster forms ran. */
  forms: number;
}

const inMs = (time?: number): string => time?.toFixed(3) ?? '-';
const ratio = (ours: number, theirs?: number): string =>
  IS_SMALL || !theirs ? '-' : (theirs / ours).toFixed(2);
const aimOf = ({ times, of }: Aim): string => `${times} x ${of}`;

/** `undefined` after a failure, or with no time left. */
async function measured(name: string, measure: () => number | Promise<number>): Promise<number | undefined> {
  if (!hasTime()) return void unreached.push(name);
  try {
    const time = await measure();
    report(name, true, `${inMs(time)} ms a step`);
    return time;
  } catch (error) {
    return void report(name, false, messageOf(error));
  }
}

export class Speeds {
  private readonly ours: Row[] = [];
  private readonly theirs = new Map<string, PeerTimes>();
  /** Looked for when it is first needed, since that takes seconds. */
  private found: { peer?: Peer } | undefined;

  constructor(private readonly peerDevice: Peer['device']) {}

  /** Ours, and the peer's float32 unless an earlier device has brought it. */
  async time({ name, aims, args }: Timed, device: string, precision: Precision): Promise<void> {
    const time = await measured(`${device}, ${name}, ${precision}`, () =>
      ourStep([...args(), ...settings({ 'train.precision': precision })], device),
    );
    for (const aim of aims) {
      if (time) this.ours.push({ aim, device, precision, time });
      const peer = this.peer();
      if (peer && !this.theirs.has(aim.peer)) {
        const float32 = await measured(`peer, ${aim.peer}`, () => peerStep(peer, aim.peer, []));
        this.theirs.set(aim.peer, { float32, forms: 0 });
      }
      if (time) this.noteRatios(aim, 'float32', this.ours.slice(-1));
    }
  }

  /** A form that PyTorch cannot run, or that finds no time, is no failure. */
  findBest({ aims }: Timed): void {
    for (const aim of aims) {
      const [peer, times] = [this.peer(), this.theirs.get(aim.peer)];
      if (!peer || !times?.float32) continue;
      for (const flags of FASTER_FORMS.slice(0, peer.device === 'cpu' ? 1 : undefined)) {
        if (!hasTime()) break;
        const label = `peer, ${aim.peer} ${flags.join(' ')}`;
        try {
          const time = peerStep(peer, aim.peer, flags);
          times.best = Math.min(time, times.best ?? times.float32);
          times.forms++;
          note('ok', label, `${inMs(time)} ms a step`);
        } catch (error) {
          note('-', label, messageOf(error));
        }
      }
      this.noteRatios(
        aim,
        'best',
        this.ours.filter((row) => row.aim === aim),
      );
    }
  }

  table(): string {
    const rows = this.ours.map(({ aim, device, precision, time }) => {
      const { float32, best, forms } = this.theirs.get(aim.peer) ?? { forms: 0 };
      const beside = [float32, best].flatMap((theirs) => [inMs(theirs), ratio(time, theirs)]);
      return `| ${[aim.peer, device, precision, inMs(time), ...beside, `${forms} of ${FASTER_FORMS.length}`, aimOf(aim)].join(' | ')} |`;
    });
    return [
      '| Workload | Device | Precision | Millrace ms | Peer float32 ms | Times | Peer best ms | Times | Faster forms run | Aim |',
      '|---|---|---|--:|--:|--:|--:|--:|--:|---|',
      ...rows,
      ...(IS_SMALL ? ['', "These are not GPU times: a stand-in ran sizes far below the peer's."] : []),
    ].join('\n');
  }

  private peer(): Peer | undefined {
    if (!this.found && hasTime()) {
      this.found = { peer: findPeer(this.peerDevice) };
      const missing = `None. Set MILLRACE_PYTHON to a Python with PyTorch for ${this.peerDevice}.`;
      note('-', 'peer', this.found.peer?.description ?? missing);
    }
    return this.found?.peer;
  }

  private noteRatios(aim: Aim, of: Aim['of'], rows: readonly Row[]): void {
    const theirs = this.theirs.get(aim.peer)?.[of];
    if (IS_SMALL || !theirs) return;
    for (const { device, precision, time } of rows)
      note(
        'ratio',
        `${device}, ${aim.peer}, ${precision}`,
        `${ratio(time, theirs)} x ${of}; the aim is ${aimOf(aim)}`,
      );
  }
}
