/** Keeps long work from blocking the event loop, as a generator that pauses between its parts. */
import { setImmediate } from 'node:timers/promises';

/** Lets timers and I/O run. One immediate is not enough: set from an I/O callback, it precedes timers. */
export async function turn(signal?: AbortSignal): Promise<void> {
  await setImmediate();
  await setImmediate();
  signal?.throwIfAborted();
}

export type Pausing<T = void> = Generator<void, T, void>;

/** Does all of the work now. */
export function atOnce<T>(work: Pausing<T>): T {
  for (;;) {
    const part = work.next();
    if (part.done) return part.value;
  }
}

/** Gives timers and I/O a turn at each pause. */
export async function inTurns<T>(work: Pausing<T>, signal?: AbortSignal): Promise<T> {
  for (;;) {
    const part = work.next();
    if (part.done) return part.value;
    await turn(signal);
  }
}
