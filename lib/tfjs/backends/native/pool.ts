import { device } from '../../../compiler/devices/cpu';

/** Memory that starts on a cache line. */
export interface Block {
  readonly buffer: ArrayBuffer;
  readonly byteOffset: number;
  readonly capacity: number;
}

const MAX_IDLE_WORDS = 2 ** 26;

/**
 * Reuses the memory of disposed tensors. Left to the garbage collector, each step's tensors would
 * be fresh pages, which cost more to touch than most kernels cost to run.
 */
export class Pool {
  private readonly idle = new Map<number, Block[]>();
  private idleWords = 0;

  /** At least `words` 32-bit words, with any content. */
  take(words: number): Block {
    // Eight sizes to a doubling, so that batches of varying size share blocks.
    const step = Math.max(16, 2 ** (28 - Math.clz32(words)));
    const capacity = Math.ceil(words / step) * step;
    const block = this.idle.get(capacity)?.pop();
    if (block) {
      this.idleWords -= capacity;
      return block;
    }
    const buffer = new ArrayBuffer(4 * capacity + 64);
    return { buffer, byteOffset: device().bytesToCacheLine(new Float32Array(buffer)), capacity };
  }

  give(block: Block): void {
    if (block.capacity > MAX_IDLE_WORDS) return;
    if (this.idleWords + block.capacity > MAX_IDLE_WORDS) this.clear();
    this.idleWords += block.capacity;
    const blocks = this.idle.get(block.capacity);
    if (blocks) blocks.push(block);
    else this.idle.set(block.capacity, [block]);
  }

  clear(): void {
    this.idle.clear();
    this.idleWords = 0;
  }
}
