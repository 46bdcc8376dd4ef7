import { ConfigurationError } from '../../base/errors';
import type { ProcessData, Term } from './process-data';

/** Up to this many distinct terms, joining merges at once, so that equal steps leave no chain. */
const SHORT = 16;

const keys = new WeakMap<ProcessData, string>();

/** Equal processes have equal keys, since parsing fixes the order of the fields. */
export function keyOf(data: ProcessData): string {
  if (!keys.has(data)) keys.set(data, JSON.stringify(data));
  return keys.get(data)!;
}

/** Adds up the counts of equal processes, and drops those that release nothing. */
export function mergeTerms(terms: readonly Term[]): Term[] {
  const merged = new Map<string, Term>();
  for (const { process, count } of terms) {
    if (count === 0 || process.kind === 'identity') continue;
    const key = keyOf(process);
    const total = count + (merged.get(key)?.count ?? 0);
    if (!Number.isSafeInteger(total)) {
      throw new ConfigurationError(`A process may run at most 2^53 - 1 times, got ${total}.`);
    }
    merged.set(key, Object.freeze({ process, count: total }));
  }
  return [...merged.values()];
}

/**
 * A multiset of processes. A long one is extended by pointing at it, not by copying it, so building
 * n different steps one by one takes time linear in n.
 */
export class History {
  private constructor(
    private recent: readonly Term[],
    private earlier: History | undefined,
    /** An upper bound on the number of distinct terms. */
    private size: number,
  ) {}

  static of(terms: readonly Term[]): History {
    const merged = mergeTerms(terms);
    return new History(merged, undefined, merged.length);
  }

  join(other: History): History {
    const size = this.size + other.size;
    if (size <= SHORT) return History.of([...this.terms(), ...other.terms()]);
    const [longer, shorter] = this.size >= other.size ? [this, other] : [other, this];
    return new History(shorter.terms(), longer, size);
  }

  terms(): readonly Term[] {
    if (this.earlier) {
      const parts = [this.recent];
      for (let link: History | undefined = this.earlier; link; link = link.earlier) {
        parts.push(link.recent);
      }
      this.recent = mergeTerms(parts.reverse().flat());
      this.earlier = undefined;
      this.size = this.recent.length;
    }
    return this.recent;
  }
}
