import type { Clipped } from '../../mechanisms/clipping';
import type { ValidationResult } from '../validation';

/** A step that has been taken. An observer may add to it, for those after it. */
export interface TakenStep {
  /** From 1. */
  readonly step: number;
  readonly unsafeStatistics?: Clipped['unsafeStatistics'];
  validation?: ValidationResult;
}

/** What observers keep in the checkpoint. */
export interface ObserverState {
  readonly validation: ValidationResult[];
}

/** Watches a run between its steps. It sees only what has been released, or is public. */
export interface Observer {
  /** Asked before each step. */
  stops?(): boolean;
  afterStep?(taken: TakenStep): unknown;
  /** Once every observer has seen the step, or one of them has thrown. */
  afterObservers?(taken: TakenStep, failed: boolean): unknown;
  /** When the run ends in good order, after `step` steps. */
  end?(step: number): unknown;
  state?(): Partial<ObserverState>;
}

export const NO_OBSERVATIONS: ObserverState = { validation: [] };

/** Shows a step to each observer in turn, and waits for it. */
export async function notify(observers: readonly Observer[], taken: TakenStep): Promise<void> {
  let failed = true;
  try {
    for (const { afterStep } of observers) if (afterStep) await afterStep(taken);
    failed = false;
  } finally {
    for (const { afterObservers } of observers)
      if (afterObservers) await afterObservers(taken, failed);
  }
}
