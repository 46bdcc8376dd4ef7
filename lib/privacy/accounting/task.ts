/** What the caller of an async query may pass, beside settings. */
export interface Control {
  /** Stops the work and rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Called with the share done, in [0, 1], of each Monte Carlo estimate. */
  onProgress?: (fraction: number) => void;
}

/** One long native call, in its blocking form and in the form that runs off the main thread. */
export interface Job<T> {
  sync(): T;
  async(control: Control): Promise<T>;
}

/** A computation that yields its long calls, so that it is written once and run either way. */
export type Task<T> = Generator<Job<unknown>, T, unknown>;

/** Within a task, `yield* perform(job)` gives the job's result. */
export function* perform<T>(job: Job<T>): Task<T> {
  return (yield job) as T;
}

export function runSync<T>(task: Task<T>): T {
  let state = task.next();
  while (!state.done) {
    let result: unknown;
    try {
      result = state.value.sync();
    } catch (error) {
      state = task.throw(error);
      continue;
    }
    state = task.next(result);
  }
  return state.value;
}

export async function runAsync<T>(task: Task<T>, control: Control): Promise<T> {
  control.signal?.throwIfAborted();
  let state = task.next();
  while (!state.done) {
    const [outcome] = await Promise.allSettled([state.value.async(control)]);
    // An abort bypasses the task, which might otherwise take it for a refusal and carry on.
    control.signal?.throwIfAborted();
    state = outcome.status === 'fulfilled' ? task.next(outcome.value) : task.throw(outcome.reason);
  }
  return state.value;
}
