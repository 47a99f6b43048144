// Ranks over MPI. Every call opens with the same roll call, at which each rank gives the length of its message
// or says that it has failed. So a rank that fails meets the others at whatever they call next, and all of them
// unwind with its error, where they would otherwise wait for ever.
import { hostname } from 'node:os';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { messageOf, UserError } from '../errors.js';
import { sum } from '../sum.js';
import { launchOf } from './launcher.js';
import { decode, encode, type PackedError, packError, unpackError } from './messages.js';
import { type OpenMpi, type Parcel, startMpi } from './open-mpi.js';
import { ALONE, type Ranks } from './ranks.js';
import { ownSeat, placeAmong } from './seats.js';

/** A wait spins at first, as within a step, then lets timers and signals in, and at last leaves the core idle. */
const WAIT_MS = { spinning: 0.2, alert: 20, dozing: 1000 };
/** How long a rank that has failed waits to tell the others, before it ends the job by force. */
const PATIENCE_MS = 10_000;
/** 64 MB: large enough to hide latency, and it bounds the copy that MPI makes. */
const FLOATS_AT_ONCE = 2 ** 24;
const NOTHING = new Uint8Array();

function parcelOf(lengths: Int32Array, bytes: Uint8Array = Buffer.allocUnsafeSlow(sum(lengths))): Parcel {
  if (sum(lengths) >= 2 ** 31) throw new RangeError('The messages of one call must stay below 2 GB.');
  const starts = new Int32Array(lengths.length);
  for (let rank = 1; rank < starts.length; rank++) starts[rank] = starts[rank - 1] + lengths[rank - 1];
  return { bytes, lengths, starts };
}

function valuesIn<T>({ bytes, lengths, starts }: Parcel): T[] {
  return Array.from(starts, (start, rank) => decode(bytes.subarray(start, start + lengths[rank])) as T);
}

class MpiRanks implements Ranks {
  readonly rank: number;
  readonly size: number;
  localRank = 0;
  cores = 1;
  /** Set once all ranks know of it. Every later call rejects with it. */
  private failure: Error | undefined;
  private lastCall: Promise<unknown> = Promise.resolve();

  constructor(private readonly mpi: OpenMpi) {
    [this.rank, this.size] = [mpi.rank(), mpi.size()];
  }

  all<T>(value: T): Promise<T[]> {
    return this.inTurn(async () => {
      const own = encode(value);
      const parcel = parcelOf(await this.meet(own.length));
      this.mpi.allGather(own, parcel);
      return valuesIn<T>(parcel);
    });
  }

  collect<T>(value: T): Promise<T[]> {
    return this.inTurn(async () => {
      const own = encode(value);
      const parcel = parcelOf(await this.meet(own.length), this.rank === 0 ? undefined : NOTHING);
      this.mpi.gather(own, parcel);
      return this.rank === 0 ? valuesIn<T>(parcel) : [];
    });
  }

  async scatter<T>(values: readonly T[] = []): Promise<T> {
    const messages = values.map((value) => encode(value));
    const [lengths] = await this.all(Int32Array.from(messages, ({ length }) => length));
    return this.inTurn(async () => {
      const [parcel, own] = [parcelOf(lengths, Buffer.concat(messages)), new Uint8Array(lengths[this.rank])];
      await this.meet();
      this.mpi.scatter(parcel, own);
      return decode(own) as T;
    });
  }

  sum(values: Float32Array): Promise<void> {
    return this.inPieces(values, this.mpi.sum);
  }

  broadcast(values: Float32Array): Promise<void> {
    return this.inPieces(values, this.mpi.broadcast);
  }

  async run<T>(work: (ranks: Ranks) => Promise<T>): Promise<T> {
    try {
      Object.assign(this, placeAmong(await this.all(ownSeat()), this.rank));
      const result = await work(this);
      await this.all(undefined);
      return result;
    } catch (error) {
      // This rejects at once if the others know already.
      await this.inTurn(() => this.announce(error)).catch(() => {});
      throw error;
    }
  }

  /** MPI matches calls by their order, so they must not overlap. */
  private inTurn<T>(call: () => Promise<T>): Promise<T> {
    const result = this.lastCall.then(() => (this.failure ? Promise.reject(this.failure) : call()));
    this.lastCall = result.catch(() => {});
    return result;
  }

  private inPieces(values: Float32Array, call: (piece: Float32Array) => void): Promise<void> {
    return this.inTurn(async () => {
      const lengths = await this.meet(values.length % 2 ** 31);
      if (lengths.some((length) => length !== lengths[0]))
        throw new RangeError(`The ranks gave arrays of different lengths: ${lengths.join(', ')}.`);
      for (let at = 0; at < values.length; at += FLOATS_AT_ONCE)
        call(values.subarray(at, at + FLOATS_AT_ONCE));
    });
  }

  /** Each rank's length. After this all ranks are present, so a blocking call does not wait long. */
  private async meet(length = 0): Promise<Int32Array> {
    const slots = await this.rollCall(length);
    if (slots.every((slot) => slot >= 0)) return slots;
    throw this.hearFailures(slots, NOTHING);
  }

  private async announce(error: unknown): Promise<void> {
    const place = `rank ${this.rank} on ${hostname()}`;
    const own = encode([packError(error), place]);
    const giveUp = setTimeout(() => {
      const isUsers = error instanceof UserError;
      // Quoted, since a file name in it may hold escape codes.
      const cause = JSON.stringify(isUsers ? messageOf(error) : packError(error).stack);
      process.stderr.write(`Error: ${place}: ${cause}\n`);
      this.mpi.abort(isUsers ? 2 : 1);
    }, PATIENCE_MS);
    this.hearFailures(await this.rollCall(-own.length), own);
    clearTimeout(giveUp);
  }

  /** A negative slot is the length of an error. The lowest rank's counts. */
  private hearFailures(slots: Int32Array, own: Uint8Array): Error {
    const parcel = parcelOf(slots.map((slot) => Math.max(0, -slot)));
    this.mpi.allGather(own, parcel);
    return (this.failure = unpackError(...(decode(parcel.bytes) as [PackedError, string])));
  }

  private async rollCall(own: number): Promise<Int32Array> {
    const slots = new Int32Array(this.size).fill(own);
    const start = performance.now();
    this.mpi.startAllGather(slots);
    while (!this.mpi.isDone()) {
      const waited = performance.now() - start;
      if (waited > WAIT_MS.alert) await sleep(waited > WAIT_MS.dozing ? 10 : 1);
      else if (waited > WAIT_MS.spinning) await nextTurn();
    }
    return slots;
  }
}

async function join(): Promise<OpenMpi | undefined> {
  const launch = launchOf();
  if (!launch) return undefined;
  const mpi = await startMpi(launch);
  process.once('beforeExit', () => {
    mpi.finalize();
    // Node crashes if it is left to end by itself after this.
    process.exit();
  });
  return mpi;
}

let joined: Promise<OpenMpi | undefined> | undefined;

/**
 * Runs `work` as one rank of the job that mpirun or srun started, or alone and without MPI if there is none. If it
 * fails on one rank, it fails on all.
 */
export async function withRanks<T>(work: (ranks: Ranks) => Promise<T>): Promise<T> {
  const mpi = await (joined ??= join());
  return mpi ? new MpiRanks(mpi).run(work) : work(ALONE);
}
