// Open MPI's C functions through koffi, for the world communicator. Its handles are the addresses of exported
// objects, which is why no other MPI will do. An MPI error ends the job with MPI's own message.
import type { LibraryHandle } from 'koffi';
import { messageOf, UserError } from '../errors.js';
import type { Launch } from './launcher.js';
import { libraryPaths } from './mpi-library.js';

const IN_PLACE = 1n;
/** Node has other threads, but only the main one calls MPI. */
const THREAD_FUNNELED = 1;

/** The pieces of a message from or for each rank, end to end. */
export interface Parcel {
  readonly bytes: Uint8Array;
  readonly lengths: Int32Array;
  readonly starts: Int32Array;
}

/** Rank 0 is the root. */
export interface OpenMpi {
  init(): void;
  rank(): number;
  size(): number;
  /** Fills `slots` with each rank's own. It must stay referenced until `isDone`. */
  startAllGather(slots: Int32Array): void;
  isDone(): boolean;
  allGather(own: Uint8Array, all: Parcel): void;
  gather(own: Uint8Array, all: Parcel): void;
  scatter(all: Parcel, own: Uint8Array): void;
  readonly broadcast: (values: Float32Array) => void;
  readonly sum: (values: Float32Array) => void;
  abort(status: number): void;
  finalize(): void;
  /** koffi unloads a library that nothing refers to. */
  readonly library: LibraryHandle;
}

function bind(library: LibraryHandle): OpenMpi {
  const [world, byte, float, plus] = ['comm_world', 'byte', 'float', 'op_sum'].map((name): unknown =>
    library.symbol(`ompi_mpi_${name}`),
  );
  /** In a signature, p is a pointer or a handle and i an int. */
  function declare(name: string, signature: string): (...values: unknown[]) => void {
    const types = Array.from(signature, (letter) => (letter === 'p' ? 'void *' : 'int'));
    return library.func(`MPI_${name}`, 'int', types);
  }
  const c = {
    init: declare('Init_thread', 'ppip'),
    rank: declare('Comm_rank', 'pp'),
    size: declare('Comm_size', 'pp'),
    startAllGather: declare('Iallgather', 'pippippp'),
    test: declare('Test', 'ppp'),
    allGather: declare('Allgatherv', 'pipppppp'),
    gather: declare('Gatherv', 'pipppppip'),
    scatter: declare('Scatterv', 'pppppipip'),
    broadcast: declare('Bcast', 'pipip'),
    allReduce: declare('Allreduce', 'ppippp'),
    abort: declare('Abort', 'pi'),
    finalize: declare('Finalize', ''),
  };
  const [answer, request] = [new Int32Array(1), new BigUint64Array(1)];
  function asked(call: () => void): number {
    call();
    return answer[0];
  }
  return {
    init: () => c.init(null, null, THREAD_FUNNELED, answer),
    rank: () => asked(() => c.rank(world, answer)),
    size: () => asked(() => c.size(world, answer)),
    startAllGather: (slots) =>
      c.startAllGather(IN_PLACE, 0, byte, slots, slots.BYTES_PER_ELEMENT, byte, world, request),
    isDone: () => asked(() => c.test(request, answer, null)) !== 0,
    allGather: (own, { bytes, lengths, starts }) =>
      c.allGather(own, own.length, byte, bytes, lengths, starts, byte, world),
    gather: (own, { bytes, lengths, starts }) =>
      c.gather(own, own.length, byte, bytes, lengths, starts, byte, 0, world),
    scatter: ({ bytes, lengths, starts }, own) =>
      c.scatter(bytes, lengths, starts, byte, own, own.length, byte, 0, world),
    broadcast: (values) => c.broadcast(values, values.length, float, 0, world),
    sum: (values) => c.allReduce(IN_PLACE, values, values.length, float, plus, world),
    abort: (status) => c.abort(world, status),
    finalize: () => c.finalize(),
    library,
  };
}

/** Loads and starts MPI. Anything short of the launcher's world is an error: each rank would work alone. */
export async function startMpi({ size, variable }: Launch): Promise<OpenMpi> {
  const refusal = (cause: string, advice: string): UserError =>
    new UserError(
      `This is one of ${size} ranks (${variable}=${size}), but ${cause}. ${advice} ` +
        'For separate runs, each with its own --out, set MILLRACE_MPI=off.',
    );
  const koffi = await import('koffi').catch((error: unknown) => {
    throw refusal(
      `koffi did not load (${messageOf(error)})`,
      'Install Millrace with its optional dependencies.',
    );
  });
  function load(): [path: string, mpi: OpenMpi] {
    const failures: string[] = [];
    for (const path of libraryPaths()) {
      try {
        // Open MPI's plug-ins look its symbols up in the process.
        return [path, bind(koffi.default.load(path, { global: true }))];
      } catch (error) {
        failures.push(`${path} did not load as Open MPI (${messageOf(error)})`);
      }
    }
    throw refusal(
      failures.join(', and '),
      'Install Open MPI on every host, or name its library in MILLRACE_MPI_LIBRARY.',
    );
  }
  const [path, mpi] = load();
  mpi.init();
  if (mpi.size() === size) return mpi;
  throw refusal(
    `${path} counts ${mpi.size()}`,
    'Start the job with the mpirun that belongs to this library, or with srun --mpi=pmix.',
  );
}
