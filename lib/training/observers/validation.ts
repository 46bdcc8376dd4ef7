import type { Paid } from '../stages/commit';
import type { Observer } from './observer';

/** Scores the public data at intervals, and at the last step. */
export function validationObserver(run: Paid, every: number): Observer {
  const { validate, privateStep, pricing, stored } = run;
  const validation = stored?.validation ?? [];
  const state = (): { validation: typeof validation } => ({ validation });
  // A resumed run keeps its scores, though it may take no more.
  if (!validate) return { state };
  return {
    state,
    async afterStep(taken) {
      const { step } = taken;
      if (step % every !== 0 && step !== pricing.steps) return;
      taken.validation = await validate(step, (use) => privateStep.withResult(use));
      validation.push(taken.validation);
    },
  };
}
