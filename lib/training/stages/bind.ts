import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { exportKey } from '../../base/random';
import { Auditor } from '../audit';
import { type RunIdentity, checkSameProblem } from '../checkpoint/checkpoint';
import { likenessOf } from '../checkpoint/likeness';
import { type Dataset, hashDataset } from '../data/dataset';
import type { Users } from '../data/users';
import { PrivateStep, type SpeedSettings } from '../step';
import type { TrainableModel } from '../models/model';
import { Plan } from '../plan/plan';
import { rehearseValidation, validate } from '../validation';
import type { Priced } from './price';
import { storedSettings } from './open';

/** A run that has passed every check. Nothing has been written or charged, and no weight changed. */
export interface Bound extends Priced {
  readonly plan: Plan;
  readonly privateStep: PrivateStep;
  readonly dataset: Dataset;
  readonly users?: Users;
  readonly auditor?: Auditor;
  /** Present when checkpoints are to be written. */
  readonly identity?: RunIdentity;
}

/** Every record's gradient would be left out, and the run would add nothing but noise. */
function checkFinite({ variables, frozen }: TrainableModel): void {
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

/** What a checkpoint must agree with, if there is one, and what the next will say of the run. */
async function identityOf(run: Priced, dataset: Dataset, data: string): Promise<RunIdentity> {
  const { model, objective, store, stored, size, id, runsBefore, earlier } = run;
  const likeness = await likenessOf(model, objective, dataset, run.step.views);
  if (stored) checkSameProblem(store!.path, stored, data, likeness);
  return {
    // The stored settings are those that a ledger knows the run by.
    settings: stored?.settings ?? storedSettings(run),
    likeness: stored?.likeness ?? likeness,
    key: exportKey(run.key),
    choice: run.pricing,
    data,
    size,
    id,
    runsBefore,
    earlier,
  };
}

export async function bind(run: Priced, speed: SpeedSettings): Promise<Bound> {
  const { model, objective, optimizer, records, privacy, pricing, step, audit, ranks, signal } =
    run;
  const { datasetSize } = run.request;
  const users = records.users();
  const auditor = audit && new Auditor(audit, records.count(), run.runKey);
  const sampled = auditor?.flip.trainIndices.length ?? records.count();
  const { unsafeDeviceDraws, views } = step;
  const parts = {
    privacy,
    datasetSize,
    pricing,
    records: sampled,
    key: run.runKey,
    unsafeDeviceDraws,
  };
  const plan = new Plan(parts, ranks.sharing);
  const privateStep = new PrivateStep(model, objective, plan, optimizer, step, speed);
  run.cleanup.always(() => privateStep.dispose());

  if (!run.stored && pricing.noiseMultiplier > 0) checkFinite(model);
  const dataset = await records.dataset();
  privateStep.prepare(dataset);
  if (run.validationData) {
    rehearseValidation(objective, run.validationData);
    // Rows that the model cannot score would otherwise show only once the ledger has been charged.
    if (run.ledger) await validate(objective, run.validationData, 0, (use) => use());
  }
  await auditor?.begin({ model, objective, dataset, users, views }, signal);

  let hashed: string | undefined;
  const digest = async (): Promise<string> =>
    (hashed ??= `${await hashDataset(dataset, signal)} ${users?.hash() ?? ''}`);
  await ranks.agreeOnData({ dataset, userIds: users?.ids, datasetSize, digest }, signal);
  const identity = run.store && (await identityOf(run, dataset, await digest()));
  return { ...run, plan, privateStep, dataset, users, auditor, identity };
}
