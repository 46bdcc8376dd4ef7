import { constants } from 'node:os';
import { Failure } from './output';

/** Turns the first Ctrl-C or SIGTERM during `work` into an abort. A second one kills as usual. */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const names = ['SIGINT', 'SIGTERM'] as const;
  const stop = (name: NodeJS.Signals): void =>
    controller.abort(new Failure('Stopped.', 128 + constants.signals[name]));
  for (const name of names) process.once(name, stop);
  try {
    return await work(controller.signal);
  } finally {
    for (const name of names) process.off(name, stop);
  }
}
