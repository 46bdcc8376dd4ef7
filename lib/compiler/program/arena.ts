import type { Command } from './commands';
import type { Slot } from './views';

const CACHE_LINE_WORDS = 16;

/** Places scratch slots in one arena, so that slots which are never live together share memory. */
export function planArena(commands: readonly Command[]): {
  offsets: Map<Slot, number>;
  size: number;
} {
  const slotsOf = ({ reads, writes }: Command): Slot[] =>
    [...new Set([...reads, writes])].filter(({ role }) => role === 'scratch');
  const footprint = ({ size }: Slot): number =>
    Math.ceil(size / CACHE_LINE_WORDS) * CACHE_LINE_WORDS;
  const lastUse = new Map(
    commands.flatMap((command) => slotsOf(command).map((slot) => [slot, command] as const)),
  );

  const offsets = new Map<Slot, number>();
  const gaps = [{ start: 0, end: Infinity }]; // in order, and never touching
  let size = 0;

  function claim(slot: Slot): void {
    const index = gaps.findIndex(({ start, end }) => end - start >= footprint(slot));
    const gap = gaps[index];
    offsets.set(slot, gap.start);
    gap.start += footprint(slot);
    size = Math.max(size, gap.start);
    if (gap.start === gap.end) gaps.splice(index, 1);
  }

  function release(slot: Slot): void {
    const start = offsets.get(slot) as number;
    const freed = { start, end: start + footprint(slot) };
    const next = gaps.findIndex((gap) => gap.start >= freed.end);
    if (gaps[next].start === freed.end) freed.end = gaps.splice(next, 1)[0].end;
    if (gaps[next - 1]?.end === start) gaps[next - 1].end = freed.end;
    else gaps.splice(next, 0, freed);
  }

  for (const command of commands) {
    const slots = slotsOf(command);
    slots.filter((slot) => !offsets.has(slot)).forEach(claim);
    slots.filter((slot) => lastUse.get(slot) === command).forEach(release);
  }
  return { offsets, size };
}
