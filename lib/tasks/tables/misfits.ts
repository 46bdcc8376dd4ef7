import type { Misfits } from '.';
import { describe } from '../../base/errors';
import { note } from '../../cli/output';

/** These counts are exact, so they go to stderr alone and never into a result. */
export function noteMisfits(path: string, misfits: ReadonlyMap<string, Misfits>): void {
  for (const [name, { empty, clamped, unknown }] of misfits) {
    const counts = [
      empty && `${empty} empty`,
      clamped && `${clamped} out of range and clamped`,
      unknown && `${unknown} not among its categories`,
    ].filter(Boolean);
    if (counts.length > 0) note(`${path}, column ${describe(name)}: ${counts.join(', ')}.`);
  }
}
