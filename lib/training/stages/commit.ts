import { type Charge, chargeRun } from '../../privacy/ledger/runs';
import { bindingOf } from '../checkpoint/checkpoint';
import { noteShaped, noteTrained } from '../models/lineage';
import { type Spent, spentOf } from '../../privacy/report/spent';
import { makeReport } from './report';
import { wholeProcess } from '../../privacy/planning/pricing';
import type { Report } from '../../privacy/report/report';
import type { ValidationResult } from '../validation';
import type { Bound } from './bind';

/** A run that has been paid for, and is ready for its next step. */
export interface Paid extends Bound {
  /** As it will be if every step is taken. */
  readonly report: Report;
  /** Notes that the weights, as they are now, come from this run. */
  shaped(): void;
  /** Writes the checkpoint, if there is one. */
  save(step: number, validation: ValidationResult[]): Promise<void>;
}

function charge({ options, choice, size, identity, stored }: Bound): Charge | undefined {
  if (!options.ledger) return undefined;
  // Unless it is the budget that was asked for, the price gives the noisy count away.
  const secret = size.countEpsilon !== undefined && choice.epsilon !== options.privacy.epsilon;
  const price = { ...choice, process: wholeProcess(choice), secret };
  const start = { binding: identity ? bindingOf(identity) : null, resumed: Boolean(stored) };
  return chargeRun(options.ledger, price, start);
}

/** A report counts every earlier run, except those that protect another unit. */
function lineageAfter({ earlier, unit }: Bound, report: Report): Spent[] {
  return [...earlier.filter((spent) => spent.unit !== unit), spentOf(report)];
}

export async function commit(run: Bound): Promise<Paid> {
  const { options, model, learner, request, choice, identity, store, stored, team } = run;
  options.signal?.throwIfAborted();
  team?.copyWeights(model);
  if (stored) {
    learner.restore(stored.state);
    // The weights are this run's even if it is refused below.
    const restored = lineageAfter(run, makeReport(run));
    noteTrained(options.optimizer, model, restored);
    noteShaped(model.variables, restored);
    if (run.earlier.length > 0) noteShaped(model.frozen, run.earlier);
  }
  const start = [request.datasetSize, choice.process, stored?.step];
  team?.agreeOnStart(model, options.optimizer, run.runKey, start);

  const save: Paid['save'] = async (step, validation) =>
    store?.save({ ...identity!, step, state: learner.state(), validation });
  let charged: Charge | undefined;
  try {
    // The key and the count are on disk before anything shows them, so that a restart repeats this
    // run and adds no other. And a checkpoint that cannot be written costs nothing.
    if (!stored) await save(0, []);
    else if (options.ledger && stored.step < choice.steps)
      await save(stored.step, stored.validation);
    charged = charge(run);
  } catch (error) {
    if (!stored) await store?.remove();
    throw error;
  }
  const report = makeReport(run, charged);
  const lineage = lineageAfter(run, report);
  noteTrained(options.optimizer, model, lineage);
  return { ...run, report, save, shaped: () => noteShaped(model.variables, lineage) };
}
