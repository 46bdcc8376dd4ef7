import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { exportKey } from '../../base/random';
import { Auditor } from '../audit';
import { type RunIdentity, checkSameProblem } from '../checkpoint/checkpoint';
import { likenessOf } from '../checkpoint/likeness';
import { type Dataset, hashDataset } from '../data/dataset';
import type { Users } from '../data/users';
import { Learner } from '../step';
import type { Trainee } from '../models/model';
import { Plan } from '../plan/plan';
import { rehearseValidation, validate } from '../validation';
import type { Priced } from './price';
import { runSettings } from './resolve';

/** A run that has passed every check. Nothing has been written or charged, and no weight changed. */
export interface Bound extends Priced {
  readonly plan: Plan;
  readonly learner: Learner;
  readonly dataset: Dataset;
  readonly users?: Users;
  readonly auditor?: Auditor;
  /** Present when checkpoints are to be written. */
  readonly identity?: RunIdentity;
}

/** Every record's gradient would be left out, and the run would add nothing but noise. */
function checkFinite({ variables, frozen }: Trainee): void {
  const all = (test: () => tf.Tensor): boolean => tf.tidy(() => tf.all(test()).dataSync()[0] === 1);
  // A frozen mask may well hold infinities.
  const broken =
    variables.find((variable) => !all(() => tf.isFinite(variable))) ??
    frozen.find((variable) => !all(() => tf.equal(variable, variable)));
  if (!broken) return;
  throw new ConfigurationError(
    `The variable ${broken.name} holds NaN or infinity, so the run would spend its budget and ` +
      'learn nothing. Build the model again, or load other weights.',
  );
}

export async function bind(run: Priced): Promise<Bound> {
  const { options, model, objective, records, request, choice, runKey, team, store, stored } = run;
  const { audit, views, signal } = options;
  const users = records.users();
  const auditor = audit && new Auditor(audit, records.count(), runKey);
  const sampled = auditor?.flip.trainIndices.length ?? records.count();
  const plan = new Plan(request, choice, sampled, runKey, options, team);
  const learner = new Learner(model, objective, plan, options);
  run.cleanup.always(() => learner.dispose());

  if (!stored && choice.noiseMultiplier > 0) checkFinite(model);
  const dataset = await records.dataset();
  learner.prepare(dataset);
  if (run.validationData) rehearseValidation(objective, run.validationData);
  // Rows that the model cannot score would otherwise show only once the ledger has been charged.
  if (run.validationData && options.ledger)
    await validate(objective, run.validationData, 0, (use) => use());
  await auditor?.begin({ model, objective, dataset, users, views }, signal);
  const bound = { ...run, plan, learner, dataset, users, auditor };
  if (!store && !team) return bound;

  const data = `${await hashDataset(dataset, signal)} ${users?.hash() ?? ''}`;
  await team?.agreeOnData(data, dataset, users?.ids, request.datasetSize);
  if (!store) return bound;
  const likeness = await likenessOf(model, objective, dataset, options);
  if (stored) checkSameProblem(store.path, stored, data, likeness);
  const { size, id, runsBefore, earlier } = run;
  // The stored settings are those that a ledger knows the run by.
  const settings = stored?.settings ?? runSettings(run);
  const identity = {
    settings,
    data,
    key: exportKey(run.key),
    choice,
    size,
    id,
    runsBefore,
    earlier,
  };
  return { ...bound, identity: { ...identity, likeness: stored?.likeness ?? likeness } };
}
