/**
 * Where each record of a batch gets its dropout masks. A resumed run repeats its noise, so it must
 * repeat its masks too: this layout is a stored format, and owes nothing to how the work is divided.
 */
import { indexKey } from '../../base/random';
import type { Key } from '../../base/random';
import type { DrawnRows } from '../../tfjs/tracing/draws';

/** A stream is cut into pages of about this many values, each with a key of its own. */
export const PAGE_VALUES = 2 ** 23;
/** A user with more rows has a stream to itself. The others share one for each power of two. */
const MOST_SHARING_ROWS = 32;

/** A record's rows fill the slots of a stream from `slot` on, `height` rows to a slot. */
interface Place {
  readonly stream: Key;
  readonly height: number;
  readonly slot: number;
}

/** By the record's number. */
export type Masks = (record: number) => Place;

/** Users are padded to a few heights, so that a few graphs serve them all: four to a doubling where they are tall. */
export function paddedHeight(rows: number): number {
  const power = 2 ** Math.ceil(Math.log2(rows));
  return power <= MOST_SHARING_ROWS ? power : Math.ceil((8 * rows) / power) * (power / 8);
}

function placesOfUsers(key: Key, rowCounts: ArrayLike<number>): Place[] {
  const heights = Array.from(rowCounts, paddedHeight);
  const shared = new Map<number, Omit<Place, 'slot'> & { used: number }>();
  for (const height of heights) {
    if (height <= MOST_SHARING_ROWS && !shared.has(height))
      shared.set(height, { stream: indexKey(key, shared.size), height, used: 0 });
  }
  let streams = shared.size;
  return heights.map((height) => {
    const set = shared.get(height);
    if (!set) return { stream: indexKey(key, streams++), height: 1, slot: 0 };
    return { stream: set.stream, height, slot: set.used++ };
  });
}

/** For a batch of examples or, with `rowCounts`, of users. Nothing is derived unless a loss draws. */
export function masksOf(keyOf: () => Key, rowCounts?: ArrayLike<number>): Masks {
  let stream: Key | undefined;
  let users: Place[] | undefined;
  return (record) =>
    rowCounts
      ? (users ??= placesOfUsers(keyOf(), rowCounts))[record]
      : { stream: (stream ??= keyOf()), height: 1, slot: record };
}

/** For the rows of the first user, who has a stream to itself, taken as records of their own. */
export function byRow(masks: Masks): Masks {
  return (row) => ({ ...masks(0), slot: row });
}

/** The rows of some records, each of `rows` rows with `views` views that draw `drawn` values. */
export function locate(
  masks: Masks,
  [first, end]: readonly [number, number],
  { rows, views, drawn }: Record<'rows' | 'views' | 'drawn', number>,
): DrawnRows[] {
  const runs: { key: Key; first: number; count: number }[] = [];
  let last: { stream: Key; slot: number } | undefined;
  for (let record = first; record < end; record++) {
    const { stream, height, slot: start } = masks(record);
    const count = height * views;
    const slotsInPage = Math.ceil(PAGE_VALUES / (drawn * count));
    for (let slot = start; slot < start + rows / height; slot++) {
      const within = slot % slotsInPage;
      if (within > 0 && last?.stream === stream && last.slot === slot - 1) {
        runs[runs.length - 1].count += count;
      } else {
        const key = indexKey(stream, Math.floor(slot / slotsInPage));
        runs.push({ key, first: within * count, count });
      }
      last = { stream, slot };
    }
  }
  return runs;
}
