import { setImmediate } from 'node:timers/promises';

/**
 * Uses what `read` gives for each of one or more requests, in turn. The next is read while this one
 * is used, and never two at once. However it ends, no read is left running and all are released.
 */
export async function eachPrefetched<Request, Value>(
  requests: readonly Request[],
  read: (request: Request) => Value | Promise<Value>,
  use: (value: Value, request: Request) => void,
  release: (value: Value) => void,
): Promise<void> {
  const start = async (index: number): Promise<Value> => read(requests[index]);
  let next: Promise<Value> | undefined = start(0);
  for (let index = 0; next; index++) {
    const value: Value = await next;
    next = index + 1 < requests.length ? start(index + 1) : undefined;
    try {
      if (next) {
        // Its failure is met when its turn comes.
        next.catch(() => {});
        // `use` blocks the event loop, so the read must first get as far as its I/O.
        await setImmediate();
      }
      use(value, requests[index]);
    } catch (error) {
      await next?.then(release, () => {});
      throw error;
    } finally {
      release(value);
    }
  }
}
