import type { Dataset } from '../data/dataset';
import type { Paid } from '../stages/commit';
import { validate } from '../validation';
import type { Observer } from './observer';

/** Scores the public data at intervals, and at the last step. */
export function validationObserver(
  run: Paid,
  dataset: Dataset | undefined,
  every: number,
): Observer {
  const { objective, privateStep, pricing, stored } = run;
  const validation = stored?.validation ?? [];
  const state = (): { validation: typeof validation } => ({ validation });
  // A resumed run keeps its scores, though it may take no more.
  if (!dataset) return { state };
  return {
    state,
    async afterStep(taken) {
      const { step } = taken;
      if (step % every !== 0 && step !== pricing.steps) return;
      taken.validation = await validate(objective, dataset, step, (use) =>
        privateStep.withResult(use),
      );
      validation.push(taken.validation);
    },
  };
}
