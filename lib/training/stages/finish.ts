import { epsilonByStep } from '../../privacy/planning/so-far';
import type { Report } from '../../privacy/report/report';
import type { Audit } from '../audit';
import type { ObserverState } from '../observers/observer';
import type { ValidationResult } from '../validation';
import type { Paid } from './commit';

/** What `train` resolves to. The model itself was trained in place. */
export interface Run {
  /** The guarantee, and what it rests on. It is safe to publish. */
  readonly report: Report;
  /** The scores on the validation data, in order. */
  readonly validation: readonly ValidationResult[];
  /** Present with the `audit` option. Unlike the report, it is not private. */
  readonly audit?: Audit;
}

function reportAfter({ report, pricing, request }: Paid, steps: number): Report {
  if (steps === pricing.steps) return report;
  const soFar = epsilonByStep(pricing, request);
  return { ...report, steps, stoppedBy: 'signal', ...(soFar && { epsilonSoFar: soFar(steps) }) };
}

/** Leaves the final weights in the model, after `steps` steps. */
export async function finish(
  run: Paid,
  steps: number,
  { validation }: ObserverState,
): Promise<Run> {
  run.privateStep.finish();
  run.checkWeights(steps);
  await run.ranks.agreeOnWeights(run.model);
  if (steps > 0) run.shaped();
  run.ended(steps);
  const report = reportAfter(run, steps);
  const audit = await run.auditor?.finish(report);
  return { report, validation, ...(audit && { audit }) };
}
