// Without a terminal there is no bar, so lines say how far the work has got.
import type { StepEvent } from '../training';
import { note } from './output';

/** Work that is slow enough to wait for gets an estimate this soon. */
const FIRST_ESTIMATE_MS = 5000;

function spellTime(milliseconds: number): string {
  const seconds = milliseconds / 1000;
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Notes each tenth of some work. The first call starts the clock, as that part may include set-up. */
export function progressNotes(): (done: number, text: string) => void {
  let first: { time: number; done: number } | undefined;
  let [noted, estimated] = [0, false];
  return (done, text) => {
    const time = performance.now();
    first ??= { time, done };
    const tenth = Math.floor(10 * done + 1e-9);
    const knows = time - first.time >= FIRST_ESTIMATE_MS && done > first.done && tenth < 10;
    if (process.stderr.isTTY || (tenth === noted && (estimated || !knows))) return;
    const left = ((time - first.time) * (1 - done)) / (done - first.done);
    note(knows ? `${text}, about ${spellTime(left)} left` : text);
    [noted, estimated] = [tenth, knows];
  };
}

export function stepNotes(): (event: StepEvent) => void {
  const tell = progressNotes();
  return ({ step, steps }) => tell(step / steps, `Step ${step} of ${steps}`);
}
