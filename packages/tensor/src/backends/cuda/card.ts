// One card's context, and the stream on which all of its work runs in order.
import { type CallName, type Calls, CU, type Driver, handleFrom, intFrom } from './driver.js';

/** The driver takes calls for the context that is current on the thread. */
let current: Card | undefined;

const QUEUES = /^cu(Launch|Memcpy|Memset)/;

export interface Pinned {
  readonly address: number;
  readonly bytes: Uint8Array;
}

export class Card {
  /** The driver's calls, each on this card. */
  readonly cu: Calls;
  readonly stream: number;
  /** The most that a block may ask for. */
  readonly sharedBytes: number;
  /** How many launches, copies and fills have been asked for. */
  queued = 0;
  /** Whether its tensor cores take bf16, as they do from an A100 and an RTX 30 on. */
  readonly hasBf16: boolean;
  private readonly context: number;

  constructor(
    private readonly driver: Driver,
    device: number,
  ) {
    const { calls } = driver;
    this.context = handleFrom(calls.cuDevicePrimaryCtxRetain, device);
    const onThisCard =
      (call: Calls[CallName], queued: number): Calls[CallName] =>
      (...args) => {
        if (current !== this) this.makeCurrent();
        this.queued += queued;
        call(...args);
      };
    this.cu = Object.fromEntries(
      Object.entries(calls).map(([name, call]) => [name, onThisCard(call, Number(QUEUES.test(name)))]),
    ) as Calls;
    this.stream = this.newStream();
    this.sharedBytes = intFrom(
      calls.cuDeviceGetAttribute,
      CU.DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
      device,
    );
    this.hasBf16 =
      intFrom(calls.cuDeviceGetAttribute, CU.DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) >= 8;
  }

  makeCurrent(): void {
    this.driver.calls.cuCtxSetCurrent(this.context);
    // eslint-disable-next-line @typescript-eslint/no-this-alias
    current = this;
  }

  newStream(): number {
    return handleFrom(this.cu.cuStreamCreate, CU.STREAM_NON_BLOCKING);
  }

  newEvent(): number {
    return handleFrom(this.cu.cuEventCreate, CU.EVENT_DISABLE_TIMING);
  }

  /** Host memory that the card reaches directly. It lasts as long as the process. */
  pin(bytes: number): Pinned {
    const address = handleFrom(this.cu.cuMemHostAlloc, bytes, 0);
    return { address, bytes: new Uint8Array(this.driver.view(address, bytes)) };
  }

  freeBytes(): number {
    return handleFrom(this.cu.cuMemGetInfo_v2, new BigUint64Array(1));
  }

  synchronize(): void {
    this.cu.cuStreamSynchronize(this.stream);
  }
}
