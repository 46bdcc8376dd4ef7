import { BrokenJob } from './errors';

/** How long one look for the other ranks may block. */
const LOOK_MS = 100;
const FIRST_NOTICE_MS = 5000;
const LONGEST_LIST = 8;

export function sleep(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

/** Such as "rank 1", or "ranks 1, 4". */
export function nameRanks(ranks: readonly number[]): string {
  const more = ranks.length > LONGEST_LIST ? ` and ${ranks.length - LONGEST_LIST} more` : '';
  return `rank${ranks.length > 1 ? 's' : ''} ${ranks.slice(0, LONGEST_LIST).join(', ')}${more}`;
}

/** How one rank waits for the others. */
export class Patience {
  /** In milliseconds, for each wait. */
  limit = Infinity;

  constructor(private readonly rank: number) {}

  /**
   * Calls `look` until it gives nothing. It sleeps for at most the given milliseconds, and says who
   * is still missing. Notices come ever more rarely, since a long calibration is a healthy wait.
   */
  wait(look: (milliseconds: number) => string | undefined): void {
    const start = performance.now();
    for (let waited = 0, noticeAt = FIRST_NOTICE_MS; ;) {
      const missing = look(Math.min(LOOK_MS, this.limit - waited));
      if (missing === undefined) return;
      waited = performance.now() - start;
      if (waited >= this.limit) {
        throw new BrokenJob(
          `Rank ${this.rank} gave up waiting for ${missing} after ${this.limit} ms. Look there ` +
            'for a call that never answers, such as get or onStep, or raise distributed.timeout.',
        );
      }
      if (waited >= noticeAt) {
        const seconds = Math.floor(waited / 1000);
        process.stderr.write(`Rank ${this.rank} has waited ${seconds} s for ${missing}.\n`);
        noticeAt = 4 * waited;
      }
    }
  }
}
