/** What a program does with the matrices that are the same for every chunk. */
import type { Command } from './commands';
import type { Slot } from './views';

/** A smaller matrix stays in the caches, where its layout matters little. */
const LEAST_PACKED = 2 ** 14;

/** The columns of each of `frozen` that is multiplied by, and is only ever read as one whole matrix. */
export function packable(commands: readonly Command[], frozen: Set<Slot>): Map<Slot, number> {
  const columns = new Map<Slot, number>();
  const multiplied = new Set<Slot>();
  for (const { reads, matrix } of commands) {
    reads.forEach((slot, i) => {
      if (!frozen.has(slot)) return;
      const own = matrix?.read === i ? matrix.columns : NaN;
      columns.set(slot, (columns.get(slot) ?? own) === own ? own : NaN);
      if (matrix?.rowsMultiplied) multiplied.add(slot);
    });
  }
  return new Map(
    [...columns].filter(
      ([slot, width]) => width % 16 === 0 && multiplied.has(slot) && slot.size >= LEAST_PACKED,
    ),
  );
}

export interface WeightTraffic {
  /** The size of the shared matrices that a chunk is multiplied by. */
  readonly bytes: number;
  /** How many rows a weight meets each time that it is read, on average. */
  readonly rows: number;
}

export function weightTraffic(commands: readonly Command[]): WeightTraffic {
  const slots = new Set<Slot>();
  let [read, multiplied] = [0, 0];
  for (const { reads, matrix } of commands) {
    const slot = matrix && reads[matrix.read];
    if (!matrix?.rowsMultiplied || slot?.role !== 'shared') continue;
    slots.add(slot);
    read += slot.size;
    multiplied += slot.size * matrix.rowsMultiplied;
  }
  const bytes = [...slots].reduce((total, { size }) => total + 4 * size, 0);
  return { bytes, rows: multiplied / Math.max(1, read) };
}
