import { SingleBar } from 'cli-progress';
import type { ValidationResult } from './validation';

/** The share of the running time that may go to computing the ε on display. */
const ACCOUNTING_SHARE = 0.02;
const REDRAW_MS = 200;

/** A progress bar on stderr. It shows only values that are public or already accounted for. */
export class Progress {
  private readonly bar = new SingleBar({
    stream: process.stderr,
    format: '{bar} {value}/{total} | {eta_formatted} left | {privacy}{validation}',
    barsize: 20,
    barCompleteChar: '█',
    barIncompleteChar: '░',
    etaBuffer: 50,
    // The library would otherwise turn wrapping off, and a killed process could not turn it on.
    linewrap: true,
  });
  private readonly labels = { privacy: '', validation: '' };
  private nextRedraw = 0;
  private nextAccounting = 0;

  /** `privacyAt` describes the guarantee after a number of steps, and may be slow. */
  constructor(
    first: number,
    steps: number,
    private readonly privacyAt: (step: number) => string,
  ) {
    this.labels.privacy = privacyAt(first);
    this.bar.start(steps, first, this.labels);
  }

  update(step: number, validation?: ValidationResult): void {
    if (validation) {
      const { loss, accuracy } = validation;
      this.labels.validation =
        accuracy === undefined
          ? ` | val loss ${loss.toPrecision(3)}`
          : ` | val ${(100 * accuracy).toFixed(1)}%`;
    }
    const now = performance.now();
    if (now < this.nextRedraw) return;
    this.nextRedraw = now + REDRAW_MS;
    if (now >= this.nextAccounting) {
      this.labels.privacy = this.privacyAt(step);
      this.nextAccounting = now + (performance.now() - now) / ACCOUNTING_SHARE;
    }
    this.bar.update(step, this.labels);
  }

  stop(step: number): void {
    this.bar.update(step, { ...this.labels, privacy: this.privacyAt(step) });
    this.bar.stop();
  }
}
