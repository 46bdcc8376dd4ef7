import type { Command } from './commands';
import type { Slot } from './views';

const CACHE_LINE_WORDS = 16;
/** `largestFirst` takes quadratic time, so it is for an arena of many words in few enough slots. */
const WORTH_PACKING = { words: 2 ** 20, slots: 2 ** 11 };

export interface Arena {
  readonly offsets: Map<Slot, number>;
  readonly size: number;
}

/** A slot's room, and the first and the last command that use it. */
interface Life {
  readonly slot: Slot;
  readonly words: number;
  readonly first: number;
  last: number;
}

/** In the order in which they begin. */
function livesOf(commands: readonly Command[]): Life[] {
  const lives = new Map<Slot, Life>();
  commands.forEach(({ reads, writes }, now) => {
    for (const slot of [...reads, writes]) {
      if (slot.role !== 'scratch') continue;
      const words = Math.ceil(slot.size / CACHE_LINE_WORDS) * CACHE_LINE_WORDS;
      const life = lives.get(slot);
      if (life) life.last = now;
      else lives.set(slot, { slot, words, first: now, last: now });
    }
  });
  return [...lives.values()];
}

/** Gives each slot, as its life begins, the lowest gap that holds it. */
function firstFit(lives: readonly Life[]): Arena {
  const offsets = new Map<Slot, number>();
  const gaps = [{ start: 0, end: Infinity }]; // in order, and never touching
  let size = 0;

  function claim({ slot, words }: Life): void {
    const index = gaps.findIndex(({ start, end }) => end - start >= words);
    const gap = gaps[index];
    offsets.set(slot, gap.start);
    gap.start += words;
    size = Math.max(size, gap.start);
    if (gap.start === gap.end) gaps.splice(index, 1);
  }

  function release({ slot, words }: Life): void {
    const start = offsets.get(slot) as number;
    const freed = { start, end: start + words };
    const next = gaps.findIndex((gap) => gap.start >= freed.end);
    if (gaps[next].start === freed.end) freed.end = gaps.splice(next, 1)[0].end;
    if (gaps[next - 1]?.end === start) gaps[next - 1].end = freed.end;
    else gaps.splice(next, 0, freed);
  }

  const ending = lives.toSorted((a, b) => a.last - b.last);
  let ended = 0;
  for (const life of lives) {
    while (ending[ended].last < life.first) release(ending[ended++]);
    claim(life);
  }
  return { offsets, size };
}

/** Gives each slot the lowest place that is free for its whole life. Small ones then fill the holes. */
function largestFirst(lives: readonly Life[]): Arena {
  const placed: { life: Life; start: number; end: number }[] = []; // in order of `start`
  let size = 0;
  for (const life of lives.toSorted((a, b) => b.words - a.words)) {
    let start = 0;
    for (const other of placed) {
      if (other.start - start >= life.words) break;
      const meets = other.life.first <= life.last && life.first <= other.life.last;
      if (meets) start = Math.max(start, other.end);
    }
    const end = start + life.words;
    placed.splice(placed.findLastIndex((other) => other.start <= start) + 1, 0, {
      life,
      start,
      end,
    });
    size = Math.max(size, end);
  }
  return { offsets: new Map(placed.map(({ life, start }) => [life.slot, start])), size };
}

/** Places scratch slots in one arena, so that slots which are never live together share memory. */
export function planArena(commands: readonly Command[]): Arena {
  const lives = livesOf(commands);
  const quick = firstFit(lives);
  if (quick.size < WORTH_PACKING.words || lives.length > WORTH_PACKING.slots) return quick;
  const packed = largestFirst(lives);
  return packed.size < quick.size ? packed : quick;
}
