import * as tf from '@tensorflow/tfjs';
import { type Control, type Task, runAsync } from '../accounting/task';
import { deviceInUse } from '../backend';
import { chargeRun } from '../ledger/runs';
import { workloadOf } from '../optimizers';
import type { World } from '../distributed';
import { exportKey, importKey, keyOrSecret, purposeKey } from '../random';
import { Auditor, sizeUnderAudit } from './audit';
import {
  type Checkpoint,
  type RunIdentity,
  bindingOf,
  checkCheckpointSize,
  checkSameData,
  openCheckpoint,
} from './checkpoint/checkpoint';
import { settingsOf } from './checkpoint/settings';
import { type Dataset, hashDataset, isSource, openDataset } from './data/dataset';
import { Users } from './data/users';
import { Learner } from './learner';
import { type FunctionModel, toTrainee } from './model';
import { Objective } from './objective';
import { type TrainOptions, type TrainingData, checkTrainOptions } from './options';
import { type Choice, choose } from './plan/choice';
import { Plan } from './plan/plan';
import { type Request, checkDatasetSize, checkLength } from './plan/request';
import type { Circumstances } from './report';
import { addToSeries, checkSeries } from './series';
import { checkSupported } from './team/options';
import { Team } from './team/team';
import { rehearseValidation } from './validation';

/** A run that has passed every check, and is ready for its next step. */
export interface Prepared {
  readonly request: Request;
  readonly choice: Choice;
  readonly circumstances: Circumstances;
  readonly plan: Plan;
  readonly objective: Objective;
  /** The caller disposes it. */
  readonly learner: Learner;
  readonly dataset: Dataset;
  readonly users?: Users;
  readonly validationData?: Dataset;
  readonly auditor?: Auditor;
  /** Present under mpirun. */
  readonly team?: Team;
  /** Present when checkpoints are to be written, or ranks compared. */
  readonly identity?: RunIdentity;
  readonly resumed?: Pick<Checkpoint, 'step' | 'validation'>;
}

/** Checks and prices a run, in an order that refuses it before any private value has been read. */
export async function setUp(
  given: tf.LayersModel | FunctionModel,
  data: TrainingData,
  options: TrainOptions,
  world: World | undefined,
  onProgress?: Control['onProgress'],
): Promise<Prepared> {
  const privacy = checkTrainOptions(data, options);
  if (world) checkSupported(options, privacy);
  const team = world && new Team(world, options);
  const distributed = team && { ranks: team.world.size, data: team.data };
  const { optimizer, checkpoint, validation, views, signal, audit } = options;
  const { userIds } = data;
  const unit = userIds === undefined ? 'example' : 'user';
  const series = checkSeries(options.privacy, unit);
  const model = toTrainee(given);
  const objective = new Objective(model, options.loss);
  signal?.throwIfAborted();

  // A table's shapes are known without reading it. A source must be asked, so it waits its turn.
  const signature = { inputs: model.inputs, outputs: model.outputs };
  const open = (): Promise<Dataset> => openDataset('data', data, { ...signature, views });
  const table = isSource(data) ? undefined : await open();
  const rows = isSource(data) ? data.length : table!.rows;
  const validationData = validation && (await openDataset('validation', validation, signature));
  const findUsers = (): Users | undefined =>
    userIds === undefined ? undefined : new Users(userIds, rows);
  const counted = options.datasetSize === undefined ? findUsers() : undefined;
  const size = options.datasetSize ?? counted?.count ?? rows;

  const request: Request = {
    ...checkLength(options),
    datasetSize: checkDatasetSize(audit ? sizeUnderAudit(audit, size) : size, options.batchSize),
    privacy,
    workload: (steps) => workloadOf(optimizer, steps),
    parameterCount: model.variables.reduce((count, { size }) => count + size, 0),
    workers: distributed?.data === 'independent' ? distributed.ranks : undefined,
  };
  const settings = (checkpoint || team) && {
    ...settingsOf(model, request, options, series),
    ...(distributed && { distributed: JSON.stringify(distributed) }),
  };
  team?.agreeOnSettings(settings!, unit);
  const stored =
    checkpoint &&
    (await (team
      ? team.checkpoints.open(checkpoint.path, settings!, options.key)
      : openCheckpoint(checkpoint.path, settings!, options.key)));
  const control = { signal, onProgress };
  const decide = <T>(task: Task<T>): Promise<T> =>
    team ? team.decide(() => runAsync(task, control)) : runAsync(task, control);
  const choice = stored?.choice ?? (await decide(choose(request)));
  const { total, followedBy } = await decide(addToSeries(series, choice));
  if (checkpoint) checkCheckpointSize(request, choice);

  const ownKey = stored ? importKey(stored.key) : keyOrSecret(options.key);
  const key = team?.commonKey(ownKey) ?? ownKey;
  // Later runs of a series draw other noise, even when all are given one key.
  const runKey = total ? purposeKey(key, `run ${total.runs}`) : key;
  const users = counted ?? findUsers();
  const records = users?.count ?? rows;
  const auditor = audit && new Auditor(audit, records, runKey);
  const plan = new Plan(
    request,
    choice,
    auditor?.flip.trainIndices.length ?? records,
    runKey,
    options,
    team,
  );
  const learner = new Learner(model, objective, plan, options);
  try {
    const dataset = table ?? (await open());
    learner.prepare(dataset);
    if (validationData) rehearseValidation(objective, validationData);
    await auditor?.begin({ model, objective, dataset, users, views }, signal);
    const identity = settings && {
      settings,
      data: `${await hashDataset(dataset, signal)} ${users?.hash() ?? ''}`,
      key: exportKey(key),
      choice,
    };
    signal?.throwIfAborted();
    team?.agreeOnData(identity!.data, users?.ids, request.datasetSize);
    team?.copyWeights(model);
    if (stored) {
      checkSameData(checkpoint.path, stored, identity!.data);
      learner.restore(stored.state);
    }
    team?.agreeOnStart(model, runKey, [request.datasetSize, choice.process, stored?.step]);
    // After every check, so that a refused run costs nothing, and before the first checkpoint.
    if (options.ledger) {
      const start = { binding: identity ? bindingOf(identity) : null, resumed: Boolean(stored) };
      chargeRun(options.ledger, choice, start);
    }
    const circumstances: Circumstances = {
      unit,
      datasetSizeFrom: options.datasetSize === undefined ? 'data' : 'declared',
      seeded: key.seeded,
      unsafeStatistics: options.unsafeStatistics ?? false,
      validated: validation !== undefined,
      audited: audit !== undefined,
      distributed,
      backend: tf.getBackend(),
      device: deviceInUse(),
      generator: options.unsafeDeviceDraws ? 'TensorFlow, not cryptographic' : 'ChaCha20',
      total,
      followedBy,
    };
    const resumed = stored && { step: stored.step, validation: stored.validation };
    const parts = { plan, objective, learner, dataset, users, validationData, auditor, team };
    return { request, choice, circumstances, ...parts, identity, resumed };
  } catch (error) {
    learner.dispose();
    throw error;
  }
}
