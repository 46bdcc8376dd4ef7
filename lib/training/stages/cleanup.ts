/** Collects what a run must give back however it ends. */
export interface Cleanup {
  always(action: () => void): void;
}

/** Calls `work`, and then its actions in reverse, even those after one that throws. */
export async function withCleanup<T>(work: (cleanup: Cleanup) => Promise<T>): Promise<T> {
  const actions: (() => void)[] = [];
  function release(): void {
    try {
      actions.pop()?.();
    } finally {
      if (actions.length > 0) release();
    }
  }
  try {
    return await work({ always: (action) => actions.push(action) });
  } finally {
    release();
  }
}
